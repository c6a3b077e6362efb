"""Percentiles, means, increases and CDFs with their 95% intervals. No distribution is assumed.

A failed sample is an infinite time. NaN means not known: it is what a rank among the failures gives,
or an end of an interval that the samples cannot bound, and it passes to all that rests on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cbrt, ceil, exp, hypot, isfinite, isnan, log, nan, sqrt

import numpy as np
from scipy.special import stdtrit

from .order_statistics import MIN_SAMPLES_FOR_MEDIAN, TAIL, percentile_ranks
from .stage_times import StageTimes, Times


@dataclass(frozen=True)
class Estimate:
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


def percentile(ordered: Times, percent: int) -> Estimate:
    """By nearest rank, so always a time that was measured, between two order statistics."""

    def at(rank: int) -> float:
        return float(ordered[rank - 1]) if 1 <= rank <= len(ordered) and isfinite(ordered[rank - 1]) else nan

    return Estimate(*map(at, percentile_ranks(len(ordered), percent)))


def time_percentile(times: StageTimes, percent: int) -> Estimate:
    """The lower end also allows for distortion and missing samples. Too much distortion gives nothing."""
    if times.is_distorted(percent):
        return UNKNOWN
    measured = percentile(times.measured, percent)
    return Estimate(measured.value, percentile(times.least, percent).lo or nan, measured.hi)


def mean(times: Sequence[float]) -> Estimate:
    """With Student's interval, corrected for skewness after Willink (Metrologia 42, 2005).

    Timeouts give a mean a long tail, and the plain interval would then end too low.
    """
    n, value = len(times), float(np.mean(times))
    if n < 3:
        return Estimate(value, nan, nan)
    if not (deviation := float(np.std(times, ddof=1))):
        return Estimate(value, value, value)
    skewness = n * float(np.sum(((np.array(times) - value) / deviation) ** 3)) / (n - 1) / (n - 2)
    shift, errors = skewness / (6 * sqrt(n)), float(stdtrit(n - 1, 1 - TAIL))

    def end(errors: float) -> float:
        corrected = (
            (cbrt(1 + 6 * shift * (errors - shift)) - 1) / (2 * shift) if abs(shift) > 1e-9 else errors
        )
        return max(0, value - corrected * deviation / sqrt(n))

    return Estimate(value, end(errors), end(-errors))


def increase(new: Estimate, old: Estimate) -> Estimate:
    """The difference of two independent estimates. Their margins add in squares, each on its own side."""
    value = new.value - old.value
    return Estimate(
        value,
        value - hypot(new.value - new.lo, old.hi - old.value),
        value + hypot(new.hi - new.value, old.value - old.lo),
    )


def increase_percent(new: Estimate, old: Estimate) -> Estimate:
    """A ratio is a difference of logarithms."""
    logs = increase(*(Estimate(log(e.value), log(e.lo), log(e.hi)) for e in (new, old)))
    return Estimate(*(100 * (exp(value) - 1) for value in (logs.value, logs.lo, logs.hi)))


def samples_to_settle(n: int, estimate: Estimate, limit: float, fixed: float = 0) -> int | None:
    """How many would put the whole interval on one side of the limit, if the value stays where it is.

    `fixed` is the part of the margin that samples do not shrink. None if that alone reaches the limit.
    """
    margin = estimate.hi - estimate.value if estimate.value <= limit else estimate.value - estimate.lo
    if isnan(margin):
        return max(4 * n, MIN_SAMPLES_FOR_MEDIAN)
    distance = abs(estimate.value - limit)
    if distance <= fixed:
        return None
    # A margin shrinks with the root of n. Half as many again, since the value will move too.
    # The margin itself spans only about √n samples, so it is taken one standard error wider.
    sampling_squared = max(margin**2 - fixed**2, 0) * (1 + n**-0.25) ** 2
    needed = max(1.5 * n * sampling_squared / (distance**2 - fixed**2), n + 1)
    step = 10 ** max(len(str(ceil(needed))) - 2, 0)
    return ceil(needed / step) * step
