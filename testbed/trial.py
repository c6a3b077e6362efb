"""Defines the trial, which is everything that the testbed needs to know to measure one sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from .profile import Profile
from .traces import CaptureLevel, PacketAccount, TransportUsage
from .workloads import Workload

DEFAULT_MTU = 1500
ETHERNET_HEADER_BYTES = 14
# This is more than TCP has in flight on all but the longest and fastest links, so the default queue drops
# nothing.
DEFAULT_QUEUE_PACKETS = 100_000
MAX_UNTIMED_NS = 10**10
_MIN_UNTIMED_NS = 10**9
_SMALL_HANDSHAKE_BYTES, _USUAL_FIRST_WINDOW_BYTES = 4000, 20_000

RouteMetrics = Mapping[str, int | str]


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
    down_trace: str | None = None
    up_trace: str | None = None
    """The key of a `RateTrace` that takes the place of a direction's rate, which is then the trace's mean."""
    trace_offset_ns: int = 0
    """The sample's first packet meets the traces this far from their start."""

    def trace(self, *, is_up: bool) -> str | None:
        return self.up_trace if is_up else self.down_trace

    @property
    def is_random(self) -> bool:
        return bool(self.loss or self.jitter_ns or self.down_trace or self.up_trace)

    def rate_bps(self, *, is_up: bool) -> int:
        return (is_up and self.uplink_bps) or self.bandwidth_bps


INSTANT_LINK = Link(rtt_ns=0, bandwidth_bps=10**11, loss=0)


class Transport(Protocol):
    """The settings of a connection's transport, and all in which TCP and QUIC differ for the testbed."""

    name: ClassVar[str]
    packet_name: ClassVar[str]
    """The word for what `initcwnd` counts."""

    @property
    def initcwnd(self) -> int: ...

    @property
    def client_initcwnd(self) -> int: ...

    @property
    def congestion_control(self) -> str: ...

    @property
    def mtu(self) -> int: ...

    @property
    def segment_bytes(self) -> int:
        """The data in a full packet."""
        ...

    @property
    def header_bytes(self) -> int:
        """The rest of that packet's Ethernet frame."""
        ...

    @property
    def client_window_segments(self) -> int:
        """The client's first receive window."""
        ...

    @property
    def setup_round_trips(self) -> int:
        """The round trips that pass before the server reads the client's hello."""
        ...

    @property
    def needs_earlier_connection(self) -> bool: ...

    def first_burst(self, initcwnd: int) -> int:
        """Returns how many full packets an initial window lets leave before an ACK."""
        ...

    def for_bulk_transfer(self) -> "Transport":
        """Returns settings that soon fill a fast link."""
        ...

    def route_metrics(self) -> tuple[RouteMetrics, RouteMetrics]:
        """Returns the metrics of the client's and of the server's route."""
        ...

    def endpoint_settings(self) -> Mapping[str, object]:
        """Returns what the built-in client and server must apply themselves."""
        ...

    def check_applied(self, ends: Sequence[TransportUsage]) -> None:
        """Raises an error unless the built-in ends had these settings."""
        ...

    def tap_options(self, handshake_ns: int | None, handshake_bytes_down: int | None) -> Mapping[str, object]:
        """Returns what the tap must be told of a connection that has ended."""
        ...

    def read_packets(
        self, tapped: PacketAccount, ends: Sequence[TransportUsage], handshake_ns: int | None, link: Link
    ) -> PacketAccount:
        """Completes the tap's account with what the client, and then any built-in server, have reported."""
        ...


@dataclass(frozen=True)
class Trial:
    """One sample to be measured: its link, transport, TLS profile and workload."""

    link: Link
    transport: Transport
    profile: Profile
    workload: Workload
    timeout_ns: int
    seed: int
    """The seed that decides which packets are lost, and each packet's jitter."""
    capture_level: CaptureLevel = CaptureLevel.COUNTS
    slowdowns: tuple[float, float] | None = None
    """The factors on the client's and on the server's computing in the handshake. An untimed connection has
    None, and does not wait for emulated operations either.
    """
    start_gap_ns: int = 0
    """The built-in client starts no other connection for this long after it has started this one."""

    @property
    def payload_bytes(self) -> int:
        return self.workload.payload_bytes

    @property
    def expected_duration_ns(self) -> int:
        """A rough duration of the connection. The endpoints give shorter connections a CPU first.

        It does not depend on the profile, so that no profile is favoured.
        """
        bits = 8 * (_SMALL_HANDSHAKE_BYTES + self.workload.response_bytes)
        slow_start = (self.workload.response_bytes // _USUAL_FIRST_WINDOW_BYTES).bit_length()
        round_trips = 2 + self.workload.requests_in_sequence + slow_start
        return round_trips * self.link.rtt_ns + bits * 10**9 // self.link.bandwidth_bps + 1

    @property
    def needs_earlier_connection(self) -> bool:
        """Whether an untimed connection must first fetch a session ticket or an address validation token."""
        return self.profile.tls.resumes or self.transport.needs_earlier_connection

    def without_link_shaping(self, workload: Workload) -> "Trial":
        """Returns a trial with the same profile and transport on a link with no delay and no loss, for
        warming up or getting a ticket.
        """
        timeout_ns = min(max(self.timeout_ns, _MIN_UNTIMED_NS), MAX_UNTIMED_NS)
        return Trial(
            INSTANT_LINK,
            self.transport,
            self.profile,
            workload,
            timeout_ns,
            self.seed,
            start_gap_ns=self.start_gap_ns,
        )
