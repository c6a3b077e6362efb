"""Defines the trial, which is everything that the testbed needs to know to measure one sample."""

from dataclasses import dataclass

from .profile import Profile
from .traces import CaptureLevel

DEFAULT_MTU = 1500
ETHERNET_HEADER_BYTES = 14
# This is more than TCP has in flight on all but the longest and fastest links, so the default queue drops
# nothing.
DEFAULT_QUEUE_PACKETS = 100_000
# This limit gives a TCP window scale of 7, as Linux's default receive buffer limit of 6 MiB does.
DEFAULT_WINDOW_LIMIT_BYTES = 2**23 - 1
MAX_UNTIMED_NS = 10**10
_MIN_UNTIMED_NS = 10**9
_SMALL_HANDSHAKE_BYTES = 4000


@dataclass(frozen=True)
class Link:
    """The emulated network path between client and server."""

    rtt_ns: int
    bandwidth_bps: int
    loss: float
    loss_burst: float = 1
    """The mean number of consecutive losses. A value below what independent losses give has no effect."""
    jitter_ns: int = 0
    jitter_distribution: str = "normal"
    uplink_bps: int | None = None
    """The rate from client to server, or None if it is the same as `bandwidth_bps`."""
    queue_packets: int = DEFAULT_QUEUE_PACKETS

    @property
    def is_random(self) -> bool:
        return bool(self.loss or self.jitter_ns)

    def rate_bps(self, *, is_up: bool) -> int:
        return (is_up and self.uplink_bps) or self.bandwidth_bps


INSTANT_LINK = Link(rtt_ns=0, bandwidth_bps=10**11, loss=0)


@dataclass(frozen=True)
class TcpSettings:
    """The TCP settings of a connection. They are applied as metrics of the lane's routes."""

    initcwnd: int = 10
    client_initcwnd: int = 10
    client_initrwnd: int | None = None
    """The client's initial receive window in segments, or None for Linux's default, which is as many as fit
    in 64 KiB.
    """
    congestion_control: str = "cubic"
    mtu: int = DEFAULT_MTU
    window_limit_bytes: int = DEFAULT_WINDOW_LIMIT_BYTES
    """The largest receive window. It is one less than a power of two, and it decides the window scale."""

    @property
    def window_scale(self) -> int:
        return self.window_limit_bytes.bit_length() - 16

    @property
    def mss_bytes(self) -> int:
        """The MTU minus the IP and TCP headers without options. The kernel counts `initrwnd` in this unit."""
        return self.mtu - 40

    @property
    def segment_bytes(self) -> int:
        """The data in a full segment, which is the MSS minus the timestamp option."""
        return self.mss_bytes - 12

    @property
    def header_bytes(self) -> int:
        """The Ethernet, IP and TCP headers of a data segment together."""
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
    """Returns a receive window limit that holds the whole payload, or twice the bandwidth-delay product, as
    loss recovery needs.

    The limit is no larger than necessary, because a larger window scale would round the initial receive
    window up further.
    """
    rate_bps = max(link.bandwidth_bps, link.uplink_bps or 0)
    needed = min(2 * rate_bps * (link.rtt_ns + 4 * link.jitter_ns) // (8 * 10**9), payload_bytes, 2**30 - 1)
    return max(DEFAULT_WINDOW_LIMIT_BYTES, 2 ** needed.bit_length() - 1)


@dataclass(frozen=True)
class Trial:
    """One connection to be measured: its link, TCP settings, TLS profile and payload."""

    link: Link
    tcp: TcpSettings
    profile: Profile
    payload_bytes: int
    timeout_ns: int
    seed: int
    """The seed that decides which packets are lost, and each packet's jitter."""
    capture_level: CaptureLevel = CaptureLevel.COUNTS

    @property
    def expected_duration_ns(self) -> int:
        """A rough duration of the connection. The endpoints give shorter connections a CPU first.

        It does not depend on the profile, so that no profile is favoured.
        """
        bits = 8 * (_SMALL_HANDSHAKE_BYTES + self.payload_bytes)
        return 2 * self.link.rtt_ns + bits * 10**9 // self.link.bandwidth_bps + 1

    def without_link_shaping(self, payload_bytes: int) -> "Trial":
        """Returns a trial with the same profile and TCP settings on a link with no delay and no loss, for
        warming up or getting a ticket.
        """
        timeout_ns = min(max(self.timeout_ns, _MIN_UNTIMED_NS), MAX_UNTIMED_NS)
        return Trial(INSTANT_LINK, self.tcp, self.profile, payload_bytes, timeout_ns, self.seed)
