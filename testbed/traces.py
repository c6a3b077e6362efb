"""Defines the packet trace of a sample, from which `explain` works."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple


class CaptureLevel(StrEnum):
    """How much the tap keeps of a sample's packets."""

    COUNTS = auto()
    """The tap only counts round trips, segments and retransmissions."""
    HEADERS = auto()
    """The tap also keeps each packet's times and sizes, and the sizes of the handshake messages are recorded.
    """
    FRAMES = auto()
    """The tap also keeps the whole frames and the TLS secrets, as a pcapng capture."""


class Packet(NamedTuple):
    """One TCP segment or QUIC datagram of a sample. Its times are on the sample's clock."""

    is_up: bool
    sent_ns: int
    arrived_ns: int | None
    """When the packet arrived, or None if it was lost or was still on the link when the sample ended."""
    offset: int
    """The relative sequence number of the packet, in which the SYN is 0."""
    data_bytes: int
    frame_bytes: int
    # A datagram that a built-in end sent also has the fields of its `SentDatagram`.
    content: str | None = None
    trigger: int | None = None
    wait: str | None = None
    timer: str | None = None


class SentDatagram(NamedTuple):
    """What one QUIC datagram held and why it left when it did, as testbed/endpoint/src/quic/send_log.rs has
    it.
    """

    content: str
    """`handshake`, `data`, `retransmission`, `retry` for a Retry and the hello that drew it, or `control` for
    one that has no CRYPTO or STREAM frame.
    """
    trigger: int | None
    """The number of the arrival at its sender that let it leave, or None if it followed the sender's last
    data.
    """
    wait: str | None
    """The wait that this arrival ended: `amplification`, `window` or `recovery`."""
    timer: str | None
    """The timer that it then waited for: `pacing`, `timeout`, `recovery`, or `window` for a delayed ACK."""

    @property
    def has_new_data(self) -> bool:
        return self.content in ("retry", "handshake", "data")


@dataclass(frozen=True, kw_only=True)
class TransportUsage:
    """What is known of one end's transport. TCP has the first two fields, and QUIC the third."""

    congestion_control: str = ""
    initial_rwnd_bytes: int = 0
    datagrams: tuple[SentDatagram, ...] = ()
    is_built_in: bool = True
    """What is known of a user's program was seen from outside."""


@dataclass(frozen=True)
class HandshakeCounts:
    """The handshake's round trips, and the server's packets in it if those are known better than by the
    client.
    """

    round_trips: int
    segments_down: int | None


@dataclass(frozen=True)
class PacketAccount:
    """What the packets of one connection show."""

    retransmits: tuple[int, int] | None
    """Those of the client, and of the server."""
    handshake_counts: HandshakeCounts | None
    packets: list[Any]


class MessageSize(NamedTuple):
    """The bytes that one part of the handshake, such as the certificates, took in one direction."""

    is_up: bool
    part: str
    size_bytes: int


@dataclass(frozen=True)
class Trace:
    """The packets of one sample, and the sizes of its handshake messages."""

    packets: Sequence[Sequence[Any]]
    """The packets in the order sent. Each is a plain list of `Packet`'s fields, which is faster to pickle
    than a named tuple.
    """
    message_sizes: Sequence[MessageSize]
    """These add up to the handshake's bytes. The list is empty if the sample failed."""
    capture: bytes | None = None
    """The whole frames in pcapng format, if they were asked for."""
    hello_offer: Sequence[str] = ()
    """What the hello of a user's client offered."""
