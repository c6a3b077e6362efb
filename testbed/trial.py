"""What the testbed is asked to do for one sample, and what it answers."""

from dataclasses import dataclass, replace

from .profile import Profile
from .traces import CaptureLevel

DEFAULT_MTU = 1500
ETHERNET_HEADER_BYTES = 14
# More than TCP has in flight on any but the longest and fastest of links, so it drops nothing.
DEFAULT_QUEUE_PACKETS = 100_000
# It gives a window scale of 7, as Linux's usual limit of 6 MiB does.
DEFAULT_WINDOW_LIMIT_BYTES = 2**23 - 1
MAX_UNTIMED_NS = 10**10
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
    queue_packets: int = DEFAULT_QUEUE_PACKETS

    @property
    def is_random(self) -> bool:
        return bool(self.loss or self.jitter_ns)

    def rate_bps(self, *, is_up: bool) -> int:
        return (is_up and self.uplink_bps) or self.bandwidth_bps


INSTANT_LINK = Link(rtt_ns=0, bandwidth_bps=10**11, loss=0)


@dataclass(frozen=True)
class Tcp:
    initcwnd: int = 10
    client_initcwnd: int = 10
    client_initrwnd: int | None = None
    """None for Linux's own, the segments that fit in 64 KiB."""
    congestion_control: str = "cubic"
    mtu: int = DEFAULT_MTU
    window_limit_bytes: int = DEFAULT_WINDOW_LIMIT_BYTES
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
    return max(DEFAULT_WINDOW_LIMIT_BYTES, 2 ** needed.bit_length() - 1)


@dataclass(frozen=True)
class Trial:
    link: Link
    tcp: Tcp
    profile: Profile
    payload_bytes: int
    timeout_ns: int
    seed: int
    """Decides which packets are lost, and each one's jitter."""
    capture_level: CaptureLevel = CaptureLevel.COUNTS

    @property
    def expected_duration_ns(self) -> int:
        """About how long it takes. The profile has no part in it, so that none gets a CPU sooner."""
        bits = 8 * (_SMALL_HANDSHAKE_BYTES + self.payload_bytes)
        return 2 * self.link.rtt_ns + bits * 10**9 // self.link.bandwidth_bps + 1

    def untimed(self, payload_bytes: int) -> "Trial":
        """The same profile and TCP settings, at once and without loss."""
        timeout_ns = min(max(self.timeout_ns, _SHORTEST_UNTIMED_NS), MAX_UNTIMED_NS)
        return replace(
            self,
            link=INSTANT_LINK,
            payload_bytes=payload_bytes,
            timeout_ns=timeout_ns,
            capture_level=CaptureLevel.COUNTS,
        )
