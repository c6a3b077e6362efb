"""Computes the interval of a percentile's increase where both profiles have met the same clients."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isfinite, nan

import numpy as np
from numpy.typing import NDArray

from .estimates import Estimate
from .pooling import WEIGHT_TOLERANCE
from .stage_times import StageTimes, Times

# Many clients get fewer resamples, so that the resampled counts stay within this many numbers.
_RESAMPLES, _MIN_RESAMPLES, _MAX_COUNTS = 2000, 200, 10**7
# A bootstrap's interval is too narrow unless this many clients lie on each side of the percentile.
_MIN_BEYOND = 20
# Beside a step in the distribution, as loss makes, a bootstrap's 95% interval covers only about 92%. So each
# end leaves out only this share of what it could.
_SHARE_OF_TAIL = 0.4


@dataclass(frozen=True)
class ClientTimes:
    """A profile's times, with a row for each client and a column for each cell of its mix."""

    measured: Times
    undistorted: Times
    weights: NDArray[np.float64]
    """The share of each column."""
    mixed_values: Mapping[str, Sequence[object]] = field(default_factory=dict[str, Sequence[object]])
    """For each key in which the columns differ, such as the payload, the value of each."""


@dataclass(frozen=True)
class PairedTimes:
    """The times of a profile and of its baseline, whose rows are the same clients."""

    new: ClientTimes
    old: ClientTimes

    @cached_property
    def _resampled(self) -> list[Times]:
        """Returns the 99 percentiles of each of many bootstrap samples of the clients, for four kinds of
        time.
        """
        n = len(self.new.measured)
        resamples = max(_MIN_RESAMPLES, min(_RESAMPLES, _MAX_COUNTS // n))
        rows = np.arange(resamples)[:, None]
        drawn = np.random.default_rng(0).integers(n, size=(resamples, n)) + n * rows
        counts = np.bincount(drawn.ravel(), minlength=resamples * n).reshape(resamples, n).astype(np.int16)

        def percentiles(times: Times, weights: NDArray[np.float64]) -> Times:
            order = np.argsort(times, axis=None)
            # Each resample's shares run from its own number to the next, so that one search serves all.
            shares = (
                np.cumsum(counts[:, order // len(weights)] * (weights[order % len(weights)] / n), axis=1)
                + rows
            )
            found = np.searchsorted(shares.ravel(), rows + np.arange(1, 100) / 100 - WEIGHT_TOLERANCE)
            return times.ravel()[order][found % len(order)]

        return [
            percentiles(t, side.weights)
            for side in (self.new, self.old)
            for t in (side.measured, side.undistorted)
        ]

    def _matching_columns(self) -> Iterator[tuple[Times, Times, float]]:
        """Pairs the cells that agree in the keys which both profiles mix, and gives each pair its share.

        A client that fetches a large payload, or that resumes, does so with either profile.
        """
        new, old = self.new, self.old
        for column, weight in enumerate(new.weights):
            agreement = np.zeros(len(old.weights))
            for key in new.mixed_values.keys() & old.mixed_values.keys():
                agreement += [value == new.mixed_values[key][column] for value in old.mixed_values[key]]
            shares = np.where(agreement == agreement.max(), old.weights, 0)
            for other in np.flatnonzero(shares):
                yield new.measured[:, column], old.measured[:, other], weight * shares[other] / shares.sum()

    def increases(self, *, in_percent: bool) -> list[tuple[StageTimes, float]]:
        """Returns each client's own increase, with a weight, for each pair of matching cells.

        A client that fails with only one of the two has the largest or the least increase, and with both
        none.
        """
        parts: list[tuple[StageTimes, float]] = []
        for new, old, weight in self._matching_columns():
            with np.errstate(invalid="ignore"):
                rises = 100 * (new / old - 1) if in_percent else new - old
            least = rises[np.isfinite(rises)].min(initial=0)
            ordered = np.sort(np.nan_to_num(rises, nan=0, posinf=inf, neginf=least))
            parts.append((StageTimes(ordered, ordered), float(weight)))
        return parts

    def narrowed(self, unpaired: Estimate, percent: int, tail: float, *, in_percent: bool) -> Estimate:
        """Gives an increase its bootstrap interval. With too few samples, it keeps the unpaired one."""
        if (
            not unpaired.is_bounded
            or len(self.new.measured) * min(percent, 100 - percent) < 100 * _MIN_BEYOND
        ):
            return unpaired
        new, new_least, old, old_least = (each[:, percent - 1] for each in self._resampled)

        def end(higher: Times, lower: Times, unknown: float) -> float:
            with np.errstate(invalid="ignore", divide="ignore"):
                rises = 100 * (higher / lower - 1) if in_percent else higher - lower
            rises = np.sort(np.where(np.isfinite(higher + lower) & np.isfinite(rises), rises, unknown))
            outside = int(_SHARE_OF_TAIL * tail * len(rises))
            return found if isfinite(found := float(rises[outside if unknown < 0 else -1 - outside])) else nan

        return Estimate(
            unpaired.value,
            min(end(new_least, old, -inf), unpaired.value),
            max(end(new, old_least, inf), unpaired.value),
        )
