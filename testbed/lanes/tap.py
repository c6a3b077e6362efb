"""The process that watches both ends of every lane."""

import base64
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..traces import Keep
from ..trial import Tcp
from .network import Lane, Network
from .program import Program, start_program


@dataclass(frozen=True)
class HandshakeCounts:
    """Counted from the packets, as testbed/relay/src/tap/round_trips.rs describes."""

    round_trips: int
    segments_down: int


@dataclass(frozen=True)
class Seen:
    server_retransmits: int | None
    handshake: HandshakeCounts | None
    packets: list[list[Any]]
    capture: bytes | None


@dataclass(frozen=True)
class Tap:
    _program: Program
    _sees_every_packet: bool
    """With netem on a sender, the kernel shows only what netem has let go, late and in batches."""

    async def open(self, lane: Lane, keep: Keep) -> None:
        interfaces = lane.client.interface, lane.server.interface
        keep = keep if self._sees_every_packet else Keep.COUNTS
        await self._program.ask(
            {"op": "open", "lane": lane.index, "interfaces": interfaces, "capture_level": keep}
        )

    async def close(
        self, lane: Lane, tcp: Tcp, start_ns: int, secrets: str, handshake_bytes_down: int | None
    ) -> Seen | None:
        """None if the tap fell so far behind that it may have missed a packet."""
        reply = await self._program.ask(
            {
                "op": "close",
                "lane": lane.index,
                "start_unix_ns": start_ns,
                "key_log": secrets,
                "handshake_bytes_down": handshake_bytes_down,
                "initcwnd": (tcp.client_initcwnd, tcp.initcwnd),
                "segment_bytes": tcp.segment_bytes,
            }
        )
        if not reply["is_complete"]:
            return None
        return Seen(
            reply["server_retransmits"] if self._sees_every_packet else None,
            HandshakeCounts(**reply["handshake_counts"]) if reply["handshake_counts"] else None,
            reply["packets"],
            base64.b64decode(reply["pcapng"]) if reply["pcapng"] else None,
        )


@asynccontextmanager
async def start_tap(relay: Path, network: Network, *, whole_frames: bool) -> AsyncGenerator[Tap]:
    async with start_program("tap", [relay, "tap"], network.client.namespace) as program:
        mtu = network.mtu if whole_frames else None
        await program.ask({"server_namespace": str(network.server.namespace.path), "mtu": mtu})
        yield Tap(program, network.single_packets)
