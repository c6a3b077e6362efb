"""Percentiles, increases and CDFs with their 95% intervals. No distribution is assumed.

A failed sample is an infinite time. NaN means not known: it is what a rank among the failures gives,
or an end of an interval that the samples cannot bound, and it passes to all that rests on it.
"""

from dataclasses import dataclass
from math import exp, hypot, isfinite, log, nan

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from ..experiments.ranks import ranks

Times = NDArray[np.float64]

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    value: float
    lo: float
    hi: float


UNKNOWN = Estimate(nan, nan, nan)


def percentile(ordered: Times, percent: int) -> Estimate:
    """By nearest rank, so always a time that was measured, between two order statistics."""

    def at(rank: int) -> float:
        return float(ordered[rank - 1]) if 1 <= rank <= len(ordered) and isfinite(ordered[rank - 1]) else nan

    return Estimate(*map(at, ranks(len(ordered), percent, _TAIL)))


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


@dataclass(frozen=True)
class Cdf:
    """The share of all attempts that had finished by each time. With failures it stops short of 1."""

    times: Times
    share: NDArray[np.float64]
    lo: NDArray[np.float64]
    hi: NDArray[np.float64]


def cdf(ordered: Times) -> Cdf:
    """With the Clopper–Pearson interval at each point."""
    n, times = len(ordered), ordered[np.isfinite(ordered)]
    count = np.arange(1.0, len(times) + 1)
    lo = betaincinv(count, n - count + 1, _TAIL)
    hi = np.where(count == n, 1.0, betaincinv(count + 1, np.maximum(n - count, 1), 1 - _TAIL))
    return Cdf(times, count / n, np.asarray(lo, np.float64), hi)
