"""The three namespaces, and each lane's two veth pairs between them.

    client [c0]──[c0] router [s0]──[s0] server

The router's ends have no address and it forwards nothing: until a backend joins them, a lane is dead.
"""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from pyroute2 import AsyncIPRoute, NetlinkError  # pyright: ignore[reportMissingTypeStubs]
from pyroute2.ethtool.ioctl import IoctlEthtool  # pyright: ignore[reportMissingTypeStubs]

from .errors import HostError
from .namespaces import Namespace

CONGESTION_CONTROL = "cubic"
_DEFAULT_INITCWND = 10
_NUD_PERMANENT = 0x80
_SCOPE_LINK = 253


@dataclass(frozen=True)
class Node:
    namespace: Namespace
    netlink: Any
    """A pyroute2 AsyncIPRoute, which has no type annotations."""

    async def interface(self, name: str) -> int:
        (link,) = await self.netlink.link("get", ifname=name)
        return link["index"]


@dataclass
class End:
    """The client's or the server's end of one lane."""

    node: Node
    address: IPv4Address
    peer: IPv4Address
    interface: int
    router_interface: int
    initcwnd: int | None = None

    async def set_initcwnd(self, initcwnd: int) -> None:
        """Sets the route to the peer. A route may ask for cubic; a namespace may not make it its default."""
        if initcwnd == self.initcwnd:
            return
        netlink, peer = self.node.netlink, str(self.peer)
        await netlink.route(
            "replace",
            dst=f"{peer}/32",
            oif=self.interface,
            prefsrc=str(self.address),
            scope=_SCOPE_LINK,
            metrics={"initcwnd": initcwnd, "cc_algo": CONGESTION_CONTROL},
        )
        # pyroute2 ignores in silence what it does not know.
        (route,) = await netlink.route("get", dst=peer)
        found = route.get(("metrics", "initcwnd")), route.get(("metrics", "cc_algo"))
        if found != (initcwnd, CONGESTION_CONTROL):
            raise HostError(
                f"asked for a route with initcwnd {initcwnd} and {CONGESTION_CONTROL}, got {found}"
            )
        self.initcwnd = initcwnd


@dataclass(frozen=True)
class Lane:
    index: int
    client: End
    server: End


@dataclass(frozen=True)
class Network:
    client: Namespace
    router: Namespace
    server: Namespace
    lanes: list[Lane]


@asynccontextmanager
async def open_network(lane_count: int) -> AsyncGenerator[Network]:
    async with AsyncExitStack() as stack:
        try:
            client, router, server = [await stack.enter_async_context(_open_node()) for _ in range(3)]
            lanes = [await _add_lane(index, client, router, server) for index in range(lane_count)]
        except (OSError, NetlinkError) as error:
            raise HostError(
                f"cannot build the lanes: {error}. They need a kernel with veth and {CONGESTION_CONTROL}, "
                "three network namespaces and a writable /proc/sys; in Docker, use `--privileged`"
            ) from None
        yield Network(client.namespace, router.namespace, server.namespace, lanes)


@asynccontextmanager
async def _open_node() -> AsyncGenerator[Node]:
    with closing(Namespace()) as namespace:
        # Or a connection would start from what the last one learnt about the path.
        namespace.write_sysctl("net.ipv4.tcp_no_metrics_save", "1")
        if namespace.read_sysctl(no_ipv6 := "net.ipv6.conf.default.disable_ipv6") is not None:
            namespace.write_sysctl(no_ipv6, "1")
        with namespace.entered():
            netlink: Any = AsyncIPRoute(groups=0)
            # pyroute2 opens its socket on first use, in whatever namespace it then finds itself.
            await netlink.setup_endpoint()
        with closing(netlink):
            yield Node(namespace, netlink)


async def _add_lane(index: int, client: Node, router: Node, server: Node) -> Lane:
    # 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
    client_address, server_address = IPv4Address("198.18.0.1") + index, IPv4Address("198.19.0.1") + index
    return Lane(
        index,
        await _add_end(f"c{index}", client, router, client_address, server_address),
        await _add_end(f"s{index}", server, router, server_address, client_address),
    )


async def _add_end(name: str, node: Node, router: Node, address: IPv4Address, peer: IPv4Address) -> End:
    await node.netlink.link(
        "add",
        kind="veth",
        ifname=name,
        address=_mac(address),
        # TCP then hands down single packets, so that loss strikes packets and not batches of them.
        gso_max_segs=1,
        peer={"ifname": name, "net_ns_fd": router.namespace.fd},
    )
    (link,) = await node.netlink.link("get", ifname=name)
    if link.get("gso_max_segs") != 1:
        raise HostError("this kernel ignores gso_max_segs on a new veth: use a newer one")
    end = End(node, address, peer, link["index"], await router.interface(name))
    with node.namespace.entered(), closing(IoctlEthtool(name)) as ethtool:
        # veth leaves checksums unfinished, which a frame that is copied out and in again cannot carry off.
        ethtool.set_offload_flag("tx-checksumming", 0)  # pyright: ignore[reportUnknownMemberType]
    await router.netlink.link("set", index=end.router_interface, state="up")
    await node.netlink.link("set", index=end.interface, state="up")
    await node.netlink.addr("add", index=end.interface, address=str(address), prefixlen=32)
    await node.netlink.neigh(
        "add", ifindex=end.interface, dst=str(peer), lladdr=_mac(peer), state=_NUD_PERMANENT
    )
    await end.set_initcwnd(_DEFAULT_INITCWND)
    return end


def _mac(address: IPv4Address) -> str:
    return "02:00:" + address.packed.hex(":")
