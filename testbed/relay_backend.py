"""The backend that shapes lanes with the userspace relay."""

import random
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from .errors import InstrumentError
from .network import Lane, Network
from .program import Message, Program, start_program
from .trial import Link


@dataclass(frozen=True)
class LinkTally:
    """What a backend did to one connection, beyond what it was asked to."""

    late_ns: int
    queue_drops: int


@dataclass(frozen=True)
class Relay:
    _program: Program
    realtime: bool

    async def open(self, lane: Lane, link: Link, seed: int) -> None:
        """Joins the lane's ends with an empty link."""
        seeds = random.Random(seed)
        up, down = _shape(link, seeds.getrandbits(64)), _shape(link, seeds.getrandbits(64))
        await self._program.ask({"op": "open", "lane": lane.index, "up": up, "down": down})

    async def close(self, lane: Lane) -> LinkTally:
        """Parts the lane's ends, and discards all that was still between them."""
        reply = await self._program.ask({"op": "close", "lane": lane.index})
        if reply["overruns"]:
            raise InstrumentError(
                f"the relay fell so far behind that it lost {reply['overruns']} packets: "
                "run again with fewer --lanes, or on a quieter host"
            )
        return LinkTally(reply["late_ns"], reply["queue_drops"])


@asynccontextmanager
async def start_relay(binary: Path, network: Network) -> AsyncGenerator[Relay]:
    async with start_program("relay", [binary], network.router) as program:
        interfaces = [[lane.client.router_interface, lane.server.router_interface] for lane in network.lanes]
        ready = await program.ask({"lanes": interfaces})
        yield Relay(program, ready["realtime"])


def _shape(link: Link, seed: int) -> Message:
    return {
        "delay_ns": link.rtt_ns // 2,
        "rate_bps": link.bandwidth_bps,
        "loss": link.loss,
        "queue_packets": link.queue_packets,
        "seed": seed,
    }
