"""Implements `Transport` for QUIC, which the built-in client and server run in user space."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

from ..traces import HandshakeCounts, Packet, PacketAccount, SentDatagram, TransportUsage
from ..trial import DEFAULT_MTU, ETHERNET_HEADER_BYTES, Link, RouteMetrics
from .quic_round_trips import handshake_depths, log_from_order_of_packets

DATAGRAM_BYTES = 1200
IP_AND_UDP_HEADER_BYTES = 28
AMPLIFICATION_FACTOR = 3
CONGESTION_CONTROLS = ("cubic", "reno")
MIN_INITCWND = 2
# A short header with a connection ID of 8 bytes, a STREAM frame's header and the AEAD's tag take about this.
_PACKET_OVERHEAD_BYTES = 32
# On a link with a longer RTT than this, an ACK cannot fall by chance within a burst of a server's.
_MIN_RTT_FOR_ORDER_NS = 10**7


@dataclass(frozen=True)
class QuicSettings:
    """The QUIC settings of a connection. Its initial windows count datagrams."""

    name: ClassVar[str] = "quic"
    packet_name: ClassVar[str] = "datagram"
    initcwnd: int = 10
    client_initcwnd: int = 10
    congestion_control: str = "cubic"
    mtu: int = DEFAULT_MTU
    address_validation: str = "none"
    initial_rtt_ns: int = 333 * 10**6

    @property
    def segment_bytes(self) -> int:
        return DATAGRAM_BYTES - _PACKET_OVERHEAD_BYTES

    @property
    def header_bytes(self) -> int:
        return ETHERNET_HEADER_BYTES + IP_AND_UDP_HEADER_BYTES + _PACKET_OVERHEAD_BYTES

    @property
    def client_window_segments(self) -> int:
        """Flow control never holds the server back."""
        return sys.maxsize

    @property
    def setup_round_trips(self) -> int:
        return int(self.address_validation == "retry")

    @property
    def needs_earlier_connection(self) -> bool:
        return self.address_validation == "token"

    def first_burst(self, initcwnd: int) -> int:
        """quinn sends a datagram only if its bytes in flight then stay below the window, not at it."""
        return initcwnd - 1

    def for_bulk_transfer(self) -> "QuicSettings":
        return QuicSettings(initcwnd=40)

    def route_metrics(self) -> tuple[RouteMetrics, RouteMetrics]:
        return {"mtu": self.mtu}, {"mtu": self.mtu}

    def endpoint_settings(self) -> Mapping[str, object]:
        return {"name": self.name, **{key: value for key, value in asdict(self).items() if key != "mtu"}}

    def check_applied(self, ends: Sequence[TransportUsage]) -> None:
        """Does nothing, because the ends apply these settings themselves."""

    def tap_options(self, handshake_ns: int | None, handshake_bytes_down: int | None) -> Mapping[str, object]:
        return {"trace_until_ns": handshake_ns}

    def read_packets(
        self, tapped: PacketAccount, ends: Sequence[TransportUsage], handshake_ns: int | None, link: Link
    ) -> PacketAccount:
        """Joins the tap's times with the ends' logs, which alone tell what an encrypted datagram held."""
        packets = [Packet(*fields) for fields in tapped.packets]
        up, down = ([packet for packet in packets if packet.is_up == is_up] for is_up in (True, False))
        logs, counts = [end.datagrams for end in ends], None
        is_logged = len(ends) > 1 and ends[0].is_built_in
        can_count = is_logged or (link.rtt_ns >= _MIN_RTT_FOR_ORDER_NS and not link.is_random)
        if handshake_ns and up and logs[0] and can_count:
            server_log = logs[1] if len(logs) > 1 else log_from_order_of_packets(up, down, handshake_ns)
            arrived = [[i for i, packet in enumerate(sent) if packet.arrived_ns] for sent in (up, down)]
            if depths := handshake_depths((logs[0], server_log), arrived):
                counts = HandshakeCounts(depths[-1][1] // 2, len(depths) if len(logs) > 1 else None)
        described = [_described(sent, log) for sent, log in zip((up, down), [*logs, ()], strict=False)]
        in_order = sorted([*described[0], *described[1]], key=lambda packet: packet.sent_ns)
        return replace(tapped, packets=list(map(tuple, in_order)), handshake_counts=counts, retransmits=None)


def _described(sent: Sequence[Packet], log: Sequence[SentDatagram]) -> list[Packet]:
    """Adds a sender's log to its packets, and numbers their new data as TCP's sequence numbers would."""
    described, sent_bytes = list(sent), 1
    for index, (packet, entry) in enumerate(zip(sent, log, strict=False)):
        payload_bytes = packet.frame_bytes - ETHERNET_HEADER_BYTES - IP_AND_UDP_HEADER_BYTES
        data_bytes = 0 if entry.content == "control" else payload_bytes
        offset = 0 if entry.content == "retransmission" else sent_bytes
        described[index] = Packet(*packet[:3], offset, data_bytes, packet.frame_bytes, *entry)
        sent_bytes += data_bytes * entry.has_new_data
    return described
