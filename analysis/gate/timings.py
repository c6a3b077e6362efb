"""The noisy part of a regression check: times, and CPU for each handshake."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import hypot, isnan

from ...experiments.errors import InputError
from ...experiments.statistics.estimates import Estimate, increase, samples_to_settle
from ...experiments.values.metrics import CONNECTION_CPU, HANDSHAKE_CPU
from ...experiments.values.quantities import DURATION, PERCENT, quoted
from .verdicts import Judgement, Row, Verdict, against, estimate_in, is_distorted

Z_95 = 1.96
# The standard deviation of the difference between two runs' CPU times, as a share of them, once the
# yardstick has been allowed for. docs/gate.md has the measurement behind the first. The second is a guess.
_DRIFT, _DRIFT_BETWEEN_HOSTS = 0.08, 0.3
# The yardstick is part of the endpoint. One that has moved further than a host does may have been built
# another way, and then the scaling is as uncertain as it is large.
_MOST_SLOWER = 1.8

_CLIENT_CPU, _SERVER_CPU = CONNECTION_CPU
_CLIENT_HANDSHAKE_CPU, _SERVER_HANDSHAKE_CPU = HANDSHAKE_CPU


@dataclass(frozen=True)
class _Metric:
    """A noisy column of the summary."""

    column: str
    words: str
    cpu_parts: tuple[str, ...]
    """The CPU times within it."""
    distortion: str | None = None


PairedIncrease = Callable[[str, float], Estimate | None]
"""For a time's column and its tolerance in ms: its increase from pairs of samples, if they are pairs."""


@dataclass(frozen=True)
class Tolerance:
    """An increase is tolerated if it is within either."""

    percent: float = 5
    ms: float = 0.5

    def __str__(self) -> str:
        return f"{self.percent:g}% or {self.ms:g} ms, whichever is more"


def read_tolerance(text: str) -> Tolerance:
    """A percentage, a time, or both with a comma between."""
    found: dict[str, float] = {}
    for part in text.split(","):
        try:
            key, value = (
                ("percent", PERCENT.parse(part)) if "%" in part else ("ms", DURATION.parse(part) / 1e6)
            )
        except InputError:
            key, value = "", -1
        if value < 0 or key in found or part.strip().isdigit():
            raise InputError(
                f"--tolerance: cannot read {quoted(text)}: write it like 5%, 0.5ms or 5%,0.5ms, "
                "with a point for decimals"
            )
        found[key] = value
    return Tolerance(**found)


def timed_metrics(old: Row, new: Row) -> list[_Metric]:
    """With no payload, TTLB is the handshake's time. Some servers do not tell when their handshake ends."""
    if isnan(old[_SERVER_HANDSHAKE_CPU] + new[_SERVER_HANDSHAKE_CPU]):
        server = _Metric(_SERVER_CPU, "the server's CPU for a connection", (_SERVER_CPU,))
    else:
        server = _Metric(_SERVER_HANDSHAKE_CPU, "the server's CPU for a handshake", (_SERVER_HANDSHAKE_CPU,))
    client = _Metric(_CLIENT_HANDSHAKE_CPU, "the client's CPU for a handshake", (_CLIENT_HANDSHAKE_CPU,))
    return [
        _Metric(
            "handshake_p50_ms", "handshake p50", (client.column, server.column), "handshake_distortion_ms"
        ),
        *[_Metric("ttlb_p50_ms", "TTLB p50", CONNECTION_CPU, "distortion_ms")] * bool(new["payload_bytes"]),
        client,
        server,
    ]


def are_unlike(old: Row, new: Row) -> bool:
    return old["measured_on"] != new["measured_on"] or old["instrument_version"] != new["instrument_version"]


def judge_timings(
    old: Row, new: Row, tolerance: Tolerance, z: float, *, one_run: bool, paired: PairedIncrease | None
) -> Iterator[Judgement]:
    """`z` is how many standard errors make a regression. It widens only the lower end of each interval.

    Any one cell can raise a false alarm, so that end allows for their number. A pass needs all of them.
    """
    # Two versions of the instrument have unlike yardsticks.
    is_scaled = not one_run and old["instrument_version"] == new["instrument_version"]
    slower = new["yardstick_ms"] / old["yardstick_ms"] if is_scaled else 1
    drift = 0 if one_run else _DRIFT_BETWEEN_HOSTS if are_unlike(old, new) else _DRIFT
    for metric in timed_metrics(old, new):
        was, now = estimate_in(old, metric.column), estimate_in(new, metric.column)
        cpu_ms = sum(_or_zero(old[part]) for part in metric.cpu_parts)
        # The baseline as it would have been with the host as fast as it was for the candidate.
        host_ms, drift_ms = cpu_ms * (slower - 1), cpu_ms * slower * drift
        if not 1 / _MOST_SLOWER < slower < _MOST_SLOWER:
            drift_ms = hypot(drift_ms, host_ms)
        limit, raw = max(tolerance.ms, tolerance.percent / 100 * was.value), increase(now, was)
        if paired and metric.distortion and not isnan(raw.value):
            raw = paired(metric.column, limit) or raw
        value = raw.value - host_ms
        more = Estimate(
            value,
            value - z * hypot((raw.value - raw.lo) / Z_95, drift_ms),
            value + hypot(raw.hi - raw.value, Z_95 * drift_ms),
        )
        verdict = Verdict.IMPROVEMENT if more.hi < -limit else against(more, limit)
        message, needed = (
            "" if verdict is Verdict.PASS else _told(metric.words, was, now, more, limit, slower),
            None,
        )
        if verdict is Verdict.UNSETTLED:
            spread = Z_95 if value <= limit else z
            remedy, needed = _remedy(metric, old, new, more, limit, drift_ms * spread, spread / Z_95)
            message += remedy
        yield Judgement(metric.column, verdict, message, was.value, now.value, more, limit, needed)


def _remedy(
    metric: _Metric, old: Row, new: Row, more: Estimate, limit: float, drift_ms: float, widening: float
) -> tuple[str, int | None]:
    """For too little evidence: the end of its message, and the samples that would settle it if any would."""
    sides = {"baseline": old, "candidate": new}
    again = "measure the {0} again on a quieter host"
    if distorted := next((name for name, row in sides.items() if is_distorted(row, metric.column)), None):
        return f": the {distorted} is distorted, by over a tenth of it: {again.format(distorted)}", None
    if isnan(more.value) or old["missing"] or new["missing"]:
        return "", None
    # A late baseline hides an increase, and a late candidate feigns one.
    name = "baseline" if more.value <= limit else "candidate"
    late_ms = widening * _distortion_ms(sides[name], metric)
    if needed := samples_to_settle(min(old["n"], new["n"]), more, limit, hypot(drift_ms, late_ms)):
        return "", needed
    if late_ms > drift_ms:
        return f", and the {name} is distorted by {late_ms / widening:,.2f} ms: {again.format(name)}", None
    apart = " across two runs: measure both in one run, or raise --tolerance" if drift_ms else ""
    return f", and no number of samples would settle that{apart}", None


def _distortion_ms(row: Row, metric: _Metric) -> float:
    """Where a stage's own is not stored, that of the whole connection takes its place."""
    if not metric.distortion:
        return 0
    return _or_zero(row["distortion_ms" if isnan(row[metric.distortion]) else metric.distortion])


def _or_zero(value: float) -> float:
    return 0 if isnan(value) else value


def _told(words: str, was: Estimate, now: Estimate, more: Estimate, limit: float, slower: float) -> str:
    if isnan(more.value):
        return f"{words} {'is not known' if isnan(was.value + now.value) else 'has no yardstick'} on one side"
    host = f" after scaling by the yardstick's {slower:.2f}" if abs(slower - 1) > 0.1 else ""
    ends = " to ".join("?" if isnan(end) else f"{end:+,.2f}" for end in (more.lo, more.hi))
    return (
        f"{words} went from {was.value:,.2f} to {now.value:,.2f} ms: "
        f"{more.value:+,.2f} ms ({ends}){host}, where {limit:,.2f} is tolerated"
    )
