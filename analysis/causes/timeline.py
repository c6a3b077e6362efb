"""This module splits one connection's time into causes of delay, from when each packet left and arrived.

It follows the critical path backwards from the last byte. A packet arrived when it did either because it
queued behind another packet, or because of when it was sent. It was sent when it was either because another
packet had just arrived, or because a timer fired or a program wrote. Each step of that walk is a span of time
with one cause, and the spans cover the connection's whole time exactly once.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from ...testbed.traces import Packet
from ...testbed.trial import Link, Transport


class DelayCause(Enum):
    """A `DelayCause` is something that a connection waits for. `docs/explain.md` defines each of them."""

    SETUP = "TCP set-up"
    ROUND_TRIPS = "round trips of the handshake"
    REQUEST = "round trip of the request"
    AMPLIFICATION = "waits for the amplification limit"
    WINDOW = "waits for the window"
    PACING = "waits for pacing"
    WIRE = "time on the wire"
    COMPUTING = "computing"
    RECOVERY = "loss recovery"
    TIMEOUTS = "retransmission timeouts"

    @property
    def column(self) -> str:
        return f"{self.name.lower()}_ms"


# These hold back a sender that has data and has lost nothing.
SENDING_LIMITS = (DelayCause.AMPLIFICATION, DelayCause.WINDOW, DelayCause.PACING)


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


class Timeline(ABC):
    """A `Timeline` holds the packets of one connection by direction, and finds the causes of its delays.

    A direction is given as `is_up`, which is true from the client to the server.
    """

    def __init__(self, packets: Sequence[Packet], link: Link, transport: Transport) -> None:
        self.link, self.transport = link, transport
        self.transmissions = {is_up: _find_transmissions(packets, is_up) for is_up in (True, False)}
        self.all_transmissions = self.transmissions[True] + self.transmissions[False]
        self._arrivals = {is_up: self._find_arrivals(sent) for is_up, sent in self.transmissions.items()}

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
        handshake. The handshake of a user's client ends as its Finished leaves, which may have waited too.
        """
        walk = CriticalPathWalk(end_ns)
        arrival, ack_cause = self.last_new_data_packet(False, end_ns), None
        sent_at_end = (
            t for t in self.transmissions[True] if t.packet.data_bytes and t.packet.sent_ns == end_ns
        )
        if finished := next(sent_at_end, None):
            arrival, ack_cause = self._walk_back_to_trigger(walk, finished)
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
            is_wait = span.cause in (*SENDING_LIMITS, DelayCause.RECOVERY)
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
            (arrival.at_ns - self._serialisation_ns(arrival), arrival.at_ns)
            for arrivals in self._arrivals.values()
            for arrival in arrivals
            if arrival.transmission.packet.data_bytes and not arrival.transmission.is_retransmission
        ):
            if busy and start_ns <= busy[-1][1]:
                busy[-1] = busy[-1][0], max(end_ns, busy[-1][1])
            else:
                busy.append((start_ns, end_ns))
        return busy

    def _serialisation_ns(self, arrival: Arrival) -> int:
        """On a trace, that is all the time for which a packet was first in the queue, gaps included."""
        packet, previous = arrival.transmission.packet, arrival.previous
        if self.link.trace(is_up=packet.is_up):
            return max(
                0,
                arrival.at_ns
                - max(packet.sent_ns + self.link.rtt_ns // 2, previous.at_ns if previous else 0),
            )
        return 8 * packet.frame_bytes * 10**9 // self.link.rate_bps(is_up=packet.is_up)

    def _walk_back_across_link(self, walk: "CriticalPathWalk", arrival: Arrival) -> Transmission:
        """Walks back from an arrival, through the link's queue, to the packet that found the queue empty."""
        while True:
            packet, previous = arrival.transmission.packet, arrival.previous
            is_queued = previous and packet.sent_ns + self.link.rtt_ns // 2 <= previous.at_ns
            before_ns = previous.at_ns if previous and is_queued else packet.sent_ns
            walk.record_span_back_to(
                max(before_ns, arrival.at_ns - self._serialisation_ns(arrival)), DelayCause.WIRE
            )
            walk.record_span_back_to(before_ns, None)
            if not (previous and is_queued):
                return arrival.transmission
            arrival = previous

    @abstractmethod
    def _walk_back_to_trigger(
        self, walk: "CriticalPathWalk", sent: Transmission
    ) -> tuple[Arrival | None, DelayCause | None]:
        """Walks back from a sent packet to the arrival that made its sender send it.

        Returns that arrival, and the kind of wait that the arrival ended, which is None if the sender was not
        waiting.
        """

    @abstractmethod
    def _advances_rcv_nxt(self, arrived: Sequence[Packet]) -> Iterator[bool]:
        """Yields whether each of one direction's packets, in the order of arrival, let its receiver read
        further.
        """

    @abstractmethod
    def flight_name(self, first: Packet, handshake_bytes_down: int) -> str | None:
        """Names the flight that begins with this packet. It is None for one of the client's TLS flights."""

    @abstractmethod
    def why_held_back(self, first: Packet) -> str:
        """Says what stopped the burst before the one that begins with this packet, within one flight."""

    @abstractmethod
    def handshake_header_bytes(self, is_up: bool, segments: int, tls_bytes: int) -> int:
        """Returns what one direction's packets with handshake data held beside that data."""

    def _find_arrivals(self, transmissions: Sequence[Transmission]) -> list[Arrival]:
        """Returns the arrivals of one direction's packets in order."""
        # A damaged trace may say that a packet arrived before it was sent. Such a packet is treated as lost.
        timed = ((t.packet.arrived_ns, t) for t in transmissions if t.packet.arrived_ns is not None)
        arrived = sorted(
            (pair for pair in timed if pair[0] > pair[1].packet.sent_ns), key=lambda pair: pair[0]
        )
        arrivals: list[Arrival] = []
        previous = None
        for (at_ns, sent), advances in zip(
            arrived, self._advances_rcv_nxt([t.packet for _, t in arrived]), strict=True
        ):
            previous = Arrival(at_ns, sent, previous, previous and previous.last_rcv_nxt_advance, advances)
            arrivals.append(previous)
        return arrivals


class CriticalPathWalk:
    """A `CriticalPathWalk` records the spans of a connection's time, from its end back to its start."""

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
