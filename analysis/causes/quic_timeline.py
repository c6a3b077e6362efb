"""This module reads what each QUIC datagram had waited for, which its sender has logged."""

from collections.abc import Iterator, Sequence
from math import inf

from ...testbed.traces import Packet
from .timeline import Arrival, CriticalPathWalk, DelayCause, Timeline, Transmission

_CAUSES: dict[str | None, DelayCause] = {
    "amplification": DelayCause.AMPLIFICATION,
    "window": DelayCause.WINDOW,
    "pacing": DelayCause.PACING,
    "recovery": DelayCause.RECOVERY,
    "timeout": DelayCause.TIMEOUTS,
}
_HOLD_UPS: dict[str | None, str] = {
    "amplification": "amplification limit",
    "window": "window full",
    "pacing": "paced",
}
_LIMITS_THAT_AN_ACK_LIFTS = ("amplification", "window")
_SERVER_FLIGHTS: dict[str | None, str] = {"retry": "Retry", "handshake": "handshake"}


class QuicTimeline(Timeline):
    """A `QuicTimeline` is the timeline of a connection between the built-in ends over QUIC."""

    def flight_name(self, first: Packet, handshake_bytes_down: int) -> str | None:
        return None if first.is_up else _SERVER_FLIGHTS.get(first.content, "response")

    def why_held_back(self, first: Packet) -> str:
        return _HOLD_UPS.get(first.wait or first.timer, "")

    def handshake_header_bytes(self, is_up: bool, segments: int, tls_bytes: int) -> int:
        packets = (sent.packet for sent in self.transmissions[is_up])
        return max(
            0, sum(packet.frame_bytes for packet in packets if packet.content == "handshake") - tls_bytes
        )

    def _advances_rcv_nxt(self, arrived: Sequence[Packet]) -> Iterator[bool]:
        """A retransmission brings nothing new unless data was lost before it. An end that computes for long
        acknowledges nothing, and so draws such retransmissions.
        """
        sent = (each.packet for each in self.transmissions[arrived[0].is_up]) if arrived else ()
        first_loss_ns = min((p.sent_ns for p in sent if p.data_bytes and p.arrived_ns is None), default=inf)
        return (
            p.data_bytes > 0 and (p.content != "retransmission" or p.sent_ns > first_loss_ns) for p in arrived
        )

    def _walk_back_to_trigger(
        self, walk: CriticalPathWalk, sent: Transmission
    ) -> tuple[Arrival | None, DelayCause | None]:
        while True:
            packet, before = sent.packet, sent.previous_data
            arrivals, pause = (
                self._arrivals[not packet.is_up],
                _CAUSES.get(packet.timer, DelayCause.COMPUTING),
            )
            index = -1 if packet.trigger is None else packet.trigger
            trigger = arrivals[index] if 0 <= index < len(arrivals) else None
            if trigger and trigger.at_ns <= packet.sent_ns:
                walk.record_span_back_to(trigger.at_ns, pause)
                return trigger, _CAUSES.get(_longest_wait(sent, trigger))
            walk.record_span_back_to(before.packet.sent_ns if before else 0, pause)
            if not before:
                return None, None
            sent = before


def _longest_wait(sent: Transmission, trigger: Arrival) -> str | None:
    """Returns what a sender waited for longest, of the waits that ended while the trigger crossed the link.

    A flight that has waited a round trip for the amplification limit goes on with the first of several ACKs,
    and may then wait some microseconds for the window. The round trip belongs to the first wait.
    """
    if sent.packet.wait not in _LIMITS_THAT_AN_ACK_LIFTS:
        return sent.packet.wait
    longest_ns, wait = 0, sent.packet.wait
    while (before := sent.previous_data) and sent.packet.sent_ns > trigger.transmission.packet.sent_ns:
        pause_ns = sent.packet.sent_ns - before.packet.sent_ns
        if sent.packet.wait in _LIMITS_THAT_AN_ACK_LIFTS and pause_ns > longest_ns:
            longest_ns, wait = pause_ns, sent.packet.wait
        sent = before
    return wait
