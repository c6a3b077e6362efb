"""Defines what the testbed reports for one sample."""

from dataclasses import dataclass
from typing import NamedTuple

from .page_load import PageLoad
from .traces import Trace


class Distortion(NamedTuple):
    """The delay that a part of the testbed itself added to a connection, up to the end of each stage.

    Its sources are a relay that forwards a packet late, and a client or server that waits for a CPU.
    """

    handshake_ns: int
    ttfb_ns: int
    ttlb_ns: int


@dataclass(frozen=True)
class Measurement:
    """The outcome, times and counts of one sample. A time or count that it did not get as far as is None."""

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
    """The back end on which our own 25519 core ran, or None if the handshake did not use that core."""
    handshake_segments_up: int | None = None
    handshake_segments_down: int | None = None
    handshake_round_trips: int | None = None
    client_handshake_cpu_ns: int | None = None
    server_handshake_cpu_ns: int | None = None
    yardstick_ns: int | None = None
    """The CPU time of a fixed computation at both ends, just after the connection. It shows how fast the CPU
    was then.
    """
    slept_ns: int = 0
    """The part of both CPU times that was slept, for emulated operations or for a slower processor."""
    handshake_distortion_ns: int | None = None
    ttfb_distortion_ns: int | None = None
    client_hello_bytes: int | None = None
    connections: int = 1
    cipher_suite: str | None = None
    # Only a connection with a user's program has the next three, which that program may choose.
    key_shares: str | None = None
    hello_retries: int | None = None
    certificates_sent: int | None = None
    trace: Trace | None = None
    page_load: PageLoad | None = None
