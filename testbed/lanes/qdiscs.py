"""Adds, reads and removes netem qdiscs over netlink."""

import struct
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing
from typing import Any

from pyroute2 import netlink as nl  # pyright: ignore[reportMissingTypeStubs]
from pyroute2.netlink import rtnl  # pyright: ignore[reportMissingTypeStubs]
from pyroute2.netlink.nlsocket import AsyncNetlinkSocket  # pyright: ignore[reportMissingTypeStubs]

from ..errors import HostError
from ..processes.namespaces import Namespace
from .netem import NetemOptions

ROOT = 0xFFFF_FFFF
BELOW_ROOT = 0x1_0001
_HANDLES = {ROOT: 0x1_0000, BELOW_ROOT: 0x2_0000}
# This is the start of `struct tc_stats`: bytes, packets and drops.
_TC_STATS = struct.Struct("QII")


class _TcMessage(nl.nlmsg):
    """A `tcmsg` whose options stay raw bytes. pyroute2's own class would encode netem's options,
    and wrongly.
    """

    fields = (("family", "I"), ("index", "i"), ("handle", "I"), ("parent", "I"), ("info", "I"))
    nla_map = (
        ("TCA_UNSPEC", "none"),
        ("TCA_KIND", "asciiz"),
        ("TCA_OPTIONS", "cdata"),
        ("TCA_STATS", "cdata"),
    )


class QdiscSocket:
    """A netlink socket that manages the qdiscs of one namespace."""

    def __init__(self, socket: Any) -> None:  # noqa: ANN401
        self._socket = socket

    async def add(self, interface: int, parent: int, netem: NetemOptions) -> NetemOptions:
        """Adds a netem qdisc, checks that the kernel set what was asked for, and returns the options that the
        kernel reports.
        """
        attributes = [("TCA_KIND", "netem"), ("TCA_OPTIONS", netem.pack())]
        flags = nl.NLM_F_CREATE | nl.NLM_F_EXCL | nl.NLM_F_ECHO
        replies = await self._request(rtnl.RTM_NEWQDISC, flags, interface, parent, attributes)
        # The kernel echoes the replaced qdisc first, and the new one last.
        found = NetemOptions.unpack(replies[-1].get_attr("TCA_OPTIONS"))
        if found != netem:
            raise HostError(f"asked the kernel for {netem} and got {found}: use --backend relay")
        return found

    async def drops(self, interface: int, parent: int) -> int:
        replies = await self._request(rtnl.RTM_GETQDISC, nl.NLM_F_ECHO, interface, parent, [])
        return _TC_STATS.unpack_from(replies[0].get_attr("TCA_STATS"))[2]

    async def remove(self, interface: int) -> None:
        await self._request(rtnl.RTM_DELQDISC, 0, interface, ROOT, [])

    async def _request(
        self, kind: int, flags: int, interface: int, parent: int, attributes: list[Any]
    ) -> list[Any]:
        message: Any = _TcMessage()
        message.update(index=interface, parent=parent, handle=_HANDLES[parent], attrs=attributes)
        replies = await self._socket.nlm_request(message, kind, nl.NLM_F_REQUEST | nl.NLM_F_ACK | flags)
        return [reply async for reply in replies]


@asynccontextmanager
async def open_qdiscs(namespace: Namespace) -> AsyncGenerator[QdiscSocket]:
    with namespace.temporarily_entered():
        socket: Any = AsyncNetlinkSocket(family=nl.NETLINK_ROUTE)
        # pyroute2 opens its socket on first use, in the calling thread's namespace, so the first use must be
        # here.
        _ = socket.socket
    await socket.setup_endpoint()
    socket.marshal.msg_map = {rtnl.RTM_NEWQDISC: _TcMessage}
    with closing(socket):
        yield QdiscSocket(socket)
