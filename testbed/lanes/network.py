"""Builds the client, router and server namespaces, and two veth pairs between them for each lane.

    client [c0]──[c0] router [s0]──[s0] server

The router's interfaces have no address, and it forwards nothing until a backend joins them.
"""

import errno
from collections.abc import AsyncGenerator, Generator, Hashable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any

from pyroute2 import AsyncIPRoute, NetlinkError  # pyright: ignore[reportMissingTypeStubs]
from pyroute2.ethtool.ioctl import IoctlEthtool  # pyright: ignore[reportMissingTypeStubs]

from ..errors import HostError
from ..hosts.host import congestion_controls
from ..hosts.remedies import namespace_remedy
from ..processes.namespaces import Namespace
from ..trial import Transport

LOOPBACK = 1
# Since Linux 5.0, permanent neighbour entries do not count towards the table limit that all namespaces share.
_NUD_PERMANENT = 0x80
_SCOPE_LINK = 253
# This is a limit and not an allocation. It is larger than any window, so a socket buffer never holds TCP
# back.
_SOCKET_BUFFER_BYTES = 2**30
_LINUX_DEFAULT_RMEM_BYTES = 128 * 2**10
_NOTSENT_LOWAT_BYTES = 2**20


@dataclass(frozen=True)
class Node:
    """The network namespace of the client, of a router or of the server, with a netlink socket to configure
    it.
    """

    namespace: Namespace
    netlink: Any
    """A pyroute2 AsyncIPRoute. Its type is Any because pyroute2 has no type annotations."""
    verified_metrics: set[Hashable] = field(default_factory=set[Hashable])

    async def add_neighbour(self, interface: int, address: IPv4Address) -> None:
        await self.netlink.neigh(
            "add", ifindex=interface, dst=str(address), lladdr=_mac_address(address), state=_NUD_PERMANENT
        )

    async def set_route(self, interface: int, address: IPv4Address, **options: object) -> None:
        await self.netlink.route("replace", dst=f"{address}/32", oif=interface, scope=_SCOPE_LINK, **options)


@dataclass
class LaneEnd:
    """The client's or the server's end of one lane: its interface and its address."""

    node: Node
    address: IPv4Address
    peer: IPv4Address
    interface: int
    router_interface: int
    metrics: Mapping[str, int | str] | None = None

    async def set_metrics(self, **metrics: int | str) -> None:
        """Sets TCP's route metrics, such as initcwnd, on the route to the peer, so that they apply to any
        program's sockets.
        """
        if metrics == self.metrics:
            return
        await self.node.set_route(self.interface, self.peer, prefsrc=str(self.address), metrics=dict(metrics))
        # pyroute2 silently ignores a metric that it does not know, so the first such route is read back.
        if (key := tuple(metrics.items())) not in self.node.verified_metrics:
            (route,) = await self.node.netlink.route("get", dst=str(self.peer))
            if (found := {name: route.get(("metrics", name)) for name in metrics}) != metrics:
                raise HostError(f"asked the kernel for a route with {metrics}, and got {found}")
            self.node.verified_metrics.add(key)
        self.metrics = metrics


@dataclass(frozen=True)
class Lane:
    """One private path from the client through a router to the server. It carries one connection at
    a time.
    """

    index: int
    client: LaneEnd
    server: LaneEnd

    async def set_routes(self, transport: Transport) -> None:
        client_metrics, server_metrics = transport.route_metrics()
        try:
            await self.server.set_metrics(**server_metrics)
        except NetlinkError:
            if (name := transport.congestion_control) in (available := congestion_controls()):
                raise
            raise HostError(
                f"this kernel has no congestion control {name}: choose from "
                f"{', '.join(available)}, or have root run `modprobe tcp_{name}`"
            ) from None
        await self.client.set_metrics(**client_metrics)


@dataclass(frozen=True)
class Network:
    """The three namespaces of a testbed, and the lanes between them."""

    client: Node
    router: Node
    """The first router namespace. The relay backend opens another for each further relay process."""
    server: Node
    mtu: int
    """The MTU of the interfaces. A connection's own MTU is a metric of its route."""
    single_packets: bool
    """Whether GSO is turned off, so that loss and the rate apply to single packets and not to batches of
    them.
    """
    lanes: dict[int, Lane]

    async def add_lane(self, index: int, router: Node) -> Lane:
        # 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
        client, server = IPv4Address("198.18.0.1") + index, IPv4Address("198.19.0.1") + index
        ends: list[LaneEnd] = []
        with _as_host_error():
            for name, node, address, peer in (
                (f"c{index}", self.client, client, server),
                (f"s{index}", self.server, server, client),
            ):
                interface, router_interface = await _add_veth(self, node, router, name, address)
                await node.netlink.addr("add", index=interface, address=str(address), prefixlen=32)
                await node.add_neighbour(interface, peer)
                ends.append(LaneEnd(node, address, peer, interface, router_interface))
        lane = self.lanes[index] = Lane(index, *ends)
        return lane

    async def forward(self, lane: Lane) -> None:
        """Makes the first router's kernel forward a lane's packets, as the netem backend needs."""
        self.router.namespace.write_sysctl("net.ipv4.ip_forward", "1")
        with _as_host_error():
            for end in (lane.client, lane.server):
                # Each end addresses its frames to the far end's MAC address, so the router's interface must
                # have that address to accept them.
                await self.router.netlink.link(
                    "set", index=end.router_interface, address=_mac_address(end.peer)
                )
                await self.router.add_neighbour(end.router_interface, end.address)
                await self.router.set_route(end.router_interface, end.address)


@contextmanager
def _as_host_error() -> Generator[None]:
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
    """Creates the three namespaces, with no lane between them yet."""
    async with AsyncExitStack() as stack:
        with _as_host_error():
            client, router, server = [await stack.enter_async_context(open_node()) for _ in range(3)]
            _set_tcp_buffer_limits(client.namespace, first_receive_bytes=_SOCKET_BUFFER_BYTES)
            _set_tcp_buffer_limits(server.namespace, first_receive_bytes=_LINUX_DEFAULT_RMEM_BYTES)
        yield Network(client, router, server, mtu, single_packets, lanes={})


@asynccontextmanager
async def open_node() -> AsyncGenerator[Node]:
    with closing(Namespace()) as namespace:
        # Otherwise a connection would start with the RTT and ssthresh that the kernel cached from the last
        # one.
        namespace.write_sysctl("net.ipv4.tcp_no_metrics_save", "1")
        if namespace.read_sysctl(no_ipv6 := "net.ipv6.conf.default.disable_ipv6") is not None:
            namespace.write_sysctl(no_ipv6, "1")
        with namespace.temporarily_entered():
            netlink: Any = AsyncIPRoute(groups=0)
            # pyroute2 opens its socket on first use, in the calling thread's namespace, so the first use must
            # be here.
            _ = netlink.socket
        with closing(netlink):
            await netlink.link("set", index=LOOPBACK, state="up")
            yield Node(namespace, netlink)


def _set_tcp_buffer_limits(namespace: Namespace, first_receive_bytes: int) -> None:
    """Replaces the limits that a namespace inherits from the host, so that only the windows hold TCP back.

    Linux grows a receive buffer only if the program reads promptly (tcp_rcv_space_adjust), and a send buffer
    only on ACKs, and either wait can cost a round trip. So the send buffers and the client's receive buffer
    start at their limits. The route's `initrwnd` keeps the first window as it was, and its `window` bounds
    the later ones. What a socket holds beyond the data in flight is bounded too, to spare the host's memory.
    """
    namespace.write_sysctl("net.ipv4.tcp_rmem", f"4096 {first_receive_bytes} {_SOCKET_BUFFER_BYTES}")
    namespace.write_sysctl("net.ipv4.tcp_wmem", f"4096 {_SOCKET_BUFFER_BYTES} {_SOCKET_BUFFER_BYTES}")
    namespace.write_sysctl("net.ipv4.tcp_notsent_lowat", str(_NOTSENT_LOWAT_BYTES))


async def _add_veth(network: Network, node: Node, router: Node, name: str, address: IPv4Address) -> list[int]:
    """Creates a veth pair between a node and a router, and returns the interface index at the node and at the
    router.
    """
    # With one segment for each GSO batch, the link loses single packets and not whole batches.
    batching = {"gso_max_segs": 1} if network.single_packets else {}
    peer = {"ifname": name, "mtu": network.mtu, "net_ns_fd": router.namespace.fd}
    await node.netlink.link(
        "add", kind="veth", ifname=name, address=_mac_address(address), mtu=network.mtu, peer=peer, **batching
    )
    (link,) = await node.netlink.link("get", ifname=name)
    if network.single_packets:
        if link.get("gso_max_segs") != 1:
            raise HostError("this kernel ignores gso_max_segs on a new veth: use a newer one")
        with node.namespace.temporarily_entered(), closing(IoctlEthtool(name)) as ethtool:
            # With checksum offload, veth leaves checksums unfinished, and the receiver would drop the relay's
            # copy of a frame as corrupt.
            ethtool.set_offload_flag("tx-checksumming", 0)  # pyright: ignore[reportUnknownMemberType]
    indexes = [link["index"], link.get("link")]
    for owner, index in zip((node, router), indexes, strict=True):
        await owner.netlink.link("set", index=index, state="up")
    return indexes


def _mac_address(address: IPv4Address) -> str:
    return "02:00:" + address.packed.hex(":")
