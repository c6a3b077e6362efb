"""x"""

from dataclasses import dataclass
from typing import NamedTuple

from .traces import Trace


class Distortion(NamedTuple):
    """What a part of the testbed had added to a connection by each of its stages."""

    handshake_ns: int
    ttfb_ns: int
    ttlb_ns: int


@dataclass(frozen=True)
class Measurement:
    """A time or a count that the connection did not get as far as is None."""

    outcome: str
    error: str | None
    connect_ns: int | None
    handshake_ns: int | None
    ttfb_ns: int | None
    ttlb_ns: int | None
    handshake_bytes_up: int | None
    handshake_bytes_down: int | None
    retransmits: int | None
    queue_drops: int
    client_cpu_ns: int
    server_cpu_ns: int | None
    distortion_ns: int | None
    x25519_backend: str | None = None
    """The back end of the project's core, if that computed anything."""
    handshake_segments_up: int | None = None
    handshake_segments_down: int | None = None
    handshake_round_trips: int | None = None
    client_handshake_cpu_ns: int | None = None
    server_handshake_cpu_ns: int | None = None
    yardstick_ns: int | None = None
    """The CPU time of a fixed piece of work, at both ends together, just after the connection."""
    handshake_distortion_ns: int | None = None
    ttfb_distortion_ns: int | None = None
    cipher_suite: str | None = None
    trace: Trace | None = None
