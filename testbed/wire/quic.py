"""Finds the stages of a QUIC connection from its packets.

Anyone can decrypt the Initial packets, which have the hellos. The others need the TLS secrets. Without those,
the stages follow from the packets' types and sizes, and the sizes of the handshake are not known.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from ..chains import Chains
from ..traces import SentDatagram
from .connection import ByteStream, Frame, ObservedConnection
from .key_schedule import APPLICATION_SECRET, HANDSHAKE_SECRET, TAG_BYTES, logged_secret
from .quic_packets import CLOSE, PacketKeys, PacketType, QuicPacket, initial_secret, split_packets
from .transcript import Transcript

_SECRETS = {PacketType.HANDSHAKE: HANDSHAKE_SECRET, PacketType.ONE_RTT: APPLICATION_SECRET}
# A packet's body is taken to have more than an ACK if it is larger than this. A Finished takes 56 bytes.
_MAX_ACK_BYTES = {PacketType.HANDSHAKE: 55, PacketType.ONE_RTT: 31}
# A body takes at least this for its packet number, a STREAM frame's header and its tag.
_MIN_OVERHEAD_BYTES = 1 + 2 + TAG_BYTES
# An ACK that leaves later than this after the last arrival has waited for a timer.
_MAX_PROMPT_ACK_NS = 10**6
# These are the contents of a `SentDatagram`. One with several has the last of them.
_CONTENTS = ("control", "retransmission", "data", "handshake")


class _Direction:
    """The keys and the streams of one direction."""

    def __init__(self, initial_keys: PacketKeys) -> None:
        self.keys = {PacketType.INITIAL: initial_keys}
        self.streams = defaultdict[tuple[PacketType, int | None], ByteStream](ByteStream)
        self.final_sizes: dict[int | None, int] = {}
        self.close_datagram: bytes | None = None

    def read(self, packet: QuicPacket, frame: Frame) -> str:
        """Returns the packet's content."""
        content = "data" if packet.type is PacketType.ONE_RTT else "handshake"
        if (pieces := (keys := self.keys.get(packet.type)) and keys.pieces(packet)) is None:
            return content if len(packet.body) > _MAX_ACK_BYTES.get(packet.type, 2**16) else "control"
        if CLOSE in pieces:
            self.close_datagram = frame.payload
        self.final_sizes |= {
            piece.stream: piece.offset + len(piece.data) for piece in pieces if piece.is_last
        }
        are_new = [
            self.streams[packet.type, p.stream].add(p.offset, p.data, frame.unix_ns) for p in pieces if p.data
        ]
        return content if any(are_new) else "retransmission" if are_new else "control"

    @property
    def messages(self) -> bytes:
        return b"".join(self.streams[kind, None].data for kind in (PacketType.INITIAL, PacketType.HANDSHAKE))

    def response_times(self, payload_bytes: int) -> tuple[int | None, int | None]:
        """Returns when the first whole response that can hold the body began and ended."""
        for number, size in self.final_sizes.items():
            stream = self.streams[PacketType.ONE_RTT, number]
            if len(stream.data) == size > payload_bytes:
                return stream.unix_ns_at(1), stream.unix_ns_at(size)
        return None, None


@dataclass
class _Datagram:
    """One datagram, with what its packets are known to hold."""

    frame: Frame
    content: str = "control"
    has_finished: bool = False
    """Whether it has handshake messages that come after the hellos."""
    one_rtt_bytes: int = 0


class _ConnectionReader:
    """Reads a connection's datagrams in order, and derives the keys as they become known."""

    def __init__(self, secrets: str) -> None:
        self.sides: dict[bool, _Direction] = {}
        self.datagrams: list[_Datagram] = []
        self._secrets, self._id_bytes, self._has_retried = secrets, {True: 0, False: 0}, False

    @property
    def transcript(self) -> Transcript:
        up, down = (self.sides[is_up].messages if self.sides else b"" for is_up in (True, False))
        return Transcript(up, down, self._secrets)

    def read(self, frame: Frame) -> None:
        self.datagrams.append(datagram := _Datagram(frame))
        for packet in split_packets(frame.payload, self._id_bytes[not frame.is_up]):
            self._derive_keys(packet, frame.is_up)
            content = self.sides[frame.is_up].read(packet, frame)
            if packet.type is PacketType.ONE_RTT:
                datagram.one_rtt_bytes = len(packet.body)
            else:
                self._id_bytes[frame.is_up] = len(packet.source)
            datagram.has_finished |= packet.type is PacketType.HANDSHAKE and content == "handshake"
            datagram.content = max(datagram.content, content, key=_CONTENTS.index)

    def _derive_keys(self, packet: QuicPacket, is_up: bool) -> None:
        is_first_retry = packet.type is PacketType.RETRY and not self._has_retried
        # The Initial keys follow from the connection ID that the client chose, or that a Retry gave it.
        if is_first_retry or not self.sides:
            self._has_retried, chosen = (
                is_first_retry,
                packet.source if is_first_retry else packet.destination,
            )
            self.sides = {
                way: _Direction(PacketKeys(initial_secret(chosen, is_up=way))) for way in (True, False)
            }
            for earlier in (d for d in self.datagrams[:-1] if d.content == "handshake"):
                earlier.content = "retry"
        keys = self.sides[is_up].keys
        if self._secrets and packet.type in _SECRETS.keys() - keys.keys():
            hello = self.transcript.server_hello
            if secret := hello and logged_secret(
                self._secrets, hello.suite, _SECRETS[packet.type], is_up=is_up
            ):
                keys[packet.type] = PacketKeys(secret)


def observe_quic(
    frames: Sequence[Frame], chains: Chains, payload_bytes: int, secrets: str
) -> ObservedConnection:
    reader = _ConnectionReader(secrets)
    for frame in frames:
        reader.read(frame)
    up, down = ([d for d in reader.datagrams if d.frame.is_up == is_up] for is_up in (True, False))
    seen = ObservedConnection(reader.transcript)
    seen.close_datagram = reader.sides[True].close_datagram if reader.sides else None
    # A client can send a 1-RTT packet only once it has verified the server's Finished.
    ready_ns = next((d.frame.unix_ns for d in up if d.one_rtt_bytes), None)
    if not (ready_ns and (finished_ns := [d.frame.unix_ns for d in up if d.has_finished])):
        return seen
    seen.handshake_unix_ns = max((ns for ns in finished_ns if ns <= ready_ns), default=finished_ns[0])
    seen.hello_bytes = next((hello.size_bytes for hello in seen.transcript.client_hellos), None)
    seen.datagrams, server = _client_log(reader.datagrams), reader.sides[False]
    seen.is_transcript_whole = server.keys.keys() >= _SECRETS.keys()
    if seen.is_transcript_whole:
        seen.segments_up, seen.segments_down = (
            sum(d.content == "handshake" for d in ds) for ds in (up, down)
        )
        seen.first_byte_unix_ns, seen.last_byte_unix_ns = server.response_times(payload_bytes)
    elif sum(max(0, d.one_rtt_bytes - _MIN_OVERHEAD_BYTES) for d in down) > payload_bytes:
        arrivals_ns = (d.frame.unix_ns for d in down if d.content == "data" and d.frame.unix_ns > ready_ns)
        seen.last_byte_unix_ns = max(arrivals_ns, default=None)
    return seen


def _client_log(datagrams: Sequence[_Datagram]) -> tuple[SentDatagram, ...]:
    """Stands in for the client's log, by taking each datagram to have waited for the last that arrived."""
    log, arrived_ns = list[SentDatagram](), 0
    arrivals = accumulate(not datagram.frame.is_up for datagram in datagrams)
    for datagram, count in zip(datagrams, arrivals, strict=True):
        content, unix_ns = datagram.content, datagram.frame.unix_ns
        if not datagram.frame.is_up:
            arrived_ns = unix_ns
        elif content == "retransmission":
            log.append(SentDatagram(content, None, None, "timeout"))
        else:
            timer = "window" if content == "control" and unix_ns > arrived_ns + _MAX_PROMPT_ACK_NS else None
            log.append(SentDatagram(content, count - 1 if count else None, None, timer))
    return tuple(log)
