"""Tests the causes of delay on made-up packets, on a link of 100 ms and 1 Mbit/s, against arithmetic."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqttlb.analysis.causes.quic_timeline import QuicTimeline
from pqttlb.analysis.causes.tcp_timeline import TcpTimeline
from pqttlb.analysis.causes.timeline import DelayCause
from pqttlb.testbed.traces import Packet
from pqttlb.testbed.transports.quic import QuicSettings
from pqttlb.testbed.transports.tcp import TcpSettings
from pqttlb.testbed.trial import Link

MS = 10**6
FULL_SEGMENT = 1448
LINK = Link(100 * MS, 10**6, 0)


def packet(is_up, sent_ms, offset=0, size=0, *, wire_ms=0, queued_ms=0, lost=False):
    arrived_ns = None if lost else round((sent_ms + 50 + queued_ms + wire_ms) * MS)
    return Packet(is_up, round(sent_ms * MS), arrived_ns, offset, size, 125 * wire_ms)


SYNS = [packet(True, 0, 0, 1), packet(False, 50, 0, 1)]
HELLO = packet(True, 101, 1, 200)


def delays_ms(packets, end_ms, handshake_ms=None, connect_ms=100):
    timeline, delays = TcpTimeline(packets, LINK, TcpSettings()), Counter()
    marks = {"connect_ns": connect_ms * MS, "handshake_ns": (handshake_ms or end_ms) * MS}
    for span in timeline.spans(end_ms * MS, **marks):
        delays[span.cause.name.lower()] += (span.end_ns - span.start_ns) / MS
    return delays


@pytest.mark.parametrize(
    ("flight", "end_ms", "expected"),
    [
        ([packet(False, 153, 1, 900)], 206, {}),
        # Two segments queue for the wire.
        (
            [
                packet(False, 153, 1, FULL_SEGMENT, wire_ms=12),
                packet(False, 153, 1 + FULL_SEGMENT, 99, wire_ms=1, queued_ms=12),
            ],
            219,
            {"wire": 13},
        ),
        # The second segment waits for the first segment's ACK, which is a delayed ACK.
        (
            [
                packet(False, 153, 1, FULL_SEGMENT),
                packet(True, 243),
                packet(False, 293, 1 + FULL_SEGMENT, 99),
            ],
            346,
            {"window": 140},
        ),
        # The second segment is serialised during the wait for the first ACK, which shortens that wait by 12
        # ms.
        (
            [
                packet(False, 153, 1, FULL_SEGMENT, wire_ms=12),
                packet(False, 153, 1 + FULL_SEGMENT, FULL_SEGMENT, wire_ms=12, queued_ms=12),
                packet(True, 215),
                packet(False, 265, 1 + 2 * FULL_SEGMENT, 99, wire_ms=1),
            ],
            319,
            {"wire": 25, "window": 88},
        ),
        # The server's only segment is lost, and is retransmitted after a timeout.
        ([packet(False, 153, 1, 900, lost=True), packet(False, 453, 1, 900)], 506, {"timeouts": 300}),
        # The ACK of the second segment shows that the first was lost, and triggers a fast retransmit.
        (
            [
                packet(False, 153, 1, FULL_SEGMENT, lost=True),
                packet(False, 153, 1 + FULL_SEGMENT, 99),
                packet(True, 203),
                packet(False, 253, 1, FULL_SEGMENT),
            ],
            306,
            {"recovery": 100},
        ),
    ],
)
def test_a_handshake_has_two_round_trips_and_its_computing_and_what_else_befell_it(flight, end_ms, expected):
    common = {"setup": 100, "round_trips": 100, "computing": 1 + 2 + 3}
    assert delays_ms([*SYNS, HELLO, *flight], end_ms) == common | expected


def test_a_lost_syn_is_a_timeout_and_not_set_up():
    syns = [packet(True, 0, 0, 1, lost=True), packet(True, 1000, 0, 1), packet(False, 1050, 0, 1)]
    rest = [packet(True, 1100, 1, 200), packet(False, 1150, 1, 900)]
    assert delays_ms([*syns, *rest], 1200, connect_ms=1100) == {
        "timeouts": 1000,
        "setup": 100,
        "round_trips": 100,
    }


def test_a_server_that_thinks_is_computing_though_an_ack_came_meanwhile():
    handshake = [*SYNS, HELLO, packet(False, 151, 1, 900), packet(True, 201, 201, 100)]
    answer = [packet(False, 251, 901, 200), packet(True, 301), packet(False, 451, 1101, 500)]
    expected = {"setup": 100, "round_trips": 100, "request": 100, "computing": 201}
    assert delays_ms([*handshake, *answer], 501, handshake_ms=201) == expected


@pytest.mark.parametrize("last_ticket_bytes", [FULL_SEGMENT, 99])
def test_a_response_behind_session_tickets_that_fill_the_window_waits_for_the_window(last_ticket_bytes):
    handshake = [*SYNS, HELLO, packet(False, 151, 1, 900), packet(True, 201, 201, 64)]
    request, tickets = packet(True, 202, 265, 65), packet(False, 251, 901, last_ticket_bytes)
    answer = [packet(True, 301), packet(False, 351, 901 + last_ticket_bytes, 500)]
    expected = {"setup": 100, "round_trips": 100, "request": 100, "window": 100, "computing": 1}
    assert delays_ms([*handshake, request, tickets, *answer], 401, handshake_ms=201) == expected


def test_a_round_trip_for_the_amplification_limit_is_not_the_windows_for_a_last_short_wait():
    packets = [
        packet(True, 0, 1, 1200),
        packet(False, 50, 1, 1200)._replace(trigger=0),
        packet(True, 100)._replace(trigger=0),
        packet(True, 101)._replace(trigger=0),
        packet(False, 150, 1201, 1200)._replace(trigger=1, wait="amplification"),
        packet(False, 151, 2401, 1200)._replace(trigger=2, wait="window"),
    ]
    spans = QuicTimeline(packets, LINK, QuicSettings()).spans(201 * MS, connect_ns=0, handshake_ns=201 * MS)
    assert sum(s.end_ns - s.start_ns for s in spans if s.cause is DelayCause.AMPLIFICATION) == 100 * MS


TIMES = st.integers(-5, 400).map(lambda ms: ms * MS)
SIZES = st.sampled_from([0, 1, 500, FULL_SEGMENT])


@given(st.lists(st.builds(Packet, st.booleans(), TIMES, st.none() | TIMES, SIZES, SIZES, SIZES), max_size=30))
def test_whatever_the_packets_the_spans_cover_the_time_once(packets):
    timeline = TcpTimeline(sorted(packets, key=lambda sent: sent.sent_ns), LINK, TcpSettings())
    spans = timeline.spans(400 * MS, connect_ns=100 * MS, handshake_ns=200 * MS)
    assert (spans[0].start_ns, spans[-1].end_ns) == (0, 400 * MS)
    assert all(first.start_ns < first.end_ns == second.start_ns for first, second in pairwise(spans))
    assert {span.cause for span in spans} <= set(DelayCause)
