"""Percentiles, means, increases and CDFs with their 95% intervals. No distribution is assumed.

A failed sample is an infinite time. NaN means not known: it is what a rank among the failures gives,
or an end of an interval that the samples cannot bound, and it passes to all that rests on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cbrt, ceil, exp, hypot, isfinite, isnan, log, nan, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from ...experiments.ranks import FEWEST_FOR_A_MEDIAN, ranks
from ...experiments.stage_times import StageTimes, Times, is_distorted

_TAIL = 0.025
# Sums of weights are exact to far better than this, and one sample weighs far more.
_ROUNDING = 1e-10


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

    return Estimate(*map(at, ranks(len(ordered), percent, _TAIL)))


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
    shift, errors = skewness / (6 * sqrt(n)), float(stdtrit(n - 1, 1 - _TAIL))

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
        return max(4 * n, FEWEST_FOR_A_MEDIAN)
    distance = abs(estimate.value - limit)
    if distance <= fixed:
        return None
    # A margin shrinks with the root of n. Half as many again, since the value will move too.
    # The margin itself spans only about √n samples, so it is taken one standard error wider.
    sampling_squared = max(margin**2 - fixed**2, 0) * (1 + n**-0.25) ** 2
    needed = max(1.5 * n * sampling_squared / (distance**2 - fixed**2), n + 1)
    step = 10 ** max(len(str(ceil(needed))) - 2, 0)
    return ceil(needed / step) * step


@dataclass(frozen=True)
class Cdf:
    """The share of all attempts that had finished by each time. With failures it stops short of 1."""

    times: Times
    share: NDArray[np.float64]
    lo: NDArray[np.float64]
    hi: NDArray[np.float64]
    is_cut_short: bool
    """Whether it ends early, at the first time that is too distorted to be given."""


class _Mixture:
    """Times in rising order, each with the share of the weight that lies at or below it."""

    def __init__(self, cells: Sequence[Times], weights: NDArray[np.float64]) -> None:
        times = np.concatenate([np.empty(0), *cells])
        order = np.argsort(times, kind="stable")
        self.times, self.shares = times[order], np.cumsum(weights[order])

    def at(self, share: float) -> float:
        if not 0 < share <= 1:
            return nan
        time = float(self.times[min(np.searchsorted(self.shares, share - _ROUNDING), len(self.times) - 1)])
        return time if isfinite(time) and time > 0 else nan

    def shares_by(self, times: Times) -> NDArray[np.float64]:
        return np.minimum(self.shares[np.searchsorted(self.times, times, side="right") - 1], 1).round(9)


class Pool:
    """Cells that each weigh the same, whatever their numbers of samples. Of one cell, it is that cell.

    Its intervals are those of `n` samples drawn from the mixture, where `n` is what the weights are worth
    (Kish). A fixed number from each cell varies less than that, so they err on the wide side.
    """

    def __init__(self, cells: Sequence[tuple[StageTimes, int]]) -> None:
        """Each cell's times, and how many times it counts. A cell with no sample leaves all unknown."""
        total = sum(count for _, count in cells)
        cells = cells if all(len(times.measured) > times.missing for times, _ in cells) else []
        sizes = [(len(times.measured), count) for times, count in cells]
        weights = np.concatenate([np.empty(0), *(np.full(n, count / total / n) for n, count in sizes)])
        self._measured = _Mixture([times.measured for times, _ in cells], weights)
        self._punctual = _Mixture([times.punctual for times, _ in cells], weights)
        self._least = _Mixture([times.least for times, _ in cells], weights)
        self.n = round(1 / np.square(weights).sum()) if cells else 0

    def is_distorted(self, share: float) -> bool:
        return self.n > 0 and is_distorted(self._measured.at(share), np.nan_to_num(self._punctual.at(share)))

    def percentile(self, percent: int) -> Estimate:
        if not self.n or self.is_distorted(percent / 100):
            return UNKNOWN
        _, lo, hi = ranks(self.n, percent, _TAIL)
        measured = self._measured
        return Estimate(measured.at(percent / 100), self._least.at(lo / self.n), measured.at(hi / self.n))

    def cdf(self, most_steps: int) -> Cdf:
        """With the Clopper–Pearson interval at each point. It keeps the first point and the last."""
        times, shares = self._measured.times, self._measured.shares
        finished = np.flatnonzero(np.isfinite(times))
        steps = np.floor(shares[finished] * most_steps + _ROUNDING * most_steps)
        kept = finished[(np.diff(steps, prepend=-1) > 0) | (finished == len(finished) - 1)]
        share = np.minimum(shares[kept], 1).round(9)
        end = next((place for place, one in enumerate(share) if self.is_distorted(one)), len(kept))
        share, most = share[:end], self._least.shares_by(times[kept[:end]])
        lo = betaincinv(share * self.n, (1 - share) * self.n + 1, _TAIL)
        hi = np.where(
            most == 1,
            1.0,
            betaincinv(most * self.n + 1, np.where(most == 1, 1, (1 - most) * self.n), 1 - _TAIL),
        )
        return Cdf(times[kept[:end]], share, np.asarray(lo, np.float64), hi, end < len(kept))
