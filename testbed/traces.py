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
    """One TCP segment of a sample. Its times count from just before the client's `connect()`."""

    is_up: bool
    sent_ns: int
    arrived_ns: int | None
    """When the packet arrived, or None if it was lost or was still on the link when the sample ended."""
    offset: int
    """The relative sequence number of the packet, in which the SYN is 0."""
    data_bytes: int
    frame_bytes: int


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
