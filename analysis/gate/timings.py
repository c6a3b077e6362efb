"""This module compares the noisy metrics of two cells: median handshake time, median TTLB and CPU times.

Two runs never see quite the same host. So the baseline's CPU time is first scaled by the yardstick, a fixed
piece of work that both runs have timed, and the interval of each increase is then widened for drift.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import hypot, isnan

from ...experiments.errors import InputError
from ...experiments.statistics.estimates import Estimate, increase, samples_needed_for_verdict
from ...experiments.values.axes import CLIENT_COMMAND, EMULATED, PAYLOAD, SCHEMES, SLOWDOWNS
from ...experiments.values.metrics import CONNECTION_CPU, HANDSHAKE_CPU
from ...experiments.values.quantities import DURATION, PERCENT, quote_input
from ..summaries.summary_row import SummaryRow
from .pairs import CellPair, paired_increase
from .verdicts import Judgement, Verdict, verdict_against_limit

_Z_SCORE_95 = 1.96
# Drift is the standard deviation of the difference between two runs' CPU times, as a share of those times,
# after scaling by the yardstick. docs/gate.md has the measurement behind the figure for one host. The figure
# for different hosts is a guess.
_CPU_DRIFT_ON_ONE_HOST, _CPU_DRIFT_BETWEEN_HOSTS = 0.08, 0.3
# The yardstick is compiled into the endpoint. If its time changes by more than this factor, the endpoint may
# have been built differently, so the scaling is taken to be as uncertain as it is large.
_MAX_TRUSTED_YARDSTICK_RATIO = 1.8


@dataclass(frozen=True)
class _TimedMetric:
    """A `_TimedMetric` describes one time or CPU time of the summary that the check compares."""

    column: str
    description: str
    cpu_columns: tuple[str, ...]
    """These columns hold the CPU time that is part of the metric. Only that part follows the host's speed."""
    distortion_column: str | None = None
    """An elapsed time has a column with its distortion. A CPU time has none."""


@dataclass(frozen=True)
class Tolerance:
    """A `Tolerance` says how far a time may rise without being a regression: the larger of its two limits."""

    percent: float = 5
    ms: float = 0.5

    def __str__(self) -> str:
        return f"{self.percent:g}% or {self.ms:g} ms, whichever is more"


def parse_tolerance(text: str) -> Tolerance:
    """Parses the value of `--tolerance`: a percentage, a time, or both with a comma between them."""
    limits: dict[str, float] = {}
    for part in text.split(","):
        try:
            key = "percent" if "%" in part else "ms"
            value = PERCENT.parse(part) if key == "percent" else DURATION.parse(part) / 1e6
        except InputError:
            key, value = "", -1
        if value < 0 or key in limits or part.strip().isdigit():
            raise InputError(
                f"--tolerance: cannot read {quote_input(text)}: write it like 5%, 0.5ms or 5%,0.5ms, "
                "with a point for decimals"
            )
        limits[key] = value
    return Tolerance(**limits)


def time_metrics_to_compare(pair: CellPair) -> list[_TimedMetric]:
    """Returns the times and CPU times to compare for a pair of cells.

    TTLB is left out if there is no payload, because it then equals the handshake time. Where the CPU time of
    a user's program is not known for the handshake alone, that for the whole connection is compared instead.
    """
    cpu_metrics: list[_TimedMetric] = []
    for end, of_handshake, whole in zip(("client", "server"), HANDSHAKE_CPU, CONNECTION_CPU, strict=True):
        is_known = not isnan(pair.old.value(of_handshake) + pair.new.value(of_handshake))
        column, scope = (of_handshake, "a handshake") if is_known else (whole, "a connection")
        cpu_metrics.append(_TimedMetric(column, f"the {end}'s CPU for {scope}", (column,)))
    client, server = (metric.column for metric in cpu_metrics)
    # The whole CPU time of a user's client includes its start-up, which is not part of any time.
    in_ttlb = (
        (client, CONNECTION_CPU[1])
        if pair.new[CLIENT_COMMAND] != CLIENT_COMMAND.default_text
        else CONNECTION_CPU
    )
    ttlb = _TimedMetric("ttlb_p50_ms", "TTLB p50", in_ttlb, "distortion_ms")
    return [
        _TimedMetric("handshake_p50_ms", "handshake p50", (client, server), "handshake_distortion_ms"),
        *([ttlb] if pair.new[PAYLOAD] != 0 else []),
        *cpu_metrics,
    ]


def judge_timings(pair: CellPair, tolerance: Tolerance, z_score: float) -> Iterator[Judgement]:
    """Yields a judgement for each time and CPU time of a pair of cells.

    Any one cell could raise a false alarm, so the lower end of each interval lies `z_score` standard errors
    below the increase, which allows for the number of cells. A pass needs every cell to pass, so the upper
    end stays that of a 95% interval.
    """
    old, new, slowdown, drift = pair.old, pair.new, 1, 0
    if not pair.is_interleaved:
        drift = _CPU_DRIFT_ON_ONE_HOST if pair.has_same_host_and_version else _CPU_DRIFT_BETWEEN_HOSTS
        # Two versions of the measuring code have different yardsticks, whose times cannot be compared.
        # Only a built-in end times the yardstick. Without one, the host's speed is as unknown as another
        # host's.
        if all(isnan(row.value("yardstick_ms")) for row in (old, new)):
            drift = _CPU_DRIFT_BETWEEN_HOSTS
        elif pair.has_same_instrument_version:
            slowdown = new.value("yardstick_ms") / old.value("yardstick_ms")
    # Computing that is emulated was declared, or timed before the run, so it need not follow the yardstick.
    has_waits = old[SCHEMES] in (EMULATED, "mixed") or any(old[axis] != 1 for axis in SLOWDOWNS)
    for metric in time_metrics_to_compare(pair):
        before, after = old.metrics[metric.column], new.metrics[metric.column]
        cpu_ms = sum(_zero_if_unknown(old.value(column)) for column in metric.cpu_columns)
        # `host_ms` is how much longer the baseline would have taken at the host speed that the candidate saw.
        host_ms, drift_ms = cpu_ms * (slowdown - 1), cpu_ms * slowdown * drift
        if has_waits or not 1 / _MAX_TRUSTED_YARDSTICK_RATIO < slowdown < _MAX_TRUSTED_YARDSTICK_RATIO:
            drift_ms = hypot(drift_ms, host_ms)
        limit, raw = max(tolerance.ms, tolerance.percent / 100 * before.value), increase(after, before)
        if pair.paired_samples and metric.distortion_column and not isnan(raw.value):
            raw = paired_increase(*pair.paired_samples, metric.column, limit) or raw
        value = raw.value - host_ms
        lo = value - z_score * hypot((raw.value - raw.lo) / _Z_SCORE_95, drift_ms)
        rise = Estimate(value, lo, value + hypot(raw.hi - raw.value, _Z_SCORE_95 * drift_ms))
        verdict = Verdict.IMPROVEMENT if rise.hi < -limit else verdict_against_limit(rise, limit)
        remedy, needed = "", None
        if verdict is Verdict.INCONCLUSIVE:
            z = _Z_SCORE_95 if value <= limit else z_score
            remedy, needed = _advice_for_inconclusive(
                metric, pair, rise, limit, drift_ms * z, z / _Z_SCORE_95
            )
        change = _describe_rise(before, after, rise, limit, slowdown)
        message = "" if verdict is Verdict.PASS else f"{metric.description} {change}{remedy}"
        yield Judgement(metric.column, verdict, message, before.value, after.value, rise, limit, needed)


def _advice_for_inconclusive(
    metric: _TimedMetric, pair: CellPair, rise: Estimate, limit: float, drift_ms: float, widening: float
) -> tuple[str, int | None]:
    """Returns advice to append to an inconclusive verdict, and the number of samples that would settle it.

    `drift_ms` is the part of the interval's margin that is due to drift. `widening` is the factor by which
    that margin is wider than a 95% one. More samples shrink neither drift nor distortion.
    """
    sides = {"baseline": pair.old, "candidate": pair.new}
    advice = "measure the {} again on a quieter host"
    if side := next((name for name, row in sides.items() if row.is_distorted(metric.column)), None):
        return f": the {side} is distorted, by over a tenth of it: {advice.format(side)}", None
    if isnan(rise.value) or pair.old.missing or pair.new.missing:
        return "", None
    # Distortion in the baseline can hide an increase, and distortion in the candidate can feign one.
    side = "baseline" if rise.value <= limit else "candidate"
    distortion_ms = _distortion_ms(sides[side], metric)
    fixed_margin_ms = hypot(drift_ms, widening * distortion_ms)
    if needed := samples_needed_for_verdict(min(pair.old.n, pair.new.n), rise, limit, fixed_margin_ms):
        return "", needed
    if widening * distortion_ms > drift_ms:
        return f", and the {side} is distorted by {distortion_ms:,.2f} ms: {advice.format(side)}", None
    across_runs = " across two runs: measure both in one run, or raise --tolerance" if drift_ms else ""
    return f", and no number of samples would settle that{across_runs}", None


def _distortion_ms(row: SummaryRow, metric: _TimedMetric) -> float:
    """Returns a time's median distortion. If the results lack that, the whole connection's is used."""
    if not (column := metric.distortion_column):
        return 0
    return _zero_if_unknown(row.value("distortion_ms" if isnan(row.value(column)) else column))


def _zero_if_unknown(value: float) -> float:
    return 0 if isnan(value) else value


def _describe_rise(before: Estimate, after: Estimate, rise: Estimate, limit: float, slowdown: float) -> str:
    if isnan(rise.value):
        return f"{'is not known' if isnan(before.value + after.value) else 'has no yardstick'} on one side"
    scaling = f" after scaling by the yardstick's {slowdown:.2f}" if abs(slowdown - 1) > 0.1 else ""
    interval = " to ".join("?" if isnan(end) else f"{end:+,.2f}" for end in (rise.lo, rise.hi))
    return (
        f"went from {before.value:,.2f} to {after.value:,.2f} ms: "
        f"{rise.value:+,.2f} ms ({interval}){scaling}, where {limit:,.2f} is tolerated"
    )
