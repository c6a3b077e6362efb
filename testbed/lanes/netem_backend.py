"""Implements the backend that shapes lanes with the kernel's netem."""

import errno
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from pyroute2 import NetlinkError  # pyright: ignore[reportMissingTypeStubs]

from ..errors import HostError
from ..measurement import Distortion
from ..trial import DEFAULT_QUEUE_PACKETS
from .backend import LinkCounters
from .netem import PROBABILITY_ONE, NetemOptions
from .network import LOOPBACK, Lane, Network
from .qdiscs import BELOW_ROOT, ROOT, QdiscSocket, open_qdiscs
from .shaping import LossModel, ShapingParams

# netem with any rate set never reorders jittered packets. This rate is so high that it adds no serialisation
# delay.
_INSTANT_BYTES_PER_S = 2**60
_SMALLEST_FRAME_BITS = 8 * 54


@dataclass(frozen=True)
class _Egress:
    """An interface whose outgoing packets netem shapes."""

    qdiscs: QdiscSocket
    interface: int


class NetemBackend:
    """Shapes each lane with netem. Every connection gets new qdiscs, because a changed qdisc keeps its
    packets and its loss state.
    """

    name, realtime = "netem", False

    def __init__(self, network: Network, placement: str, qdiscs: list[QdiscSocket], seeded: bool) -> None:
        self._network, self._placement = network, placement
        self._client, self._router, self._server = qdiscs
        self._queues: dict[int, list[_Egress]] = {}
        self.seeded = seeded

    async def add_lane(self, index: int) -> Lane:
        lane = await self._network.add_lane(index, self._network.router)
        await self._network.forward(lane)
        return lane

    def _egresses(self, lane: Lane) -> tuple[_Egress, _Egress]:
        """Returns the interfaces that shape the client-to-server and the server-to-client direction, in that
        order.
        """
        client, server = lane.client, lane.server
        if self._placement == "sender":
            return _Egress(self._client, client.interface), _Egress(self._server, server.interface)
        return _Egress(self._router, server.router_interface), _Egress(self._router, client.router_interface)

    async def open(self, lane: Lane, up: ShapingParams, down: ShapingParams) -> None:
        self._queues[lane.index] = []
        for egress, params in zip(self._egresses(lane), (up, down), strict=True):
            root, queue = _netem_qdiscs(params)
            try:
                await egress.qdiscs.add(egress.interface, ROOT, root)
                if queue:
                    await egress.qdiscs.add(egress.interface, BELOW_ROOT, queue)
                    self._queues[lane.index].append(egress)
            except NetlinkError as error:
                raise HostError(
                    f"the kernel refused netem's settings ({error}): use --backend relay"
                ) from None

    async def close(self, lane: Lane, stages_ns: Sequence[int] = (0, 0, 0)) -> LinkCounters:
        drops = [
            await egress.qdiscs.drops(egress.interface, BELOW_ROOT) for egress in self._queues[lane.index]
        ]
        for egress in self._egresses(lane):
            await egress.qdiscs.remove(egress.interface)
        # netem does not report how late its timers fired, so its distortion counts as zero.
        return LinkCounters(Distortion(0, 0, 0), queue_drops=sum(drops))


def _netem_qdiscs(params: ShapingParams) -> tuple[NetemOptions, NetemOptions | None]:
    """Returns the root qdisc of one direction, and a child qdisc if the link has a queue of an exact size.

    netem's limit also counts the packets that it is only delaying. So the root does delay, jitter and loss,
    and the child does the rate and the queue.
    """
    in_flight = params.rate_bps * (params.delay_ns + 4 * params.jitter_ns) // 10**9 // _SMALLEST_FRAME_BITS
    root = NetemOptions(
        limit_packets=min(max(DEFAULT_QUEUE_PACKETS, params.queue_packets) + in_flight, PROBABILITY_ONE),
        rate_bytes_per_s=round(params.rate_bps / 8),
        delay_ns=params.delay_ns,
        jitter_ns=params.jitter_ns,
        loss=round(PROBABILITY_ONE * params.loss.after_delivery) if params.loss.is_independent else 0,
        gilbert_elliott=() if params.loss.is_independent else _gilbert_elliott(params.loss),
        distribution=params.jitter_distribution,
        seed=params.seed,
    )
    if params.queue_packets == DEFAULT_QUEUE_PACKETS:
        return root, None
    queue = NetemOptions(params.queue_packets, root.rate_bytes_per_s)
    return replace(root, rate_bytes_per_s=_INSTANT_BYTES_PER_S), queue


def _gilbert_elliott(loss: LossModel) -> tuple[int, ...]:
    """Returns netem's parameters for burst loss. netem always starts in its first state, so to start with a
    loss the states are swapped.
    """
    begin, end = round(PROBABILITY_ONE * loss.after_delivery), round(PROBABILITY_ONE * (1 - loss.after_loss))
    return (end, begin, PROBABILITY_ONE, PROBABILITY_ONE) if loss.starts_with_loss else (begin, end, 0, 0)


@asynccontextmanager
async def start_netem(network: Network, placement: str) -> AsyncGenerator[NetemBackend | None]:
    """Yields the netem backend, or None if the kernel has no netem."""
    async with AsyncExitStack() as stack:
        nodes = network.client, network.router, network.server
        qdiscs = [await stack.enter_async_context(open_qdiscs(node.namespace)) for node in nodes]
        probed = await _probe_netem(_Egress(qdiscs[1], LOOPBACK))
        yield probed and NetemBackend(network, placement, qdiscs, seeded=probed.seed is not None)


async def _probe_netem(egress: _Egress) -> NetemOptions | None:
    try:
        probed = await egress.qdiscs.add(egress.interface, ROOT, NetemOptions(1, 1, seed=1))
    except NetlinkError as error:
        if error.code in (errno.ENOENT, errno.EOPNOTSUPP):  # pyright: ignore[reportUnknownMemberType]
            return None
        raise HostError(f"the kernel refused netem ({error}): use --backend relay") from None
    await egress.qdiscs.remove(egress.interface)
    return probed
