"""Computes percentiles, means and increases, each with its 95% confidence interval.

A failed sample has an infinite time. NaN means that a value is not known: a percentile that falls among the
failures, or an end of an interval that the samples cannot bound. Anything computed from a NaN is NaN too.
"""

from collections.abc import Sequence
from math import cbrt, ceil, exp, hypot, isfinite, isnan, log, nan, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from .order_statistics import MIN_SAMPLES_FOR_MEDIAN, TAIL, percentile_ranks
from .stage_times import StageTimes, Times


class Estimate(NamedTuple):
    """A value with the lower and the upper end of its 95% confidence interval. Any of the three can
    be NaN.
    """

    value: float
    lo: float
    hi: float

    @property
    def is_bounded(self) -> bool:
        return not isnan(self.lo + self.hi)

    @property
    def excludes_zero(self) -> bool:
        return self.lo > 0 or self.hi < 0


UNKNOWN = Estimate(nan, nan, nan)


def percentile(ordered: Times, percent: int, tail: float = TAIL) -> Estimate:
    """Returns a percentile of sorted times by the nearest-rank method, so its value is always a time that was
    measured.
    """
    rank, lo, hi = percentile_ranks(len(ordered), percent, tail)
    return Estimate(_time_at_rank(ordered, rank), _time_at_rank(ordered, lo), _time_at_rank(ordered, hi))


def _time_at_rank(ordered: Times, rank: int) -> float:
    return time if 1 <= rank <= len(ordered) and isfinite(time := ordered.item(rank - 1)) else nan


def percentile_allowing_for_distortion(times: StageTimes, percent: int, tail: float = TAIL) -> Estimate:
    """Returns a percentile whose lower end also allows for distortion and missing samples. A badly distorted
    one is unknown.
    """
    if times.is_distorted(percent):
        return UNKNOWN
    value, lo, hi = percentile(times.measured, percent, tail)
    lowest = _time_at_rank(times.lower_bounds, percentile_ranks(len(times.measured), percent, tail)[1])
    # A zero that was never measured stands for a sample of which nothing is known.
    return Estimate(value, lowest if lowest or lo == 0 else nan, hi)


def share_percent(count: int, n: int, tail: float = TAIL) -> Estimate:
    """Returns `count` in `n` as a percentage, with the Clopper–Pearson interval."""
    if not n:
        return UNKNOWN
    lo = float(scipy.special.betaincinv(count, n - count + 1, tail)) if count else 0
    hi = float(scipy.special.betaincinv(count + 1, n - count, 1 - tail)) if count < n else 1
    return Estimate(100 * count / n, 100 * lo, 100 * hi)


def mean(times: Sequence[float]) -> Estimate:
    """Returns the mean with Student's t interval, corrected for skewness after Willink (Metrologia 42, 2005).

    Retransmission timeouts give the times a long upper tail, and the uncorrected interval would then end too
    low.
    """
    n, value = len(times), float(np.mean(times))
    if n < 3:
        return Estimate(value, nan, nan)
    if not (deviation := float(np.std(times, ddof=1))):
        return Estimate(value, value, value)
    skewness = n * float(np.sum(((np.array(times) - value) / deviation) ** 3)) / (n - 1) / (n - 2)
    shift, errors = skewness / (6 * sqrt(n)), float(scipy.special.stdtrit(n - 1, 1 - TAIL))

    def interval_end(errors: float) -> float:
        corrected = (
            (cbrt(1 + 6 * shift * (errors - shift)) - 1) / (2 * shift) if abs(shift) > 1e-9 else errors
        )
        return max(0, value - corrected * deviation / sqrt(n))

    return Estimate(value, interval_end(errors), interval_end(-errors))


def increase(new: Estimate, old: Estimate) -> Estimate:
    """Returns the difference of two independent estimates. On each side, their margins of error add in
    quadrature.
    """
    value = new.value - old.value
    below = hypot(new.value - new.lo, old.hi - old.value)
    above = hypot(new.hi - new.value, old.value - old.lo)
    return Estimate(value, value - below, value + above)


def increase_percent(new: Estimate, old: Estimate) -> Estimate:
    """Returns the relative increase in percent. Its interval is that of the difference of the logarithms.

    A count of zero has no logarithm, so whatever rests on one is unknown.
    """
    value, lo, hi = increase(_logarithm(new), _logarithm(old))
    return Estimate(100 * (exp(value) - 1), 100 * (exp(lo) - 1), 100 * (exp(hi) - 1))


def _logarithm(estimate: Estimate) -> Estimate:
    return Estimate._make([log(x) if x > 0 else nan for x in estimate])


def samples_needed_for_verdict(n: int, estimate: Estimate, limit: float, fixed: float = 0) -> int | None:
    """Estimates how many samples would put the whole interval on one side of `limit`, if the value stays
    where it is.

    `fixed` is the part of the margin of error that more samples do not shrink. The result is None if that
    part alone reaches the limit.
    """
    margin = estimate.hi - estimate.value if estimate.value <= limit else estimate.value - estimate.lo
    if isnan(margin):
        return max(4 * n, MIN_SAMPLES_FOR_MEDIAN)
    distance = abs(estimate.value - limit)
    if distance <= fixed:
        return None
    # A margin of error shrinks with the square root of n. The count is raised by half, because the value will
    # move too. The margin is itself estimated from only about √n samples, so it is widened by one standard
    # error.
    sampling_squared = max(margin**2 - fixed**2, 0) * (1 + n**-0.25) ** 2
    needed = max(1.5 * n * sampling_squared / (distance**2 - fixed**2), n + 1)
    step = 10 ** max(len(str(ceil(needed))) - 2, 0)
    return ceil(needed / step) * step


def median_columns(name: str, values: Sequence[float]) -> dict[str, float]:
    """Returns the median and its interval, as the columns `name`, `name_lo` and `name_hi`."""
    median = percentile(np.sort(values), 50)
    return {name: median.value, f"{name}_lo": median.lo, f"{name}_hi": median.hi}
