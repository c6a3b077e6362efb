"""The part of a regression check that has no noise: bytes, segments, round trips and failures."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, sqrt

from ...experiments.statistics.estimates import Estimate, increase, samples_to_settle
from ...experiments.statistics.order_statistics import MIN_SAMPLES_FOR_MEDIAN
from ...testbed.trial import Tcp
from .verdicts import Judgement, Row, Verdict, has_counted_round_trips

# An ECDSA signature's DER varies by two bytes, and rarely by a few more.
_SIGNATURE_BYTES = 8
# Each run has new keys and signatures, and they compress by some tens of bytes more or less than the last.
_COMPRESSED_BYTES = 128
_WAYS = {
    "down": ("the server's flight", "initcwnd"),
    "up": ("the client's flights", "client_initcwnd"),
}
_ROUND_TRIPS = "handshake_round_trips"
# Where the link itself makes connections fail: how much more often they may.
_FAILURES_TOLERATED = 0.01


def judge_counts(old: Row, new: Row, z: float) -> Iterator[Judgement]:
    """`z` is how many standard errors make a regression."""
    yield _failures(old, new, z)
    sizes = {way: _count(old, new, f"handshake_bytes_{way}", _chance_bytes(old, new, way)) for way in _WAYS}
    if any(size.verdict is Verdict.UNSETTLED for size in sizes.values()):
        for size in sizes.values():
            yield replace(size, verdict=Verdict.UNSETTLED, message="no connection succeeded on one side")
        return
    # A shallow queue loses packets too. To begin to is a change, but how many it loses is chance.
    if _is_steady(new) and not all(row["retransmits"] > 0 or isnan(row["retransmits"]) for row in (old, new)):
        again = _retransmits(old, new)
        yield _with_message(again, f"a connection's retransmissions {_change(again)}")
    segments, trips = _exact_counts(old, new, sizes) if _has_no_chance(old, new) else ({}, None)

    untold = trips
    for way, (flight, window) in _WAYS.items():
        size, count = sizes[way], segments.get(way)
        message = f"{flight} {_change(size)} bytes"
        crossing = (
            count and count.verdict is size.verdict is not Verdict.PASS and _crossing(count, new[window])
        )
        if crossing and untold and untold.verdict is size.verdict:
            message, untold = f"{message}, {crossing}: {_round_trips(untold, old, new)}", None
        yield _with_message(size, message)
        if count:
            told = count.verdict is size.verdict
            yield count if told else _with_message(count, f"{flight} {_change(count)} segments")
    if trips:
        yield _with_message(trips, _round_trips(trips, old, new)) if untold else trips


def _chance_bytes(old: Row, new: Row, way: str) -> int:
    """By how much one direction's bytes differ between two runs of one profile."""
    has_chain = way == "down" or new["client_signature"] != "none"
    is_compressed = all(row["certificate_compression"] != "none" for row in (old, new))
    return _COMPRESSED_BYTES if has_chain and is_compressed else _SIGNATURE_BYTES


def _retransmits(old: Row, new: Row) -> Judgement:
    """On a slow wire, a timer's tick decides on a tail loss probe, and a median can fall either way."""
    count = _count(old, new, "retransmits", 0)
    overlap = (
        new["retransmits_lo"] <= old["retransmits_hi"] and old["retransmits_lo"] <= new["retransmits_hi"]
    )
    return replace(count, verdict=Verdict.PASS) if overlap else count


def _is_steady(row: Row) -> bool:
    return row["loss"] == row["jitter_ms"] == 0


def _has_no_chance(old: Row, new: Row) -> bool:
    """Whether segments and round trips are the same in every sample, and so can be compared exactly."""
    return new["loss"] == 0 and not any(
        row["retransmits"] > 0 or row["queue_drops"] > 0 for row in (old, new)
    )


def _exact_counts(
    old: Row, new: Row, sizes: dict[str, Judgement]
) -> tuple[dict[str, Judgement], Judgement | None]:
    """A signature's byte can tip a flight into one more segment, and the server's into a round trip."""
    on_edge = sizes["down"].verdict is Verdict.PASS and _near_full(new, sizes["down"])
    # The client's bytes are those of two flights, so they do not tell where its segments end.
    has_moved = sizes["up"].verdict is Verdict.PASS and sizes["up"].judged.value != 0
    up_allowed = int(has_moved and new["client_signature"] != "none")
    down = _count(old, new, "handshake_segments_down", int(on_edge))
    segments = {"down": down, "up": _count(old, new, "handshake_segments_up", up_allowed)}
    trips = _count(old, new, _ROUND_TRIPS, int(on_edge and down.judged.value != 0))
    # A count that was derived from a time may differ from a true one though the flights are the same.
    is_doubtful = not (has_counted_round_trips(old) and has_counted_round_trips(new))
    return segments, None if is_doubtful and trips.verdict not in (Verdict.PASS, down.verdict) else trips


def _with_message(count: Judgement, message: str) -> Judgement:
    if count.verdict is Verdict.UNSETTLED:
        message = f"{count.metric} is not known on one side"
    return count if count.verdict is Verdict.PASS else replace(count, message=message)


def _crossing(segments: Judgement, window: int) -> str:
    fewer, more = sorted((segments.baseline, segments.candidate))
    if more <= window:
        return ""
    place = "past" if segments.verdict is Verdict.REGRESSION else "back within"
    return (
        f"{place} the initial window of {window} segments" if fewer <= window else f"{place} a later window"
    )


def _near_full(row: Row, size: Judgement) -> bool:
    return (size.candidate + size.limit) % Tcp(mtu=row["mtu"]).segment_bytes <= 2 * size.limit


def _count(old: Row, new: Row, metric: str, allowed: int) -> Judgement:
    change = new[metric] - old[metric]
    if isnan(change):
        verdict = Verdict.UNSETTLED
    elif abs(change) <= allowed:
        verdict = Verdict.PASS
    else:
        verdict = Verdict.REGRESSION if change > 0 else Verdict.IMPROVEMENT
    return Judgement(metric, verdict, "", old[metric], new[metric], Estimate(change, change, change), allowed)


def _change(count: Judgement) -> str:
    verb = "grew" if count.candidate > count.baseline else "shrank"
    return f"{verb} from {count.baseline:,.0f} to {count.candidate:,.0f}"


def _round_trips(trips: Judgement, old: Row, new: Row) -> str:
    more = trips.candidate - trips.baseline
    number, noun = ("one", "round trip") if abs(more) == 1 else (f"{abs(more):g}", "round trips")
    told = f"{number} {'more' if more > 0 else 'fewer'} {noun}"
    longer_ms = new["handshake_p50_ms"] - old["handshake_p50_ms"]
    return told if isnan(longer_ms) else f"{told}, {longer_ms:+,.0f} ms"


def _failures(old: Row, new: Row, z: float) -> Judgement:
    if not (old["n"] and new["n"]):
        return Judgement("failures", Verdict.UNSETTLED, "one side has no samples")
    message = (
        f"{new['failures']:,} of {new['n']:,} connections failed, against {old['failures']:,} of {old['n']:,}"
    )
    more = increase(_share(new, z), _share(old, z))
    # On a lossless link nothing fails by chance, so one failure is enough.
    is_certain = new["loss"] == 0 and not old["failures"] and not new["queue_drops"] > 0
    limit, needed = 0 if is_certain else _FAILURES_TOLERATED, None
    if more.lo > 0 or (is_certain and new["failures"]):
        verdict = Verdict.REGRESSION
    elif more.hi < 0:
        verdict = Verdict.IMPROVEMENT
    elif not is_certain and min(old["n"], new["n"]) < MIN_SAMPLES_FOR_MEDIAN:
        verdict, needed = Verdict.UNSETTLED, MIN_SAMPLES_FOR_MEDIAN
    elif more.value <= 0 or more.hi <= limit:
        verdict, message = Verdict.PASS, ""
    else:
        # Either end settles it: the lower by rising above zero, or the upper by falling below the limit.
        counts = (samples_to_settle(min(old["n"], new["n"]), more, bound) for bound in (0, limit))
        verdict, needed = Verdict.UNSETTLED, min(count for count in counts if count)
    was, now = (row["failures"] / row["n"] for row in (old, new))
    return Judgement("failures", verdict, message, was, now, more, limit, needed)


def _share(row: Row, z: float) -> Estimate:
    """Wilson's interval."""
    n, failures = row["n"], row["failures"]
    middle, margin = failures + z * z / 2, z * sqrt(failures * (n - failures) / n + z * z / 4)
    return Estimate(failures / n, (middle - margin) / (n + z * z), (middle + margin) / (n + z * z))
