"""Watches a user's client from outside while it runs: when it first sends, what it computes, and its exit.

Nothing here times a sample. The tap's timestamps do that.
"""

import asyncio
import ctypes
import os
import socket
import struct
import time
from contextlib import suppress
from typing import NamedTuple

from ..lanes.network import Lane
from .process_tree import ProcessTree

_ETH_P_ALL, _SO_ATTACH_FILTER = 3, 26
# This classic BPF program accepts an outgoing frame that is at least as long as a SYN, and so no bare ACK.
_SYN_FRAME_BYTES, _LOAD_PACKET_TYPE = 74, 2**32 - 0x1000 + 4
_OUTGOING_DATA_FILTER = (
    (0x20, 0, 0, _LOAD_PACKET_TYPE),
    (0x15, 0, 3, socket.PACKET_OUTGOING),
    (0x80, 0, 0, 0),
    (0x35, 0, 1, _SYN_FRAME_BYTES),
    (0x06, 0, 0, 1),
    (0x06, 0, 0, 0),
)
# The kernel brings a running thread's counters up to date only at a tick, so the client gets time to sleep.
_SETTLING_S = 0.001
# After a handshake's worth of readings, they become rare, because a QUIC client goes on sending ACKs.
_PROMPT_READINGS, _LATER_INTERVAL_S = 16, 0.05


class Reading(NamedTuple):
    """The counters of the client's processes, just after it had sent something."""

    unix_ns: int
    cpu_ns: int | None
    cpu_wait_ns: int | None


class SendMonitor:
    """A packet socket that becomes readable whenever a lane's client sends a SYN or data."""

    def __init__(self, lane: Lane) -> None:
        with lane.client.node.namespace.temporarily_entered():
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
            interface = socket.if_indextoname(lane.client.interface)
            code = ctypes.create_string_buffer(
                b"".join(struct.pack("HBBI", *i) for i in _OUTGOING_DATA_FILTER)
            )
            program = struct.pack("HP", len(_OUTGOING_DATA_FILTER), ctypes.addressof(code))
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            self._socket.bind((interface, _ETH_P_ALL))

    def close(self) -> None:
        self._socket.close()

    def discard_earlier(self) -> None:
        with suppress(BlockingIOError):
            while self._socket.recv(1):
                pass

    async def wait(self) -> None:
        await asyncio.get_running_loop().sock_recv(self._socket, 1)

    async def keep_reading(self, tree: ProcessTree, readings: list[Reading]) -> None:
        """Reads a tree's counters now, and after each further packet, until it is cancelled."""
        while True:
            await asyncio.sleep(_SETTLING_S if len(readings) < _PROMPT_READINGS else _LATER_INTERVAL_S)
            self.discard_earlier()
            unix_ns = time.time_ns()
            tree.update_counters() if readings else tree.start_counting()
            readings.append(Reading(unix_ns, tree.cpu_ns, tree.cpu_wait_ns))
            await self.wait()


async def wait_for_exit(pid: int) -> None:
    """Returns when a child has exited, and leaves it to be reaped."""
    loop, has_exited, descriptor = asyncio.get_running_loop(), asyncio.Event(), os.pidfd_open(pid)
    loop.add_reader(descriptor, has_exited.set)
    try:
        await has_exited.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
