"""The backend that shapes lanes with the userspace relay."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from ..errors import InstrumentError
from ..trial import Lateness
from . import jitter
from .backend import LinkTally
from .network import Lane, Network, Node, open_node
from .program import Message, Program, start_program
from .shape import Shape


class Relay:
    """Each relay has a router namespace to itself, so its one socket sees only its own lanes."""

    def __init__(self, network: Network, relays: list[tuple[Node, Program]], realtime: bool) -> None:
        self._network, self._relays = network, relays
        self.realtime = realtime
        self.last_cpu_ns = 0
        """The CPU time that its relay spent, on any lane, while the one last closed was open."""

    def _relay(self, lane: int) -> tuple[Node, Program]:
        return self._relays[lane % len(self._relays)]

    async def _ask(self, op: str, lane: Lane, **more: object) -> Message:
        return await self._relay(lane.index)[1].ask({"op": op, "lane": lane.index, **more})

    async def add_lane(self) -> Lane:
        lane = await self._network.add_lane(self._relay(len(self._network.lanes))[0])
        await self._ask("add", lane, interfaces=[lane.client.router_interface, lane.server.router_interface])
        return lane

    async def open(self, lane: Lane, up: Shape, down: Shape) -> None:
        await self._ask("open", lane, up=_message(up), down=_message(down))

    async def close(self, lane: Lane, stages_ns: Sequence[int] = (0, 0, 0)) -> LinkTally:
        reply = await self._ask("close", lane, stage_ends_unix_ns=stages_ns)
        if reply["overruns"]:
            raise InstrumentError(
                f"the relay fell so far behind that it lost {reply['overruns']} packets: "
                "run again with less traffic at a time, or on a quieter host"
            )
        self.last_cpu_ns = reply["cpu_ns"]
        return LinkTally(Lateness(*reply["distortion_ns"]), reply["queue_drops"])


@asynccontextmanager
async def start_relay(binary: Path, network: Network, count: int) -> AsyncGenerator[Relay]:
    setup = {"mtu": network.mtu, "jitter_tables": {name: jitter.table(name) for name in jitter.DISTRIBUTIONS}}
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        routers = [network.router, *[await enter(open_node()) for _ in range(count - 1)]]
        relays = [(node, await enter(start_program("relay", [binary], node.namespace))) for node in routers]
        readies = [await program.ask(setup) for _, program in relays]
        yield Relay(network, relays, all(ready["has_realtime_priority"] for ready in readies))


def _message(shape: Shape) -> Message:
    return {**vars(shape), "loss": vars(shape.loss)}
