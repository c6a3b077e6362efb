"""Computes percentiles and CDFs of several cells together, as a figure's `pool` asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from .estimates import UNKNOWN, Estimate
from .order_statistics import TAIL, percentile_ranks
from .stage_times import StageTimes, Times, is_distorted

# Rounding errors in a sum of weights are far smaller than this, and the weight of one sample is far larger.
_WEIGHT_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Cdf:
    """For each time, the share of all samples that had finished by then, with its 95% interval. Failures keep
    it below 1.
    """

    times: Times
    share: NDArray[np.float64]
    """A share is NaN if its time is too distorted to be reported. Its interval still holds."""
    lo: NDArray[np.float64]
    hi: NDArray[np.float64]


class _WeightedTimes:
    """The sorted times of several cells, each time with the cumulative share of the weight up to it."""

    def __init__(self, cells: Sequence[Times], weights: NDArray[np.float64]) -> None:
        times = np.concatenate([np.empty(0), *cells])
        order = np.argsort(times, kind="stable")
        self.times, self.shares = times[order], np.cumsum(weights[order])

    def quantile(self, share: float) -> float:
        if not 0 < share <= 1:
            return nan
        time = float(self.times.take(np.searchsorted(self.shares, share - _WEIGHT_TOLERANCE), mode="clip"))
        return time if isfinite(time) else nan

    def cdf_at(self, times: Times) -> NDArray[np.float64]:
        return np.minimum(self.shares[np.searchsorted(self.times, times, side="right") - 1], 1).round(9)


class PooledDistribution:
    """The samples of several cells as one distribution, in which each cell has the same weight whatever its
    sample count.

    The intervals are those of `n` independent samples from the mixture, where `n` is Kish's effective sample
    size. A fixed number of samples from each cell varies less than that, so the intervals err on the wide
    side.
    """

    def __init__(self, cells: Sequence[tuple[StageTimes, int]]) -> None:
        """Takes each cell's times and the number of times that the cell counts. If a cell has no samples,
        every result is unknown.
        """
        total = sum(count for _, count in cells)
        cells = cells if all(len(times.measured) > times.missing for times, _ in cells) else []
        sizes = [(len(times.measured), count) for times, count in cells]
        weights = np.concatenate([np.empty(0), *(np.full(n, count / total / n) for n, count in sizes)])
        self._measured = _WeightedTimes([times.measured for times, _ in cells], weights)
        self._undistorted = _WeightedTimes([times.undistorted for times, _ in cells], weights)
        self._lowest = _WeightedTimes([times.lower_bounds for times, _ in cells], weights)
        self.n = round(1 / np.square(weights).sum()) if cells else 0

    def is_distorted(self, share: float) -> bool:
        measured, undistorted = self._measured.quantile, self._undistorted.quantile
        return self.n > 0 and is_distorted(measured(share), np.nan_to_num(undistorted(share)))

    def percentile(self, percent: int) -> Estimate:
        if not self.n or self.is_distorted(percent / 100):
            return UNKNOWN
        _, lo, hi = percentile_ranks(self.n, percent)
        measured, lowest = self._measured.quantile, self._lowest.quantile
        # A zero that was never measured stands for a sample of which nothing is known.
        low = lowest(lo / self.n) or (0 if measured(lo / self.n) == 0 else nan)
        return Estimate(measured(percent / 100), low, measured(hi / self.n))

    def cdf(self, max_steps: int) -> Cdf:
        """Returns the CDF with the Clopper–Pearson interval at each point. It is thinned to about
        `max_steps`, and keeps both ends.
        """
        times, shares = self._measured.times, self._measured.shares
        finished = np.flatnonzero(np.isfinite(times))
        steps = np.floor(shares[finished] * max_steps + _WEIGHT_TOLERANCE * max_steps)
        kept = finished[(np.diff(steps, prepend=-1) > 0) | (finished == len(finished) - 1)]
        share = np.minimum(shares[kept], 1).round(9)
        highest_share = self._lowest.cdf_at(times[kept])
        lo = betaincinv(share * self.n, (1 - share) * self.n + 1, TAIL)
        hi = np.where(
            highest_share == 1,
            1.0,
            betaincinv(
                highest_share * self.n + 1,
                np.where(highest_share == 1, 1, (1 - highest_share) * self.n),
                1 - TAIL,
            ),
        )
        known = np.where([self.is_distorted(value) for value in share], nan, share)
        return Cdf(times[kept], known, np.asarray(lo, np.float64), hi)
