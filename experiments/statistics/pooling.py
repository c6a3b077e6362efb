"""x"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from .estimates import UNKNOWN, Estimate
from .order_statistics import TAIL, percentile_ranks
from .stage_times import StageTimes, Times, is_distorted

# Sums of weights are exact to far better than this, and one sample weighs far more.
_ROUNDING = 1e-10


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
        self._punctual = _Mixture([times.undistorted for times, _ in cells], weights)
        self._least = _Mixture([times.least for times, _ in cells], weights)
        self.n = round(1 / np.square(weights).sum()) if cells else 0

    def is_distorted(self, share: float) -> bool:
        return self.n > 0 and is_distorted(self._measured.at(share), np.nan_to_num(self._punctual.at(share)))

    def percentile(self, percent: int) -> Estimate:
        if not self.n or self.is_distorted(percent / 100):
            return UNKNOWN
        _, lo, hi = percentile_ranks(self.n, percent)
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
        lo = betaincinv(share * self.n, (1 - share) * self.n + 1, TAIL)
        hi = np.where(
            most == 1,
            1.0,
            betaincinv(most * self.n + 1, np.where(most == 1, 1, (1 - most) * self.n), 1 - TAIL),
        )
        return Cdf(times[kept[:end]], share, np.asarray(lo, np.float64), hi, end < len(kept))
