"""The namespaces, and each lane's two veth pairs between them.

    client [c0]──[c0] router [s0]──[s0] server

The router's ends have no address and it forwards nothing: until a backend joins them, a lane is dead.
"""

import errno
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from pyroute2 import AsyncIPRoute, NetlinkError  # pyright: ignore[reportMissingTypeStubs]
from pyroute2.ethtool.ioctl import IoctlEthtool  # pyright: ignore[reportMissingTypeStubs]

from ..errors import HostError
from ..hosts.host import congestion_controls
from ..hosts.remedies import namespace_remedy
from ..processes.namespaces import Namespace
from ..trial import Tcp

LOOPBACK = 1
# Since Linux 5.0, such entries do not count towards the limit that all namespaces share.
_NUD_PERMANENT = 0x80
_SCOPE_LINK = 253
# A limit, not an allocation. It is wider than any window.
_BUFFER_BYTES = 2**30
_LINUX_RECEIVE_BYTES = 128 * 2**10
_UNSENT_BYTES = 2**20


@dataclass(frozen=True)
class Node:
    namespace: Namespace
    netlink: Any
    """A pyroute2 AsyncIPRoute, which has no type annotations."""

    async def add_neighbour(self, interface: int, address: IPv4Address) -> None:
        await self.netlink.neigh(
            "add", ifindex=interface, dst=str(address), lladdr=_mac(address), state=_NUD_PERMANENT
        )

    async def set_route(self, interface: int, address: IPv4Address, **options: object) -> None:
        await self.netlink.route("replace", dst=f"{address}/32", oif=interface, scope=_SCOPE_LINK, **options)


@dataclass
class End:
    """The client's or the server's end of one lane."""

    node: Node
    address: IPv4Address
    peer: IPv4Address
    interface: int
    router_interface: int
    metrics: Mapping[str, int | str] | None = None

    async def set_metrics(self, **metrics: int | str) -> None:
        """On the route to the peer, so that they hold for any program."""
        if metrics == self.metrics:
            return
        await self.node.set_route(self.interface, self.peer, prefsrc=str(self.address), metrics=dict(metrics))
        # pyroute2 ignores in silence what it does not know.
        (route,) = await self.node.netlink.route("get", dst=str(self.peer))
        if (found := {name: route.get(("metrics", name)) for name in metrics}) != metrics:
            raise HostError(f"asked the kernel for a route with {metrics}, and got {found}")
        self.metrics = metrics


@dataclass(frozen=True)
class Lane:
    index: int
    client: End
    server: End

    async def set_tcp(self, tcp: Tcp) -> None:
        both = {"mtu": tcp.mtu, "cc_algo": tcp.congestion_control, "window": tcp.window_limit_bytes}
        try:
            await self.server.set_metrics(**both, initcwnd=tcp.initcwnd)
        except NetlinkError:
            if tcp.congestion_control in (available := congestion_controls()):
                raise
            raise HostError(
                f"this kernel has no congestion control {tcp.congestion_control}: choose from "
                f"{', '.join(available)}, or have root run `modprobe tcp_{tcp.congestion_control}`"
            ) from None
        await self.client.set_metrics(
            **both, initcwnd=tcp.client_initcwnd, initrwnd=tcp.client_window_segments
        )


@dataclass(frozen=True)
class Network:
    client: Node
    router: Node
    """The first. A backend may open more."""
    server: Node
    mtu: int
    """Of the interfaces. A route sets a connection's own."""
    single_packets: bool
    """Without it, senders hand down batches, as they do on a real interface."""
    lanes: list[Lane]

    async def add_lane(self, router: Node) -> Lane:
        index = len(self.lanes)
        # 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
        client, server = IPv4Address("198.18.0.1") + index, IPv4Address("198.19.0.1") + index
        ends: list[End] = []
        with _building():
            for name, node, address, peer in (
                (f"c{index}", self.client, client, server),
                (f"s{index}", self.server, server, client),
            ):
                interface, router_interface = await _add_veth(self, node, router, name, address)
                await node.netlink.addr("add", index=interface, address=str(address), prefixlen=32)
                await node.add_neighbour(interface, peer)
                ends.append(End(node, address, peer, interface, router_interface))
        self.lanes.append(lane := Lane(index, *ends))
        return lane

    async def forward(self, lane: Lane) -> None:
        """Lets the first router's kernel carry a lane's packets."""
        self.router.namespace.write_sysctl("net.ipv4.ip_forward", "1")
        with _building():
            for end in (lane.client, lane.server):
                # The frames are addressed to the far end. With its address, the router takes them in.
                await self.router.netlink.link("set", index=end.router_interface, address=_mac(end.peer))
                await self.router.add_neighbour(end.router_interface, end.address)
                await self.router.set_route(end.router_interface, end.address)


@contextmanager
def _building() -> Generator[None]:
    try:
        yield
    except (OSError, NetlinkError) as error:
        if isinstance(error, NetlinkError) and error.code == errno.ENOBUFS:
            raise HostError(
                "the kernel's neighbour table is full: use fewer --lanes, or have root raise "
                "net.ipv4.neigh.default.gc_thresh3"
            ) from None
        raise HostError(
            f"cannot build the lanes, which need veth and a writable /proc/sys ({error}): "
            + namespace_remedy()
        ) from None


@asynccontextmanager
async def open_network(mtu: int, *, single_packets: bool) -> AsyncGenerator[Network]:
    """With no lane yet."""
    async with AsyncExitStack() as stack:
        with _building():
            client, router, server = [await stack.enter_async_context(open_node()) for _ in range(3)]
            _set_buffers(client.namespace, first_receive_bytes=_BUFFER_BYTES)
            _set_buffers(server.namespace, first_receive_bytes=_LINUX_RECEIVE_BYTES)
        yield Network(client, router, server, mtu, single_packets, lanes=[])


@asynccontextmanager
async def open_node() -> AsyncGenerator[Node]:
    with closing(Namespace()) as namespace:
        # Or a connection would start from what the last one learnt about the path.
        namespace.write_sysctl("net.ipv4.tcp_no_metrics_save", "1")
        if namespace.read_sysctl(no_ipv6 := "net.ipv6.conf.default.disable_ipv6") is not None:
            namespace.write_sysctl(no_ipv6, "1")
        with namespace.entered():
            netlink: Any = AsyncIPRoute(groups=0)
            # pyroute2 opens its socket on first use, in whatever namespace it then finds itself.
            _ = netlink.socket
        with closing(netlink):
            await netlink.link("set", index=LOOPBACK, state="up")
            yield Node(namespace, netlink)


def _set_buffers(namespace: Namespace, first_receive_bytes: int) -> None:
    """Replaces the limits that a namespace inherits from the host, so that only the windows hold TCP back.

    Linux grows a receive buffer only if the program reads promptly (tcp_rcv_space_adjust), and a send buffer
    only on ACKs, and either wait can cost a round trip. So the send buffers and the client's receive buffer
    start at their limits. The route's `initrwnd` keeps the first window as it was, and its `window` bounds
    the later ones. What a socket holds beyond the data in flight is bounded too, to spare the host's memory.
    """
    namespace.write_sysctl("net.ipv4.tcp_rmem", f"4096 {first_receive_bytes} {_BUFFER_BYTES}")
    namespace.write_sysctl("net.ipv4.tcp_wmem", f"4096 {_BUFFER_BYTES} {_BUFFER_BYTES}")
    namespace.write_sysctl("net.ipv4.tcp_notsent_lowat", str(_UNSENT_BYTES))


async def _add_veth(network: Network, node: Node, router: Node, name: str, address: IPv4Address) -> list[int]:
    """Returns the indexes of the node's end and of the router's."""
    # TCP then hands down single packets, so that loss strikes packets and not batches of them.
    batching = {"gso_max_segs": 1} if network.single_packets else {}
    peer = {"ifname": name, "mtu": network.mtu, "net_ns_fd": router.namespace.fd}
    await node.netlink.link(
        "add", kind="veth", ifname=name, address=_mac(address), mtu=network.mtu, peer=peer, **batching
    )
    (link,) = await node.netlink.link("get", ifname=name)
    if network.single_packets:
        if link.get("gso_max_segs") != 1:
            raise HostError("this kernel ignores gso_max_segs on a new veth: use a newer one")
        with node.namespace.entered(), closing(IoctlEthtool(name)) as ethtool:
            # veth leaves checksums unfinished, so the relay's copy of a frame would count as damaged.
            ethtool.set_offload_flag("tx-checksumming", 0)  # pyright: ignore[reportUnknownMemberType]
    indexes = [link["index"], link.get("link")]
    for owner, index in zip((node, router), indexes, strict=True):
        await owner.netlink.link("set", index=index, state="up")
    return indexes


def _mac(address: IPv4Address) -> str:
    return "02:00:" + address.packed.hex(":")
