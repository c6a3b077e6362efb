"""This module computes one mark of a figure, from one cell or from several cells that are pooled."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.pooling import Cdf, PooledDistribution
from ...experiments.values.metrics import QuantityKind
from ..summaries.comparison import Comparison
from ..summaries.summary_row import exact_estimate
from .figure_plan import Point

# A CDF is drawn and stored in at most this many steps, however many samples it has.
_CDF_STEPS = 250


class PlottedValue:
    """A `PlottedValue` is one point, bar, heat map tile or CDF. Its points differ only in their cells."""

    def __init__(self, comparison: Comparison, points: Sequence[Point]) -> None:
        self._comparison, self._metric = comparison, points[0].metric
        self.cells = [point.cell for point in points]

    @property
    def is_distorted(self) -> bool:
        share = (self._metric.percentile or 50) / 100
        return self._metric.is_time and any(pool.is_distorted(share) for pool in self._pools)

    @cached_property
    def cdf(self) -> Cdf:
        if not self._metric.increase:
            return self._pools[0].cdf(_CDF_STEPS)
        pairs = [
            self._comparison.summaries[cell].paired_times(self._metric.quantity.name) for cell in self.cells
        ]
        in_percent = self._metric.increase == "pct"
        parts = [part for pair in pairs if pair for part in pair.increases(in_percent=in_percent)]
        return PooledDistribution(parts if all(pairs) else [], is_paired=True).cdf(_CDF_STEPS)

    @cached_property
    def estimate(self) -> Estimate:
        metric, comparison, cells = self._metric, self._comparison, self.cells
        if len(cells) == 1 or (metric.increase and all(comparison.baselines[cell] == cell for cell in cells)):
            return comparison.estimate(cells[0], metric)
        if metric.quantity.kind is QuantityKind.PER_CELL:
            return self._pooled_count()
        pooled = [pool.percentile(metric.percentile or 50) for pool in self._pools]
        if not metric.increase:
            return pooled[0]
        increase = estimates.increase_percent if metric.increase == "pct" else estimates.increase
        return increase(*pooled) if pooled else UNKNOWN

    def _pooled_count(self) -> Estimate:
        """Returns the sum of a count of samples, and the mean of a failure rate or of a chain's size."""
        each = [self._comparison.estimate(cell, self._metric) for cell in self.cells]
        total = Estimate(*map(sum, zip(*each, strict=True)))
        if not self._metric.unit:
            return exact_estimate(total.value)
        return Estimate(*(number / len(each) for number in total))

    @cached_property
    def _pools(self) -> list[PooledDistribution]:
        """Returns the pooled samples of the cells, followed for an increase by those of their baselines.

        The list is empty if an increase is asked for and one of the cells has none.
        """
        summaries, quantity = self._comparison.summaries, self._metric.quantity
        is_paired = bool(self.cells[0].draws)
        if not self._metric.increase:
            parts = [
                part for c in self.cells for part in summaries[c].samples.weighted_distributions(quantity)
            ]
            return [PooledDistribution(parts, is_paired=is_paired)]
        pairs = [pair for cell in self.cells if (pair := summaries[cell].cell_and_baseline)]
        if len(pairs) < len(self.cells):
            return []
        # A baseline that serves several of the cells gets that much more weight in the pool. Its samples are
        # added only once, because repeating them would narrow the interval.
        keys = [old.positions.tobytes() for _, old in pairs]
        distinct = dict(zip(keys, (old for _, old in pairs), strict=True))
        sides = (
            [(new, 1) for new, _ in pairs],
            [(distinct[key], count) for key, count in Counter(keys).items()],
        )
        return [
            PooledDistribution(
                [
                    (t, count * weight)
                    for s, count in side
                    for t, weight in s.weighted_distributions(quantity)
                ],
                is_paired=is_paired,
            )
            for side in sides
        ]
