"""The part of a regression check that has no noise: bytes, segments, round trips and failures."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, sqrt

from ..testbed.trial import Tcp
from .statistics import Estimate, increase
from .verdicts import Judgement, Row, Verdict, samples_to_settle

# An ECDSA signature's DER varies by two bytes, and rarely by a few more.
_SIGNATURE_BYTES = 8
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
    sizes = {way: _count(old, new, f"handshake_bytes_{way}", _SIGNATURE_BYTES) for way in _WAYS}
    # Within a signature's few bytes of a full segment, the same flight may take a segment more.
    on_edge = any(
        0 < abs(size.judged.value) <= _SIGNATURE_BYTES and _near_full(new, size.candidate)
        for size in sizes.values()
    )
    is_exact = _is_clean(old) and _is_clean(new) and not on_edge
    is_counted = is_exact and not isnan(old[_ROUND_TRIPS] + new[_ROUND_TRIPS])
    trips = _count(old, new, _ROUND_TRIPS, 0) if is_counted else None
    untold = trips if trips and trips.verdict is not Verdict.PASS else None

    for way, size in sizes.items():
        flight, window = _WAYS[way]
        segments = _count(old, new, f"handshake_segments_{way}", 0)
        if size.verdict is Verdict.UNSETTLED:
            yield replace(size, message="no connection succeeded on one side", samples_needed=None)
            continue
        if size.verdict is not Verdict.PASS:
            message = f"{flight} {_change(size)} bytes"
            if untold and untold.verdict is size.verdict is segments.verdict:
                fewer, more = sorted((segments.baseline, segments.candidate))
                if more > new[window]:
                    place = "past" if size.verdict is Verdict.REGRESSION else "back within"
                    which = (
                        f"the initial window of {new[window]} segments"
                        if fewer <= new[window]
                        else "a later window"
                    )
                    message += f", {place} {which}: {_round_trips(untold, old, new)}"
                    untold = None
            size = replace(size, message=message)
        elif segments.verdict is not Verdict.PASS:
            segments = replace(
                segments, message=f"{flight} {_change(segments)} segments, with the same bytes"
            )
        yield size
        if is_exact:
            yield segments
    if trips:
        yield replace(trips, message=_round_trips(trips, old, new)) if untold else trips


def _is_lossless(row: Row) -> bool:
    return row["loss"] == 0 and row["jitter_ms"] == 0


def _is_clean(row: Row) -> bool:
    """A shallow queue loses packets too."""
    return _is_lossless(row) and row["retransmits"] == 0


def _near_full(row: Row, size: float) -> bool:
    return (size + _SIGNATURE_BYTES) % Tcp(mtu=row["mtu"]).segment_bytes <= 2 * _SIGNATURE_BYTES


def _count(old: Row, new: Row, metric: str, allowed: int) -> Judgement:
    change = new[metric] - old[metric]
    if isnan(change):
        verdict = Verdict.UNSETTLED
    else:
        verdict = (
            Verdict.PASS
            if abs(change) <= allowed
            else Verdict.REGRESSION
            if change > 0
            else Verdict.IMPROVEMENT
        )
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
    is_certain = _is_lossless(new) and not old["failures"] and not new["queue_drops"] > 0
    limit, needed = 0 if is_certain else _FAILURES_TOLERATED, None
    if more.lo > 0 or (is_certain and new["failures"]):
        verdict = Verdict.REGRESSION
    elif more.hi < 0:
        verdict = Verdict.IMPROVEMENT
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
