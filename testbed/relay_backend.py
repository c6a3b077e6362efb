"""The backend that shapes lanes with the userspace relay."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path

from . import jitter
from .backend import LinkTally
from .errors import InstrumentError
from .network import Lane, Network
from .program import Message, Program, start_program
from .shape import Shape


class Relay:
    def __init__(self, program: Program, realtime: bool) -> None:
        self._program = program
        self.realtime = realtime
        self.last_cpu_ns = 0
        """The CPU time that the relay spent, on any lane, while the one last closed was open."""

    async def open(self, lane: Lane, up: Shape, down: Shape) -> None:
        await self._program.ask(
            {"op": "open", "lane": lane.index, "up": _message(up), "down": _message(down)}
        )

    async def close(self, lane: Lane) -> LinkTally:
        reply = await self._program.ask({"op": "close", "lane": lane.index})
        if reply["overruns"]:
            raise InstrumentError(
                f"the relay fell so far behind that it lost {reply['overruns']} packets: "
                "run again with less traffic at a time, or on a quieter host"
            )
        self.last_cpu_ns = reply["cpu_ns"]
        return LinkTally(reply["late_ns"], reply["queue_drops"])


@asynccontextmanager
async def start_relay(binary: Path, network: Network) -> AsyncGenerator[Relay]:
    async with start_program("relay", [binary], network.router.namespace) as program:
        ready = await program.ask(
            {
                "lanes": [
                    [lane.client.router_interface, lane.server.router_interface] for lane in network.lanes
                ],
                "mtu": network.mtu,
                "jitter_tables": {name: jitter.table(name) for name in jitter.DISTRIBUTIONS},
            }
        )
        yield Relay(program, ready["realtime"])


def _message(shape: Shape) -> Message:
    return {**vars(shape), "loss": vars(shape.loss)}
