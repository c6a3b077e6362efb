"""Finds the stages of a QUIC connection from the types and sizes of its packets.

Anyone can decrypt the Initial packets, which have the hellos. Only the sizes of the other handshake messages
need the TLS secrets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from ..chains import Chains
from ..traces import SentDatagram
from .connection import ByteStream, Frame, ObservedConnection
from .key_schedule import TAG_BYTES, handshake_secret
from .quic_packets import PacketKeys, PacketType, QuicPacket, initial_secret, split_packets
from .transcript import Transcript

# A Handshake packet's body is at least this large if it has a Finished, and smaller if it has only an ACK.
_MIN_FINISHED_BODY_BYTES = 1 + 3 + 36 + TAG_BYTES
# Beside its connection ID, a 1-RTT packet with only an ACK is no larger than this.
_MAX_ACK_BYTES = 32
# Beside its connection ID, a 1-RTT packet takes at least this for its header, a STREAM frame's and its tag.
_MIN_OVERHEAD_BYTES = 2 + 2 + TAG_BYTES
# An ACK that leaves later than this after the last arrival has waited for a timer.
_MAX_PROMPT_ACK_NS = 10**6


@dataclass
class _Direction:
    """The keys and the CRYPTO streams of one direction, by the type of their packets."""

    keys: dict[PacketType, PacketKeys] = field(default_factory=dict[PacketType, PacketKeys])
    initial: ByteStream = field(default_factory=ByteStream)
    handshake: ByteStream = field(default_factory=ByteStream)

    def read(self, packet: QuicPacket) -> str:
        """Returns the packet's content, as a `SentDatagram` names it."""
        frames = (keys := self.keys.get(packet.type)) and keys.crypto_frames(packet)
        if frames is None:
            may_have_data = (
                packet.type is PacketType.HANDSHAKE and len(packet.body) >= _MIN_FINISHED_BODY_BYTES
            )
            return "handshake" if may_have_data else "control"
        stream = self.initial if packet.type is PacketType.INITIAL else self.handshake
        are_new = [stream.add(offset, data, 0) for offset, data in frames]
        return "handshake" if any(are_new) else "retransmission" if frames else "control"

    @property
    def messages(self) -> bytes:
        return bytes(self.initial.data + self.handshake.data)


@dataclass
class _Datagram:
    """One datagram, with what its packets are known to hold."""

    frame: Frame
    content: str = "control"
    has_finished: bool = False
    """Whether it has handshake messages that come after the hellos."""
    one_rtt_bytes: int = 0
    """The size of its 1-RTT packet, without the connection ID."""


def observe_quic(frames: Sequence[Frame], chains: Chains, secrets: str) -> ObservedConnection:
    sides = {True: _Direction(), False: _Direction()}
    datagrams = _read_datagrams(frames, sides, secrets)
    up, down = ([d for d in datagrams if d.frame.is_up == is_up] for is_up in (True, False))
    seen = ObservedConnection(Transcript(sides[True].messages, sides[False].messages, secrets))
    seen.close_datagram = up[-1].frame.payload
    # A client can send a 1-RTT packet only once it has verified the server's Finished.
    ready_ns = next((d.frame.unix_ns for d in up if d.one_rtt_bytes), None)
    if not (ready_ns and (finished_ns := [d.frame.unix_ns for d in up if d.has_finished])):
        return seen
    seen.handshake_unix_ns = max((ns for ns in finished_ns if ns <= ready_ns), default=finished_ns[0])
    seen.hello_bytes = next((hello.size_bytes for hello in seen.transcript.client_hellos), None)
    seen.is_transcript_whole = PacketType.HANDSHAKE in sides[False].keys
    if seen.is_transcript_whole:
        seen.segments_up, seen.segments_down = (
            sum(d.content == "handshake" for d in ds) for ds in (up, down)
        )
    response = [d for d in down if d.content == "data" and d.frame.unix_ns > ready_ns]
    seen.last_byte_unix_ns = response[-1].frame.unix_ns if response else None
    seen.response_bytes = sum(max(0, d.one_rtt_bytes - _MIN_OVERHEAD_BYTES) for d in down)
    seen.datagrams = _client_log(datagrams)
    return seen


def _read_datagrams(frames: Sequence[Frame], sides: dict[bool, _Direction], secrets: str) -> list[_Datagram]:
    datagrams, id_bytes = [_Datagram(frame) for frame in frames], {True: 0, False: 0}
    has_retried = False
    for datagram in datagrams:
        is_up, side = datagram.frame.is_up, sides[datagram.frame.is_up]
        for packet in split_packets(datagram.frame.payload):
            is_first_retry = packet.type is PacketType.RETRY and not has_retried
            # The Initial keys follow from the connection ID that the client chose, or that a Retry gave it.
            if is_first_retry or not side.keys:
                has_retried, chosen = is_first_retry, packet.source if is_first_retry else packet.destination
                for way in sides:
                    sides[way] = _Direction(
                        {PacketType.INITIAL: PacketKeys(initial_secret(chosen, is_up=way))}
                    )
                for earlier in (d for d in datagrams if d.content == "handshake"):
                    earlier.content = "retry"
                side = sides[is_up]
            if packet.type is PacketType.HANDSHAKE and packet.type not in side.keys:
                _add_handshake_keys(sides, secrets)
            if packet.type is PacketType.ONE_RTT:
                datagram.one_rtt_bytes = len(packet.body) - id_bytes[not is_up]
                content = "data" if datagram.one_rtt_bytes > _MAX_ACK_BYTES else "control"
            else:
                id_bytes[is_up], content = len(packet.source), side.read(packet)
            datagram.has_finished |= packet.type is PacketType.HANDSHAKE and content == "handshake"
            ranked = ("control", "retransmission", "data", "handshake")
            datagram.content = max(datagram.content, content, key=ranked.index)
    return datagrams


def _add_handshake_keys(sides: dict[bool, _Direction], secrets: str) -> None:
    hello = Transcript(sides[True].messages, sides[False].messages, secrets).server_hello
    for is_up, side in sides.items():
        if secret := hello and handshake_secret(secrets, hello.suite, is_up=is_up):
            side.keys[PacketType.HANDSHAKE] = PacketKeys(secret)


def _client_log(datagrams: Sequence[_Datagram]) -> tuple[SentDatagram, ...]:
    """Stands in for the client's log, by taking each datagram to have waited for the last that arrived."""
    log, arrived_ns = list[SentDatagram](), 0
    arrivals = accumulate(not datagram.frame.is_up for datagram in datagrams)
    for datagram, count in zip(datagrams, arrivals, strict=True):
        if not datagram.frame.is_up:
            arrived_ns = datagram.frame.unix_ns
        elif datagram.content == "retransmission":
            log.append(SentDatagram(datagram.content, None, None, "timeout"))
        else:
            is_delayed = (
                datagram.content == "control" and datagram.frame.unix_ns > arrived_ns + _MAX_PROMPT_ACK_NS
            )
            log.append(
                SentDatagram(
                    datagram.content, count - 1 if count else None, None, "window" if is_delayed else None
                )
            )
    return tuple(log)
