"""Implements `Transport` for the kernel's TCP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..errors import HostError
from ..traces import PacketAccount, TransportUsage
from ..trial import DEFAULT_MTU, ETHERNET_HEADER_BYTES, Link, RouteMetrics

# This limit gives a TCP window scale of 7, as Linux's default receive buffer limit of 6 MiB does.
DEFAULT_WINDOW_LIMIT_BYTES = 2**23 - 1


@dataclass(frozen=True)
class TcpSettings:
    """The TCP settings of a connection. They are applied as metrics of the lane's routes."""

    name: ClassVar[str] = "tcp"
    packet_name: ClassVar[str] = "segment"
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

    @property
    def setup_round_trips(self) -> int:
        return 1

    @property
    def needs_earlier_connection(self) -> bool:
        return False

    def first_burst(self, initcwnd: int) -> int:
        return initcwnd

    def for_bulk_transfer(self) -> "TcpSettings":
        return TcpSettings(initcwnd=40, congestion_control=self.congestion_control)

    def route_metrics(self) -> tuple[RouteMetrics, RouteMetrics]:
        both = {"mtu": self.mtu, "cc_algo": self.congestion_control, "window": self.window_limit_bytes}
        client = {"initcwnd": self.client_initcwnd, "initrwnd": self.client_window_segments}
        return both | client, both | {"initcwnd": self.initcwnd}

    def endpoint_settings(self) -> Mapping[str, object]:
        return {"name": self.name}

    def check_applied(self, ends: Sequence[TransportUsage]) -> None:
        # A server reports no window.
        controls = {end.congestion_control for end in ends}
        window_bytes = max((end.initial_rwnd_bytes for end in ends), default=0)
        if controls - {self.congestion_control}:
            used = " and ".join(sorted(controls))
            raise HostError(f"asked for {self.congestion_control}, but the kernel used {used}")
        if 0 < window_bytes < self.client_window_segments * self.segment_bytes:
            raise HostError(
                f"this kernel opens the client's first window to {window_bytes // self.mss_bytes} "
                "segments, not "
                f"{self.client_window_segments}: lower client_initrwnd, or use a newer kernel or a "
                "larger tcp_rmem"
            )

    def tap_options(self, handshake_ns: int | None, handshake_bytes_down: int | None) -> Mapping[str, object]:
        settings = {"initcwnd": (self.client_initcwnd, self.initcwnd), "segment_bytes": self.segment_bytes}
        return {"tcp_handshake": handshake_bytes_down and {"bytes_down": handshake_bytes_down, **settings}}

    def read_packets(
        self, tapped: PacketAccount, ends: Sequence[TransportUsage], handshake_ns: int | None, link: Link
    ) -> PacketAccount:
        """Returns the tap's account as it is, because TCP's headers show all that is needed."""
        return tapped


def window_limit_bytes(link: Link, payload_bytes: int) -> int:
    """Returns a receive window limit that holds the whole payload, or twice the bandwidth-delay product, as
    loss recovery needs.

    The limit is no larger than necessary, because a larger window scale would round the initial receive
    window up further.
    """
    rate_bps = max(link.bandwidth_bps, link.uplink_bps or 0)
    needed = min(2 * rate_bps * (link.rtt_ns + 4 * link.jitter_ns) // (8 * 10**9), payload_bytes, 2**30 - 1)
    return max(DEFAULT_WINDOW_LIMIT_BYTES, 2 ** needed.bit_length() - 1)
