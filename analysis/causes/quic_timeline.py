"""This module reads what each QUIC datagram had waited for, which its sender has logged."""

from collections.abc import Iterator, Sequence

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
        return (packet.data_bytes > 0 for packet in arrived)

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
                return trigger, _CAUSES.get(packet.wait)
            walk.record_span_back_to(before.packet.sent_ns if before else 0, pause)
            if not before:
                return None, None
            sent = before
