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
        return self._pools[0].cdf(_CDF_STEPS)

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
        each = [vars(self._comparison.estimate(cell, self._metric)).values() for cell in self.cells]
        total = Estimate(*map(sum, zip(*each, strict=True)))
        if not self._metric.unit:
            return exact_estimate(total.value)
        return Estimate(*(number / len(each) for number in vars(total).values()))

    @cached_property
    def _pools(self) -> list[PooledDistribution]:
        """Returns the pooled samples of the cells, followed for an increase by those of their baselines.

        The list is empty if an increase is asked for and one of the cells has none.
        """
        summaries, quantity = self._comparison.summaries, self._metric.quantity
        if not self._metric.increase:
            return [
                PooledDistribution(
                    [(summaries[cell].samples.distribution(quantity), 1) for cell in self.cells]
                )
            ]
        pairs = {cell: pair for cell in self.cells if (pair := summaries[cell].cell_and_baseline)}
        if len(pairs) < len(self.cells):
            return []
        # A baseline that serves several of the cells gets that much more weight in the pool. Its samples are
        # added only once, because repeating them would narrow the interval.
        new, old = ([pair[side].distribution(quantity) for pair in pairs.values()] for side in (0, 1))
        baselines = (self._comparison.baselines[cell] for cell in pairs)
        keys = list(zip(baselines, (times.measured.tobytes() for times in old), strict=True))
        distinct = dict(zip(keys, old, strict=True))
        return [
            PooledDistribution([(t, 1) for t in new]),
            PooledDistribution([(distinct[k], n) for k, n in Counter(keys).items()]),
        ]
