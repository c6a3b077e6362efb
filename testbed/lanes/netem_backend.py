"""The backend that shapes lanes with the kernel's netem."""

import errno
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from pyroute2 import NetlinkError  # pyright: ignore[reportMissingTypeStubs]

from ..errors import HostError
from ..measurement import Distortion
from ..trial import DEFAULT_QUEUE_PACKETS
from .backend import LinkCounters
from .netem import ALWAYS, Netem
from .network import LOOPBACK, Lane, Network
from .qdiscs import BELOW_ROOT, ROOT, Qdiscs, open_qdiscs
from .shaping import Loss, ShapingParams

# Any rate keeps jitter from reordering packets. At this one they take no time.
_INSTANT_BYTES_PER_S = 2**60
_SMALLEST_FRAME_BITS = 8 * 54


@dataclass(frozen=True)
class _Egress:
    qdiscs: Qdiscs
    interface: int


class NetemBackend:
    """New qdiscs for each connection: a changed one would keep its packets and its loss state."""

    def __init__(self, network: Network, placement: str, qdiscs: list[Qdiscs], seeded: bool) -> None:
        self._network, self._placement = network, placement
        self._client, self._router, self._server = qdiscs
        self._queues: dict[int, list[_Egress]] = {}
        self.seeded = seeded

    async def add_lane(self) -> Lane:
        lane = await self._network.add_lane(self._network.router)
        await self._network.forward(lane)
        return lane

    def _egresses(self, lane: Lane) -> tuple[_Egress, _Egress]:
        """Up, and down."""
        client, server = lane.client, lane.server
        if self._placement == "sender":
            return _Egress(self._client, client.interface), _Egress(self._server, server.interface)
        return _Egress(self._router, server.router_interface), _Egress(self._router, client.router_interface)

    async def open(self, lane: Lane, up: ShapingParams, down: ShapingParams) -> None:
        self._queues[lane.index] = []
        for egress, shape in zip(self._egresses(lane), (up, down), strict=True):
            root, queue = _netems(shape)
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
        # netem does not tell how late its timers fired.
        return LinkCounters(Distortion(0, 0, 0), queue_drops=sum(drops))


def _netems(shape: ShapingParams) -> tuple[Netem, Netem | None]:
    """netem's limit also counts the packets that it only delays.

    So a queue of an exact size is a second netem, which has the rate, below one that has all else.
    """
    in_flight = shape.rate_bps * (shape.delay_ns + 4 * shape.jitter_ns) // 10**9 // _SMALLEST_FRAME_BITS
    root = Netem(
        limit_packets=min(max(DEFAULT_QUEUE_PACKETS, shape.queue_packets) + in_flight, ALWAYS),
        rate_bytes_per_s=round(shape.rate_bps / 8),
        delay_ns=shape.delay_ns,
        jitter_ns=shape.jitter_ns,
        loss=round(ALWAYS * shape.loss.after_delivery) if shape.loss.independent else 0,
        gilbert_elliott=() if shape.loss.independent else _gilbert_elliott(shape.loss),
        distribution=shape.jitter_distribution,
        seed=shape.seed,
    )
    if shape.queue_packets == DEFAULT_QUEUE_PACKETS:
        return root, None
    return replace(root, rate_bytes_per_s=_INSTANT_BYTES_PER_S), Netem(
        shape.queue_packets, root.rate_bytes_per_s
    )


def _gilbert_elliott(loss: Loss) -> tuple[int, ...]:
    """netem always starts in its first state. To start with a loss, that state is made the losing one."""
    begin, end = round(ALWAYS * loss.after_delivery), round(ALWAYS * (1 - loss.after_loss))
    return (end, begin, ALWAYS, ALWAYS) if loss.starts_with_loss else (begin, end, 0, 0)


@asynccontextmanager
async def start_netem(network: Network, placement: str) -> AsyncGenerator[NetemBackend | None]:
    """None if the kernel has no netem."""
    async with AsyncExitStack() as stack:
        qdiscs = [
            await stack.enter_async_context(open_qdiscs(node.namespace))
            for node in (network.client, network.router, network.server)
        ]
        tried = await _try(_Egress(qdiscs[1], LOOPBACK))
        yield tried and NetemBackend(network, placement, qdiscs, seeded=tried.seed is not None)


async def _try(egress: _Egress) -> Netem | None:
    try:
        tried = await egress.qdiscs.add(egress.interface, ROOT, Netem(1, 1, seed=1))
    except NetlinkError as error:
        if error.code in (errno.ENOENT, errno.EOPNOTSUPP):  # pyright: ignore[reportUnknownMemberType]
            return None
        raise HostError(f"the kernel refused netem ({error}): use --backend relay") from None
    await egress.qdiscs.remove(egress.interface)
    return tried
