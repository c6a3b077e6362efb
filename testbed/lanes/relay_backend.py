"""Implements the backend that shapes lanes with pqttlb-relay, our userspace link emulator."""

from collections.abc import AsyncGenerator, Awaitable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import InstrumentError
from ..measurement import Distortion
from ..processes.json_lines import JsonLinesProcess, start_json_lines_process
from . import jitter
from .backend import LinkCounters
from .network import Lane, Network, Node, open_node
from .shaping import ShapingParams


@dataclass
class _RelaySetup:
    """The first request to a relay, with the largest frame, the jitter distributions and the traces."""

    mtu: int
    jitter_tables: dict[str, tuple[int, ...]]
    traces: Mapping[str, Sequence[int]]


@dataclass
class _ReadyReply:
    """A relay's answer to its set-up."""

    has_realtime_priority: bool


@dataclass
class _AddLaneCommand:
    """Tells a relay the router's two interfaces of a new lane."""

    lane: int
    interfaces: tuple[int, int]
    op: str = "add"


@dataclass
class _OpenCommand:
    """Tells a relay to start forwarding a lane's packets."""

    lane: int
    up: ShapingParams
    down: ShapingParams
    op: str = "open"


@dataclass
class _CloseCommand:
    """Tells a relay to stop forwarding a lane's packets, and to report on them."""

    lane: int
    stage_ends_unix_ns: Sequence[int]
    op: str = "close"


@dataclass
class _CloseReply:
    """A relay's report on one connection. `overruns` counts the packets that its receive ring lost."""

    overruns: int
    cpu_ns: int
    distortion_ns: Distortion
    queue_drops: int


class RelayBackend:
    """Divides the lanes among one or more relay processes.

    Each relay has its own router namespace, so its one packet socket sees only its own lanes.
    """

    name, seeded = "relay", True

    def __init__(self, network: Network, relays: list[tuple[Node, JsonLinesProcess]], realtime: bool) -> None:
        self._network, self._relays = network, relays
        self.realtime = realtime
        self.last_cpu_ns = 0
        """The CPU time that the relay spent, on all its lanes, while the lane that closed last was open."""

    def _relay_of(self, lane: Lane) -> JsonLinesProcess:
        return self._relays[lane.index % len(self._relays)][1]

    async def add_lane(self, index: int) -> Lane:
        lane = await self._network.add_lane(index, self._relays[index % len(self._relays)][0])
        interfaces = lane.client.router_interface, lane.server.router_interface
        await self._relay_of(lane).request(_AddLaneCommand(lane.index, interfaces))
        return lane

    def open(self, lane: Lane, up: ShapingParams, down: ShapingParams) -> Awaitable[object]:
        return self._relay_of(lane).request(_OpenCommand(lane.index, up, down))

    async def close(self, lane: Lane, stages_ns: Sequence[int] = (0, 0, 0)) -> LinkCounters:
        reply = await self._relay_of(lane).request(_CloseCommand(lane.index, stages_ns), _CloseReply)
        if reply.overruns:
            raise InstrumentError(
                f"the relay fell so far behind that it lost {reply.overruns} packets: "
                "run again with less traffic at a time, or on a quieter host"
            )
        self.last_cpu_ns = reply.cpu_ns
        return LinkCounters(reply.distortion_ns, reply.queue_drops)


@asynccontextmanager
async def start_relay(
    binary: Path, network: Network, count: int, traces: Mapping[str, Sequence[int]]
) -> AsyncGenerator[RelayBackend]:
    setup = _RelaySetup(
        network.mtu, {name: jitter.distribution_table(name) for name in jitter.DISTRIBUTIONS}, traces
    )
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        routers = [network.router, *[await enter(open_node()) for _ in range(count - 1)]]
        relays = [
            await enter(start_json_lines_process("relay", [binary], node.namespace)) for node in routers
        ]
        realtime = [(await relay.request(setup, _ReadyReply)).has_realtime_priority for relay in relays]
        yield RelayBackend(network, list(zip(routers, relays, strict=True)), all(realtime))
