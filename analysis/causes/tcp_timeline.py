"""This module infers from the times of TCP's packets what each of them had waited for."""

from collections.abc import Iterator, Sequence

from ...testbed.traces import Packet
from .timeline import Arrival, CriticalPathWalk, DelayCause, Timeline, Transmission

# The kernel answers a packet well within this time, and any of its timers takes longer.
_MAX_IMMEDIATE_REPLY_NS = 300_000
# Linux's retransmission timeout (RTO) is never shorter than this. Only a tail loss probe (TLP) on a short
# path comes sooner, after two round trips.
_MIN_RTO_NS = 200_000_000


class TcpTimeline(Timeline):
    """A `TcpTimeline` is the timeline of a connection over TCP."""

    def flight_name(self, first: Packet, handshake_bytes_down: int) -> str | None:
        if first.offset == 0:
            return "SYN" if first.is_up else "SYN-ACK"
        if first.is_up:
            return None
        return "handshake" if first.offset <= handshake_bytes_down else "response"

    def why_held_back(self, first: Packet) -> str:
        return "window full"

    def handshake_header_bytes(self, is_up: bool, segments: int, tls_bytes: int) -> int:
        return segments * self.transport.header_bytes

    def _advances_rcv_nxt(self, arrived: Sequence[Packet]) -> Iterator[bool]:
        rcv_nxt, out_of_order = 0, list[tuple[int, int]]()
        for packet in arrived:
            before = rcv_nxt
            out_of_order = sorted([*out_of_order, (packet.offset, packet.offset + packet.data_bytes)])
            while out_of_order and out_of_order[0][0] <= rcv_nxt:
                rcv_nxt = max(rcv_nxt, out_of_order.pop(0)[1])
            yield rcv_nxt > before

    def _walk_back_to_trigger(
        self, walk: CriticalPathWalk, sent: Transmission
    ) -> tuple[Arrival | None, DelayCause | None]:
        """Walks back from a sent packet to the arrival that made its sender send it.

        Returns that arrival, and the kind of wait that the arrival ended, which is None if the sender was not
        waiting.
        """
        while True:
            packet, before = sent.packet, sent.previous_data
            last = self._last_arrival(not packet.is_up, packet.sent_ns)
            since_ns = before.packet.sent_ns if before else -1
            if not packet.data_bytes:
                cause = DelayCause.WINDOW if _is_delayed_reply(last, packet) else DelayCause.COMPUTING
                walk.record_span_back_to(last.at_ns if last else 0, cause)
                return last, None if last and last.transmission.packet.data_bytes else DelayCause.WINDOW
            if last and last.at_ns > since_ns:
                # New data that follows new data from the peer is the protocol's reply, not a wait.
                advance = last.last_rcv_nxt_advance
                if not sent.is_retransmission and advance and advance.at_ns > since_ns:
                    is_released = self._is_reply_released_by_ack(sent, advance, last)
                    return (last, DelayCause.WINDOW) if is_released else (advance, None)
                if not _is_delayed_reply(last, packet):
                    return last, DelayCause.RECOVERY if sent.is_retransmission else DelayCause.WINDOW
            if not before:
                return None, None
            if last and last.at_ns > since_ns and sent.is_retransmission:
                walk.record_span_back_to(last.at_ns, self._cause_of_timer(packet.sent_ns - last.at_ns))
                return last, DelayCause.RECOVERY
            walk.record_span_back_to(since_ns, self._cause_of_pause(sent, before.packet))
            sent = before

    def _is_reply_released_by_ack(self, reply: Transmission, request: Arrival, last: Arrival) -> bool:
        """Returns whether a request found the window full, as it does behind large session tickets.

        The reply then leaves at once upon a later ACK. That is taken for chance if the reply was quick and
        the program had written nothing more before it.
        """
        packet, before = reply.packet, reply.previous_data
        if not before or _is_delayed_reply(last, packet) or not _is_delayed_reply(request, packet):
            return False
        is_slow = packet.sent_ns - request.at_ns > self.link.rtt_ns // 2
        return is_slow or before.packet.data_bytes >= self.transport.segment_bytes

    def _cause_of_pause(self, sent: Transmission, before: Packet) -> DelayCause:
        """Returns what a sender waited for between two packets, when no arrival released the second."""
        pause_ns = sent.packet.sent_ns - before.sent_ns
        if pause_ns <= _MAX_IMMEDIATE_REPLY_NS:
            return DelayCause.COMPUTING
        if sent.is_retransmission:
            return self._cause_of_timer(pause_ns)
        if before.data_bytes < self.transport.segment_bytes:
            # A segment that is not full shows that the program had written nothing more yet.
            return DelayCause.COMPUTING
        # New data after more than two round trips is a tail loss probe (TLP). A shorter pause is pacing.
        return DelayCause.TIMEOUTS if pause_ns > 2 * self.link.rtt_ns else DelayCause.WINDOW

    def _cause_of_timer(self, pause_ns: int) -> DelayCause:
        """Returns whether a timer that led to a retransmission was a timeout or part of loss recovery.

        A timer shorter than both the RTT and the minimum RTO is RACK's wait for reordered packets (RFC 8985).
        """
        return DelayCause.TIMEOUTS if pause_ns >= min(_MIN_RTO_NS, self.link.rtt_ns) else DelayCause.RECOVERY


def _is_delayed_reply(arrival: Arrival | None, answer: Packet) -> bool:
    """Returns whether a packet left too long after an arrival to be the kernel's immediate reply to it."""
    return arrival is None or answer.sent_ns - arrival.at_ns > _MAX_IMMEDIATE_REPLY_NS
