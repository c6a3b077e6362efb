"""What the testbed is asked to do for one sample, and what it answers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from .server_specs import BUILT_IN, ServerSpec
from .traces import Keep, Trace

USUAL_MTU = 1500
ETHERNET_HEADER_BYTES = 14
# More than TCP has in flight on any but the longest and fastest of links, so it drops nothing.
USUAL_QUEUE_PACKETS = 100_000
# It gives a window scale of 7, as Linux's usual limit of 6 MiB does.
USUAL_WINDOW_LIMIT_BYTES = 2**23 - 1
LONGEST_UNTIMED_NS = 10**10
_SHORTEST_UNTIMED_NS = 10**9
_SMALL_HANDSHAKE_BYTES = 4000


@dataclass(frozen=True)
class Link:
    rtt_ns: int
    bandwidth_bps: int
    loss: float
    loss_burst: float = 1
    """The mean run of losses. Runs are never shorter than independent losses make them."""
    jitter_ns: int = 0
    jitter_distribution: str = "normal"
    uplink_bps: int | None = None
    """From client to server, if that is not `bandwidth_bps`."""
    queue_packets: int = USUAL_QUEUE_PACKETS

    @property
    def is_random(self) -> bool:
        return bool(self.loss or self.jitter_ns)

    def rate_bps(self, *, is_up: bool) -> int:
        return (is_up and self.uplink_bps) or self.bandwidth_bps


INSTANT = Link(rtt_ns=0, bandwidth_bps=10**11, loss=0)


@dataclass(frozen=True)
class Tcp:
    initcwnd: int = 10
    client_initcwnd: int = 10
    client_initrwnd: int | None = None
    """None for Linux's own, the segments that fit in 64 KiB."""
    congestion_control: str = "cubic"
    mtu: int = USUAL_MTU
    window_limit_bytes: int = USUAL_WINDOW_LIMIT_BYTES
    """How far a receive window can grow. It is one less than a power of two, and decides the window scale."""

    @property
    def window_scale(self) -> int:
        return self.window_limit_bytes.bit_length() - 16

    @property
    def mss_bytes(self) -> int:
        """What the IP and TCP headers leave. The kernel counts `initrwnd` in these."""
        return self.mtu - 40

    @property
    def segment_bytes(self) -> int:
        """What the timestamp option leaves of that."""
        return self.mss_bytes - 12

    @property
    def header_bytes(self) -> int:
        """Of a frame with data."""
        return ETHERNET_HEADER_BYTES + self.mtu - self.segment_bytes

    @property
    def client_window_segments(self) -> int:
        return self.client_initrwnd or 2**16 // self.mss_bytes

    @property
    def client_window_bytes(self) -> int:
        return self.client_window_segments * self.mss_bytes

    @property
    def server_window_bytes(self) -> int:
        return 2**16 // self.segment_bytes * self.segment_bytes


def window_limit_bytes(link: Link, payload_bytes: int) -> int:
    """A limit that holds the whole payload, or twice the bandwidth-delay product, as loss recovery needs.

    It is no wider than that, since a larger window scale would round the first receive window up further.
    """
    rate_bps = max(link.bandwidth_bps, link.uplink_bps or 0)
    needed = min(2 * rate_bps * (link.rtt_ns + 4 * link.jitter_ns) // (8 * 10**9), payload_bytes, 2**30 - 1)
    return max(USUAL_WINDOW_LIMIT_BYTES, 2 ** needed.bit_length() - 1)


@dataclass(frozen=True)
class Tls:
    group: str
    signature: str | None
    """The leaf's. None for that in the `chain_file`."""
    chain_bytes: int | None = None
    """None for the natural size."""
    issuers: tuple[str, ...] | None = None
    """Up to the root. None for the leaf's algorithm, or for those in the `chain_file`."""
    chain_file: Path | None = None
    key_file: Path | None = None
    client_signature: str | None = None
    """None without mutual TLS."""
    client_chain_bytes: int | None = None
    handshake: str = "full"
    fallback_group: str | None = None
    certificate_compression: str | None = None
    stack: str = "s2n-tls"
    x25519: str = "aws-lc"
    endpoint: Path | None = None
    """Another build of the endpoint, to use at both ends."""
    server: ServerSpec = BUILT_IN

    def with_built_in_server(self) -> "Tls":
        return replace(self, server=BUILT_IN)

    @property
    def other_group(self) -> str | None:
        """That of the client's second key share, or of the one that a retry's server declines."""
        guesses = ("x25519", "secp256r1") if self.handshake == "retry" else ()
        return next(
            (group for group in (self.fallback_group, *guesses) if group not in (None, self.group)), None
        )

    @property
    def runs_core(self) -> bool:
        return self.x25519 == "core" and has_x25519(self.group)


def has_x25519(group: str) -> bool:
    return group.lower().startswith("x25519")


def is_post_quantum(group: str) -> bool:
    return "MLKEM" in group


@dataclass(frozen=True)
class Trial:
    link: Link
    tcp: Tcp
    tls: Tls
    payload_bytes: int
    timeout_ns: int
    seed: int
    """Decides which packets are lost, and each one's jitter."""
    keep: Keep = Keep.COUNTS

    @property
    def span_ns(self) -> int:
        """About how long it takes. The profile has no part in it, so that none gets a CPU sooner."""
        bits = 8 * (_SMALL_HANDSHAKE_BYTES + self.payload_bytes)
        return 2 * self.link.rtt_ns + bits * 10**9 // self.link.bandwidth_bps + 1

    def untimed(self, payload_bytes: int) -> "Trial":
        """The same profile and TCP settings, at once and without loss."""
        timeout_ns = min(max(self.timeout_ns, _SHORTEST_UNTIMED_NS), LONGEST_UNTIMED_NS)
        return replace(
            self, link=INSTANT, payload_bytes=payload_bytes, timeout_ns=timeout_ns, keep=Keep.COUNTS
        )


class Lateness(NamedTuple):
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
