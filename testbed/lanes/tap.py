"""Controls the tap, the process that captures packets at both ends of every lane, as tcpdump would."""

from collections.abc import AsyncGenerator, Awaitable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Base64Bytes

from ..errors import InstrumentError
from ..processes.json_lines import JsonLinesProcess, start_json_lines_process
from ..traces import CaptureLevel, PacketAccount
from ..wire.connection import Frame
from .network import Lane, Network


@dataclass
class _TapSetup:
    """The first request to the tap. It captures only packet headers unless it is given the `mtu`."""

    server_namespace: Path
    mtu: int | None


@dataclass
class _OpenCommand:
    """Tells the tap to start recording on a lane's client and server interface."""

    lane: int
    interfaces: tuple[int, int]
    capture_level: CaptureLevel
    op: str = "open"


@dataclass
class _CloseCommand:
    """Tells the tap to stop recording a lane. `Transport.tap_options` fills one of the last two fields."""

    lane: int
    client_port: int
    capture_level: CaptureLevel
    start_unix_ns: int
    key_log: str
    op: str
    tcp_handshake: object = None
    trace_until_ns: object = None


@dataclass
class _FramesCommand:
    """Asks the tap for the frames that a lane's client has sent and received so far."""

    lane: int
    op: str = "frames"


@dataclass(frozen=True)
class _FramesReply:
    """The tap's answer to a `_FramesCommand`."""

    is_complete: bool
    frames: list[Frame]


@dataclass(frozen=True)
class TapResult(PacketAccount):
    """What the tap recorded of one connection."""

    is_complete: bool
    pcapng: Base64Bytes | None


@dataclass(frozen=True)
class Tap:
    """A running tap process."""

    _process: JsonLinesProcess
    _sees_every_packet: bool
    """This is false with netem on the senders, where the tap sees only GSO batches, after netem has delayed
    them.
    """

    def open(self, lane: Lane, level: CaptureLevel) -> Awaitable[object]:
        interfaces = lane.client.interface, lane.server.interface
        level = level if self._sees_every_packet else CaptureLevel.COUNTS
        return self._process.request(_OpenCommand(lane.index, interfaces, level))

    async def client_frames(self, lane: Lane) -> list[Frame]:
        """The lane must have been opened with `CaptureLevel.FRAMES`."""
        if not (reply := await self._process.request(_FramesCommand(lane.index), _FramesReply)).is_complete:
            raise InstrumentError("the tap fell so far behind that it missed packets: use fewer --lanes")
        return reply.frames

    def close(
        self,
        lane: Lane,
        client_port: int,
        level: CaptureLevel,
        start_unix_ns: int,
        key_log: str,
        options: Mapping[str, object],
    ) -> Awaitable[TapResult]:
        level = level if self._sees_every_packet else CaptureLevel.COUNTS
        command = _CloseCommand(lane.index, client_port, level, start_unix_ns, key_log, "close", **options)
        return self._process.request(command, TapResult)

    def trusted_part(self, result: TapResult) -> TapResult | None:
        """Returns None if the tap fell so far behind that it may have missed a packet."""
        if not result.is_complete:
            return None
        return result if self._sees_every_packet else replace(result, retransmits=None, packets=[])


@asynccontextmanager
async def start_tap(relay: Path, network: Network, whole_frames: bool) -> AsyncGenerator[Tap]:
    async with start_json_lines_process("tap", [relay, "tap"], network.client.namespace) as process:
        await process.request(_TapSetup(network.server.namespace.path, network.mtu if whole_frames else None))
        yield Tap(process, network.single_packets)
