"""This module splits one connection's time into causes of delay, from when each packet left and arrived.

It follows the critical path backwards from the last byte. A packet arrived when it did either because it
queued behind another packet, or because of when it was sent. It was sent when it was either because another
packet had just arrived, or because a timer fired or a program wrote. Each step of that walk is a span of time
with one cause, and the spans cover the connection's whole time exactly once.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from ...testbed.traces import Packet
from ...testbed.trial import Link, TcpSettings

# The kernel answers a packet well within this time, and any of its timers takes longer.
_MAX_IMMEDIATE_REPLY_NS = 300_000
# Linux's retransmission timeout (RTO) is never shorter than this. Only a tail loss probe (TLP) on a short
# path comes sooner, after two round trips.
_MIN_RTO_NS = 200_000_000


class DelayCause(Enum):
    """A `DelayCause` is something that a connection waits for. `docs/explain.md` defines each of them."""

    SETUP = "TCP set-up"
    ROUND_TRIPS = "round trips of the handshake"
    REQUEST = "round trip of the request"
    WINDOW = "waits for the window"
    WIRE = "time on the wire"
    COMPUTING = "computing"
    RECOVERY = "loss recovery"
    TIMEOUTS = "retransmission timeouts"

    @property
    def column(self) -> str:
        return f"{self.name.lower()}_ms"


@dataclass(frozen=True)
class DelaySpan:
    """A `DelaySpan` is a stretch of a connection's time that has a single cause of delay."""

    start_ns: int
    end_ns: int
    cause: DelayCause


@dataclass(frozen=True)
class Transmission:
    """A `Transmission` is one sent packet, with what its sender's earlier packets reveal about it."""

    packet: Packet
    is_retransmission: bool
    previous_data: "Transmission | None" = field(repr=False)
    """`previous_data` is the last packet with data that the same end sent before this packet."""


@dataclass(frozen=True)
class Arrival:
    """An `Arrival` is the moment at which a sent packet reached the other end."""

    at_ns: int
    transmission: Transmission
    previous: "Arrival | None" = field(repr=False)
    previous_advance: "Arrival | None" = field(repr=False)
    """`previous_advance` is the last earlier arrival in the same direction that advanced RCV.NXT."""
    advances_rcv_nxt: bool
    """A packet advances RCV.NXT if it lets the receiving program read further in the stream."""

    @property
    def last_rcv_nxt_advance(self) -> "Arrival | None":
        """Returns this arrival if it advanced RCV.NXT, and otherwise the last earlier one that did."""
        return self if self.advances_rcv_nxt else self.previous_advance


class Timeline:
    """A `Timeline` holds the packets of one connection by direction, and finds the causes of its delays.

    A direction is given as `is_up`, which is true from the client to the server.
    """

    def __init__(self, packets: Sequence[Packet], link: Link, tcp: TcpSettings) -> None:
        self._link, self._tcp = link, tcp
        self.transmissions = {is_up: _find_transmissions(packets, is_up) for is_up in (True, False)}
        self.all_transmissions = self.transmissions[True] + self.transmissions[False]
        self._arrivals = {is_up: _find_arrivals(sent) for is_up, sent in self.transmissions.items()}

    def _last_arrival(self, is_up: bool, by_ns: int) -> Arrival | None:
        arrivals = self._arrivals[is_up]
        index = bisect_right(arrivals, by_ns, key=lambda arrival: arrival.at_ns)
        return arrivals[index - 1] if index else None

    def last_new_data_packet(self, is_up: bool, by_ns: int) -> Arrival | None:
        """Returns the last arrival in one direction, up to a time, that let the receiver read further."""
        return (last := self._last_arrival(is_up, by_ns)) and last.last_rcv_nxt_advance

    def spans(self, end_ns: int, *, connect_ns: int, handshake_ns: int) -> list[DelaySpan]:
        """Splits the time from `connect()` to `end_ns` into spans, each with its cause of delay.

        `end_ns` is a moment at which the client had read what it was waiting for, such as the end of the
        handshake.
        """
        walk = _CriticalPathWalk(end_ns)
        arrival, ack_cause = self.last_new_data_packet(False, end_ns), None
        while arrival:
            walk.record_span_back_to(arrival.at_ns, DelayCause.COMPUTING)
            sent = self._walk_back_across_link(walk, arrival)
            default = DelayCause.ROUND_TRIPS if arrival.at_ns <= handshake_ns else DelayCause.REQUEST
            arrival, cause = self._walk_back_to_trigger(walk, sent)
            # The propagation delay of an ACK, or of data that an ACK released, belongs to the wait that the
            # ACK ended. Any other packet carries a flight that the protocol needs anyway.
            walk.assign_cause_to_link_crossing(ack_cause or cause or default)
            ack_cause = cause if arrival and not arrival.advances_rcv_nxt else None
        walk.record_span_back_to(0, DelayCause.COMPUTING)
        spans: list[DelaySpan] = []
        for start_ns, stop_ns, cause in reversed(walk.steps):
            is_setup = stop_ns <= connect_ns and cause is not DelayCause.TIMEOUTS
            span = DelaySpan(
                start_ns, stop_ns, DelayCause.SETUP if is_setup else cause or DelayCause.COMPUTING
            )
            is_wait = span.cause in (DelayCause.WINDOW, DelayCause.RECOVERY)
            spans += self._split_off_serialisation(span) if is_wait else [span]
        return spans

    def _split_off_serialisation(self, span: DelaySpan) -> Iterator[DelaySpan]:
        """Splits a wait, and books as serialisation delay the stretches in which the link carried new data.

        A wait costs nothing while the link is busy with new data, because that data needed the time anyway.
        """
        now_ns, busy = span.start_ns, self._busy_intervals
        for start_ns, end_ns in busy[bisect_right(busy, now_ns, key=lambda interval: interval[1]) :]:
            if start_ns >= span.end_ns:
                break
            for until_ns, cause in ((start_ns, span.cause), (min(end_ns, span.end_ns), DelayCause.WIRE)):
                if until_ns > now_ns:
                    yield DelaySpan(now_ns, until_ns, cause)
                    now_ns = until_ns
        if now_ns < span.end_ns:
            yield DelaySpan(now_ns, span.end_ns, span.cause)

    @cached_property
    def _busy_intervals(self) -> list[tuple[int, int]]:
        """Returns the merged and sorted intervals in which either direction was serialising new data."""
        busy: list[tuple[int, int]] = []
        for start_ns, end_ns in sorted(
            (arrival.at_ns - self._serialisation_ns(arrival.transmission.packet), arrival.at_ns)
            for arrivals in self._arrivals.values()
            for arrival in arrivals
            if arrival.transmission.packet.data_bytes and not arrival.transmission.is_retransmission
        ):
            if busy and start_ns <= busy[-1][1]:
                busy[-1] = busy[-1][0], max(end_ns, busy[-1][1])
            else:
                busy.append((start_ns, end_ns))
        return busy

    def _serialisation_ns(self, packet: Packet) -> int:
        return 8 * packet.frame_bytes * 10**9 // self._link.rate_bps(is_up=packet.is_up)

    def _walk_back_across_link(self, walk: "_CriticalPathWalk", arrival: Arrival) -> Transmission:
        """Walks back from an arrival, through the link's queue, to the packet that found the queue empty."""
        while True:
            packet, previous = arrival.transmission.packet, arrival.previous
            is_queued = previous and packet.sent_ns + self._link.rtt_ns // 2 <= previous.at_ns
            before_ns = previous.at_ns if previous and is_queued else packet.sent_ns
            walk.record_span_back_to(
                max(before_ns, arrival.at_ns - self._serialisation_ns(packet)), DelayCause.WIRE
            )
            walk.record_span_back_to(before_ns, None)
            if not (previous and is_queued):
                return arrival.transmission
            arrival = previous

    def _walk_back_to_trigger(
        self, walk: "_CriticalPathWalk", sent: Transmission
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
                    return advance, None
                if not _is_delayed_reply(last, packet):
                    return last, DelayCause.RECOVERY if sent.is_retransmission else DelayCause.WINDOW
            if not before:
                return None, None
            if last and last.at_ns > since_ns and sent.is_retransmission:
                walk.record_span_back_to(last.at_ns, self._cause_of_timer(packet.sent_ns - last.at_ns))
                return last, DelayCause.RECOVERY
            walk.record_span_back_to(since_ns, self._cause_of_pause(sent, before.packet))
            sent = before

    def _cause_of_pause(self, sent: Transmission, before: Packet) -> DelayCause:
        """Returns what a sender waited for between two packets, when no arrival released the second."""
        pause_ns = sent.packet.sent_ns - before.sent_ns
        if pause_ns <= _MAX_IMMEDIATE_REPLY_NS:
            return DelayCause.COMPUTING
        if sent.is_retransmission:
            return self._cause_of_timer(pause_ns)
        if before.data_bytes < self._tcp.segment_bytes:
            # A segment that is not full shows that the program had written nothing more yet.
            return DelayCause.COMPUTING
        # New data after more than two round trips is a tail loss probe (TLP). A shorter pause is pacing.
        return DelayCause.TIMEOUTS if pause_ns > 2 * self._link.rtt_ns else DelayCause.WINDOW

    def _cause_of_timer(self, pause_ns: int) -> DelayCause:
        """Returns whether a timer that led to a retransmission was a timeout or part of loss recovery.

        A timer shorter than both the RTT and the minimum RTO is RACK's wait for reordered packets (RFC 8985).
        """
        return DelayCause.TIMEOUTS if pause_ns >= min(_MIN_RTO_NS, self._link.rtt_ns) else DelayCause.RECOVERY


class _CriticalPathWalk:
    """A `_CriticalPathWalk` records the spans of a connection's time, from its end back to its start."""

    def __init__(self, now_ns: int) -> None:
        self._now_ns, self._attributed_step_count = now_ns, 0
        self.steps: list[tuple[int, int, DelayCause | None]] = []

    def record_span_back_to(self, at_ns: int, cause: DelayCause | None) -> None:
        """Records the span back to `at_ns`. A crossing of the link has the cause None until that is known."""
        if (at_ns := max(0, at_ns)) < self._now_ns:
            self.steps.append((at_ns, self._now_ns, cause))
            self._now_ns = at_ns

    def assign_cause_to_link_crossing(self, cause: DelayCause) -> None:
        """Gives a cause to the recorded spans that have none yet, which are those that crossed the link."""
        pending = slice(self._attributed_step_count, None)
        self.steps[pending] = [(start, end, known or cause) for start, end, known in self.steps[pending]]
        self._attributed_step_count = len(self.steps)


def _is_delayed_reply(arrival: Arrival | None, answer: Packet) -> bool:
    """Returns whether a packet left too long after an arrival to be the kernel's immediate reply to it."""
    return arrival is None or answer.sent_ns - arrival.at_ns > _MAX_IMMEDIATE_REPLY_NS


def _find_transmissions(packets: Sequence[Packet], is_up: bool) -> list[Transmission]:
    """Returns the packets of one direction in the order sent, and marks the retransmissions among them."""
    transmissions: list[Transmission] = []
    snd_nxt, last = 0, None
    for packet in (packet for packet in packets if packet.is_up == is_up):
        sent = Transmission(packet, bool(packet.data_bytes) and packet.offset < snd_nxt, last)
        transmissions.append(sent)
        if packet.data_bytes:
            snd_nxt, last = max(snd_nxt, packet.offset + packet.data_bytes), sent
    return transmissions


def _find_arrivals(transmissions: Sequence[Transmission]) -> list[Arrival]:
    """Returns the arrivals of one direction's packets in order, and marks those that advanced RCV.NXT."""
    arrivals: list[Arrival] = []
    rcv_nxt, out_of_order, previous = 0, list[tuple[int, int]](), None
    # A damaged trace may say that a packet arrived before it was sent. Such a packet is treated as lost.
    arrived = [(t.packet.arrived_ns, t) for t in transmissions if t.packet.arrived_ns is not None]
    for at_ns, sent in sorted((p for p in arrived if p[0] > p[1].packet.sent_ns), key=lambda p: p[0]):
        before, packet = rcv_nxt, sent.packet
        out_of_order = sorted([*out_of_order, (packet.offset, packet.offset + packet.data_bytes)])
        while out_of_order and out_of_order[0][0] <= rcv_nxt:
            rcv_nxt = max(rcv_nxt, out_of_order.pop(0)[1])
        previous = Arrival(
            at_ns, sent, previous, previous and previous.last_rcv_nxt_advance, rcv_nxt > before
        )
        arrivals.append(previous)
    return arrivals
