"""This module compares the counts of two cells: failures, bytes, segments, round trips and retransmissions.

Unlike times, these counts do not depend on the host's speed, so most of them can be compared exactly.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, sqrt

from ...experiments.statistics.estimates import Estimate, increase, samples_needed_for_verdict
from ...experiments.statistics.order_statistics import MIN_SAMPLES_FOR_MEDIAN
from ...experiments.values import axes
from ...testbed.transports.tcp import TcpSettings
from ..summaries.summary_row import SummaryRow, exact_estimate
from .verdicts import Judgement, Verdict

# The DER encoding of an ECDSA signature varies in length by two bytes, and rarely by a few more.
_SIGNATURE_TOLERANCE_BYTES = 8
# Each run has new keys and signatures, so the size of a compressed chain varies by some tens of bytes.
_COMPRESSION_TOLERANCE_BYTES = 128
# On a link that makes connections fail by chance, the share of failures may rise by one percentage point.
_FAILURE_RATE_TOLERANCE = 0.01
_FLIGHT_NAME_AND_WINDOW_BY_DIRECTION = {
    "down": ("the server's flight", axes.INITCWND),
    "up": ("the client's flights", axes.CLIENT_INITCWND),
}


def judge_counts(old: SummaryRow, new: SummaryRow, z_score: float) -> Iterator[Judgement]:
    """Yields a judgement for each count that can be compared between a baseline and a candidate.

    A rise in the failure rate is a regression once it exceeds `z_score` standard errors. Where one change
    shows in bytes, segments and round trips together, only the judgement of the bytes gets a message.
    """
    yield _judge_failures(old, new, z_score)
    sizes = {direction: _judge_handshake_bytes(old, new, direction) for direction in ("down", "up")}
    if any(row.failures == row.n for row in (old, new)) and isnan(sizes["down"].judged.value):
        for size in sizes.values():
            yield replace(
                size,
                verdict=Verdict.INCONCLUSIVE,
                message="every connection failed on at least one side: see the warning",
            )
        return
    yield from _judge_choices(old, new)
    # QUIC hides the sizes where both ends are a user's programs, and neither gives its TLS secrets.
    if isnan(sizes["down"].judged.value):
        hello = _judge_count(old, new, "client_hello_bytes", _hello_spread_bytes(old, new))
        yield _add_message_if_changed(hello, f"the client's hello {_describe_change(hello)} bytes")
        return
    # A shallow queue drops packets even on a link with no loss. The onset of retransmissions is a real
    # change, but their number is chance, so retransmissions are compared only if one side has none.
    if new[axes.LOSS] == new[axes.JITTER] == 0 and any(row.value("retransmits") <= 0 for row in (old, new)):
        yield _judge_retransmits(old, new)
    # Segments and round trips are the same in every sample only if no packet is lost or sent again.
    has_losses = any(row.value(name) > 0 for row in (old, new) for name in ("retransmits", "queue_drops"))
    # An axis is null in a row that mixes several of its values.
    is_lossy = new[axes.LOSS] != 0 or None in (new[axes.MTU], new[axes.INITCWND], new[axes.CLIENT_INITCWND])
    segments, trips = ({}, None) if is_lossy or has_losses else _judge_packet_counts(old, new, sizes)

    unreported_trips = trips
    for direction, (flight, window_axis) in _FLIGHT_NAME_AND_WINDOW_BY_DIRECTION.items():
        size, count = sizes[direction], segments.get(direction)
        message = f"{flight} {_describe_change(size)} bytes"
        if count and unreported_trips and count.verdict is size.verdict is unreported_trips.verdict:
            crossing = size.verdict is not Verdict.PASS and _describe_outgrown_window(count, new[window_axis])
            if crossing:
                message += f", {crossing}: {_describe_round_trips(unreported_trips, old, new)}"
                unreported_trips = None
        yield _add_message_if_changed(size, message)
        if count:
            message = f"{flight} {_describe_change(count)} segments"
            yield count if count.verdict is size.verdict else _add_message_if_changed(count, message)
    if trips:
        yield (
            _add_message_if_changed(trips, _describe_round_trips(trips, old, new))
            if unreported_trips
            else trips
        )


def _judge_count(old: SummaryRow, new: SummaryRow, metric: str, tolerance: int) -> Judgement:
    """Compares the medians of one count. The judgement has no message yet."""
    before, after = old.value(metric), new.value(metric)
    if isnan(change := after - before):
        verdict = Verdict.INCONCLUSIVE
    elif abs(change) <= tolerance:
        verdict = Verdict.PASS
    else:
        verdict = Verdict.REGRESSION if change > 0 else Verdict.IMPROVEMENT
    return Judgement(metric, verdict, "", before, after, exact_estimate(change), tolerance)


def _judge_choices(old: SummaryRow, new: SummaryRow) -> Iterator[Judgement]:
    """Judges what users' programs choose for themselves, where it is known on both sides."""
    counts = [
        _judge_count(old, new, name, 0) for name in ("hello_retries", "certificates_sent", "connections")
    ]
    guess = "no longer has" if counts[0].verdict is Verdict.REGRESSION else "now has"
    messages = (
        f"the client's first hello {guess} a key share that the server takes; without one, a "
        "HelloRetryRequest costs a round trip",
        f"the number of certificates that the server sends {_describe_change(counts[1])}",
        f"the number of connections {_describe_change(counts[2])}",
    )
    # How many HTTP/1.1 connections a page opens depends on its timing.
    judged = counts if new[axes.PAGE] == axes.PAGE.default_text else []
    for count, message in zip(judged, messages, strict=False):
        if count.verdict in (Verdict.REGRESSION, Verdict.IMPROVEMENT):
            yield _add_message_if_changed(count, message)


def _hello_spread_bytes(*rows: SummaryRow) -> int:
    """Returns how far the medians of two hellos may differ by chance. A browser's has a random size."""
    widths = (hello.hi - hello.lo for hello in (row.metrics["client_hello_bytes"] for row in rows))
    return sum(int(width) for width in widths if not isnan(width))


def _judge_handshake_bytes(old: SummaryRow, new: SummaryRow, direction: str) -> Judgement:
    has_chain = direction == "down" or new[axes.CLIENT_SIGNATURE] != "none"
    is_compressed = has_chain and all(row[axes.CERTIFICATE_COMPRESSION] != "none" for row in (old, new))
    tolerance = _COMPRESSION_TOLERANCE_BYTES if is_compressed else _SIGNATURE_TOLERANCE_BYTES
    spread = _hello_spread_bytes(old, new) if direction == "up" else 0
    return _judge_count(old, new, f"handshake_bytes_{direction}", tolerance + spread)


def _judge_retransmits(old: SummaryRow, new: SummaryRow) -> Judgement:
    """Compares the median numbers of retransmissions, and passes them if their intervals overlap.

    On a slow link, the phase of the kernel's timer tick decides whether a tail loss probe (TLP) is sent, so
    the median can be 0 in one run and 1 in the next.
    """
    count = _judge_count(old, new, "retransmits", 0)
    before, after = old.metrics["retransmits"], new.metrics["retransmits"]
    if after.lo <= before.hi and before.lo <= after.hi:
        return replace(count, verdict=Verdict.PASS)
    return _add_message_if_changed(count, f"a connection's retransmissions {_describe_change(count)}")


def _judge_packet_counts(
    old: SummaryRow, new: SummaryRow, sizes: dict[str, Judgement]
) -> tuple[dict[str, Judgement], Judgement | None]:
    """Returns the judgements of the handshake's segments in each direction, and of its round trips.

    One more byte of signature can push a flight into another segment, and the server's flight into another
    round trip. So a difference of one is tolerated where a flight may end at a segment boundary.
    """
    down, up = sizes["down"], sizes["up"]
    past_boundary_bytes = (down.candidate + down.limit) % TcpSettings(mtu=new[axes.MTU]).segment_bytes
    # QUIC's datagrams also hold ACKs and headers of varying size, so their ends cannot be told from a count.
    is_tcp = new[axes.TRANSPORT] == TcpSettings.name
    may_spill = past_boundary_bytes <= 2 * down.limit if is_tcp else down.judged.value != 0
    is_at_boundary = down.verdict is Verdict.PASS and may_spill
    # The client's byte count is the sum of two flights, so it does not show where their segments end.
    has_client_chain = new[axes.CLIENT_SIGNATURE] != "none"
    may_spill_up = has_client_chain and up.verdict is Verdict.PASS and up.judged.value != 0
    segments = {
        "down": _judge_count(old, new, "handshake_segments_down", int(is_at_boundary)),
        "up": _judge_count(old, new, "handshake_segments_up", int(may_spill_up)),
    }
    has_spilled = is_at_boundary and segments["down"].judged.value != 0
    trips = _judge_count(old, new, "handshake_round_trips", int(has_spilled))
    # Older results derived round trips from a time, and can be wrong. A change against such results is
    # reported only if the server's segments changed in the same way.
    is_counted = old.has_counted_round_trips and new.has_counted_round_trips
    is_confirmed = trips.verdict in (Verdict.PASS, segments["down"].verdict)
    return segments, trips if is_counted or is_confirmed else None


def _add_message_if_changed(count: Judgement, message: str) -> Judgement:
    """Attaches the message to a regression or an improvement. An unknown count is reported as such."""
    if count.verdict is Verdict.INCONCLUSIVE:
        message = f"{count.metric} is not known on one side"
    return count if count.verdict is Verdict.PASS else replace(count, message=message)


def _describe_outgrown_window(segments: Judgement, initcwnd: int) -> str:
    """Says which congestion window a flight has outgrown or returned within, or "" if it always fitted."""
    fewer, more = sorted((segments.baseline, segments.candidate))
    place = "past" if segments.verdict is Verdict.REGRESSION else "back within"
    window = f"the initial window of {initcwnd} segments" if fewer <= initcwnd else "a later window"
    return "" if more <= initcwnd else f"{place} {window}"


def _describe_change(count: Judgement) -> str:
    verb = "grew" if count.candidate > count.baseline else "shrank"
    return f"{verb} from {count.baseline:,.0f} to {count.candidate:,.0f}"


def _describe_round_trips(trips: Judgement, old: SummaryRow, new: SummaryRow) -> str:
    change = trips.candidate - trips.baseline
    number, noun = ("one", "round trip") if abs(change) == 1 else (f"{abs(change):g}", "round trips")
    text = f"{number} {'more' if change > 0 else 'fewer'} {noun}"
    longer_ms = new.value("handshake_p50_ms") - old.value("handshake_p50_ms")
    return text if isnan(longer_ms) else f"{text}, {longer_ms:+,.0f} ms"


def _judge_failures(old: SummaryRow, new: SummaryRow, z_score: float) -> Judgement:
    if not (n := min(old.n, new.n)):
        return Judgement("failures", Verdict.INCONCLUSIVE, "one side has no samples")
    message = f"{new.failures:,} of {new.n:,} connections failed, against {old.failures:,} of {old.n:,}"
    old_rate, new_rate = _failure_rate(old, z_score), _failure_rate(new, z_score)
    rise = increase(new_rate, old_rate)
    # No connection fails by chance on a link that loses nothing, so there a single failure is a regression.
    is_certain = new[axes.LOSS] == 0 and not old.failures and not new.value("queue_drops") > 0
    limit, needed = 0 if is_certain else _FAILURE_RATE_TOLERANCE, None
    if rise.lo > 0 or (is_certain and new.failures):
        verdict = Verdict.REGRESSION
    elif rise.hi < 0:
        verdict = Verdict.IMPROVEMENT
    elif not is_certain and n < MIN_SAMPLES_FOR_MEDIAN:
        verdict, needed = Verdict.INCONCLUSIVE, MIN_SAMPLES_FOR_MEDIAN
    elif rise.value <= 0 or rise.hi <= limit:
        verdict, message = Verdict.PASS, ""
    else:
        # More samples settle the verdict once the interval's lower end rises above zero, or once its upper
        # end falls below the limit.
        counts = (samples_needed_for_verdict(n, rise, bound) for bound in (0, limit))
        verdict, needed = Verdict.INCONCLUSIVE, min(filter(None, counts))
    return Judgement("failures", verdict, message, old_rate.value, new_rate.value, rise, limit, needed)


def _failure_rate(row: SummaryRow, z: float) -> Estimate:
    """Returns the share of a cell's samples that failed, with Wilson's score interval at `z` standard errors.

    `scipy.stats` has this interval too, but importing that package would add about a second to every `check`.
    """
    n, failures = row.n, row.failures
    middle, margin = failures + z * z / 2, z * sqrt(failures * (n - failures) / n + z * z / 4)
    return Estimate(failures / n, (middle - margin) / (n + z * z), (middle + margin) / (n + z * z))
