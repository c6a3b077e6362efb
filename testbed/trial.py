"""What the testbed is asked to do for one sample, and what it answers."""

from dataclasses import dataclass

SEGMENT_BYTES = 1448
FRAME_BYTES = 1514


@dataclass(frozen=True)
class Link:
    rtt_ns: int
    bandwidth_bps: int
    loss: float
    # More than fits in a TCP send buffer at its usual limit of 4 MiB, so it never drops a sweep's packets.
    queue_packets: int = 10_000


@dataclass(frozen=True)
class Tls:
    group: str
    signature: str
    chain_bytes: int | None
    """None for the natural size."""


@dataclass(frozen=True)
class Trial:
    link: Link
    initcwnd: int
    tls: Tls
    payload_bytes: int
    timeout_ns: int
    seed: int
    """Decides which packets are lost."""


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
    retransmits: int
    queue_drops: int
    client_cpu_ns: int
    server_cpu_ns: int
    distortion_ns: int | None
