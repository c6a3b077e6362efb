"""What a traced sample keeps of its connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple


class CaptureLevel(StrEnum):
    COUNTS = auto()
    HEADERS = auto()
    """And the weights of the handshake's messages."""
    FRAMES = auto()
    """And the secrets."""


class Packet(NamedTuple):
    """Its times are on the sample's clock."""

    is_up: bool
    sent_ns: int
    arrived_ns: int | None
    """None if it was lost, or was still on its way at the end."""
    offset: int
    """In its direction's stream, in which the SYN is byte 0."""
    data_bytes: int
    frame_bytes: int


class MessageSize(NamedTuple):
    is_up: bool
    part: str
    size_bytes: int


@dataclass(frozen=True)
class Trace:
    packets: Sequence[Sequence[Any]]
    """In the order sent, each with the fields of a `Packet`. Plain lists are quicker to pass on."""
    message_sizes: Sequence[MessageSize]
    """They add up to the handshake's bytes. Empty if the sample failed."""
    capture: bytes | None = None
    """In pcapng."""
