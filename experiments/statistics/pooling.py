"""Computes percentiles and CDFs of several cells together, for `--overall` and for a figure's `pool`."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np
import scipy
from numpy.typing import NDArray

from .estimates import UNKNOWN, Estimate
from .order_statistics import TAIL
from .stage_times import StageTimes, Times, is_distorted

# Rounding errors in a sum of weights are far smaller than this, and the weight of one sample is far larger.
WEIGHT_TOLERANCE = 1e-10
_LARGEST_TIME = 1e300
Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Cdf:
    """For each time, the share of all samples that had finished by then, with its 95% interval. Failures keep
    it below 1.
    """

    times: Times
    share: Shares
    """A share is NaN if its time is too distorted to be reported. Its interval still holds."""
    lo: Shares
    hi: Shares


class _WeightedTimes:
    """The sorted times of several cells, each time with the cumulative share of the weight up to it."""

    def __init__(self, cells: Sequence[Times], weights: Shares, is_paired: bool) -> None:
        self._cells, self._weights, self._is_paired = cells, weights[:, None], is_paired
        self._sizes = np.array([len(times) for times in cells], dtype=np.int64)
        times = np.concatenate([np.empty(0), *cells])
        order = np.argsort(times, kind="stable")
        self.times, self.shares = (
            times[order],
            np.cumsum(np.repeat(weights / self._sizes, self._sizes)[order]),
        )

    def quantile(self, share: float) -> float:
        return self._time_at(int(np.searchsorted(self.shares, share - WEIGHT_TOLERANCE)))

    def _time_at(self, index: int) -> float:
        return float(self.times[index]) if index < len(self.times) and isfinite(self.times[index]) else nan

    def share_bound(self, times: Times, tail: float, *, is_upper: bool) -> Shares:
        """Returns one end of the interval of the true share up to each time.

        Each cell's share has its Clopper–Pearson interval, and the weighted margins add in quadrature (Zou
        and Donner, Statistics in Medicine 27, 2008). Those of cells that met the same clients simply add.
        """
        counts, n = (
            np.array([cell.searchsorted(times, "right") for cell in self._cells]),
            self._sizes[:, None],
        )
        beyond = n - counts if is_upper else counts
        least = np.where(beyond > 0, scipy.special.betaincinv(np.maximum(beyond, 1), n - beyond + 1, tail), 0)
        margin = np.linalg.norm(self._weights * (beyond / n - least), 1 if self._is_paired else 2, axis=0)
        return np.clip((self._weights * counts / n).sum(axis=0) + (margin if is_upper else -margin), 0, 1)

    def quantile_bound(self, share: float, tail: float, *, is_upper: bool) -> float:
        """Returns the first time at which the opposite bound of the share reaches it."""

        def reaches(time: float) -> bool:
            return bool(self.share_bound(np.array([time]), tail, is_upper=not is_upper)[0] >= share)

        return (
            nan
            if reaches(-1)
            else self._time_at(
                bisect_left(range(len(self.times)), True, key=lambda at: reaches(self.times[at]))
            )
        )


class PooledDistribution:
    """The samples of several cells as one distribution, in which each cell has its weight whatever its sample
    count. With one cell, the intervals are those of its order statistics.
    """

    def __init__(self, cells: Sequence[tuple[StageTimes, float]], *, is_paired: bool = False) -> None:
        """Takes each cell's times and weight. If a cell has no samples, every result is unknown."""
        self.is_known = bool(cells) and all(len(times.measured) > times.missing for times, _ in cells)
        cells = cells if self.is_known else []
        weights = np.array([weight for _, weight in cells]) / sum(weight for _, weight in cells)
        self._measured = _WeightedTimes([times.measured for times, _ in cells], weights, is_paired)
        self._undistorted = _WeightedTimes([times.undistorted for times, _ in cells], weights, is_paired)
        self._lowest = _WeightedTimes([times.lower_bounds for times, _ in cells], weights, is_paired)

    def is_distorted(self, share: float) -> bool:
        measured, undistorted = self._measured.quantile, self._undistorted.quantile
        return self.is_known and is_distorted(measured(share), np.nan_to_num(undistorted(share)))

    def percentile(self, percent: int, tail: float = TAIL) -> Estimate:
        if not self.is_known or self.is_distorted(share := percent / 100):
            return UNKNOWN
        low = self._lowest.quantile_bound(share, tail, is_upper=False)
        # A zero that was never measured stands for a sample of which nothing is known.
        if low == 0 and self._measured.quantile_bound(share, tail, is_upper=False) != 0:
            low = nan
        return Estimate(
            self._measured.quantile(share), low, self._measured.quantile_bound(share, tail, is_upper=True)
        )

    def percent_above(self, limit: float = _LARGEST_TIME, tail: float = TAIL) -> Estimate:
        """Returns the share of the samples that are above a limit, which by default is those that failed."""
        if not self.is_known:
            return UNKNOWN
        within = self._measured.shares[self._measured.times <= limit].max(initial=0)
        bounds = (
            self._measured.share_bound(np.array([limit]), tail, is_upper=end)[0] for end in (True, False)
        )
        return Estimate(*(round(100 * (1 - float(share)), 7) + 0.0 for share in (within, *bounds)))

    def cdf(self, max_steps: int) -> Cdf:
        """Returns the CDF with an interval at each point. It is thinned to about `max_steps`, and keeps both
        ends.
        """
        times, shares = self._measured.times, self._measured.shares
        finished = np.flatnonzero(np.isfinite(times))
        steps = np.floor(shares[finished] * max_steps + WEIGHT_TOLERANCE * max_steps)
        kept = finished[(np.diff(steps, prepend=-1) > 0) | (finished == len(finished) - 1)]
        share = np.minimum(shares[kept], 1).round(9)
        if not len(kept):
            return Cdf(times[kept], share, share, share)
        # Equal times are one step, whose lower end is drawn no higher than each of its points.
        lo = np.minimum(self._measured.share_bound(times[kept], TAIL, is_upper=False), share)
        known = np.where([self.is_distorted(value) for value in share], nan, share)
        return Cdf(times[kept], known, lo, self._lowest.share_bound(times[kept], TAIL, is_upper=True))
