"""Gives the samples of several cells, each with its weight, the interface of one cell's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..cells.cell import Cell
from ..statistics.estimates import Estimate
from ..statistics.pooling import PooledDistribution
from ..statistics.stage_times import StageTimes
from ..values.metrics import QUANTITIES, Quantity
from .cell_samples import CellSamples

WeightedSamples = Sequence[tuple[CellSamples, float]]


@dataclass(frozen=True)
class MixedSamples(CellSamples):
    """The samples of a mixture. Its columns hold those of all its cells, and its percentiles are weighted."""

    components: WeightedSamples = ()
    uncovered_share: float = 0
    """The share of the weights for which the sweep has no cell. If there is any, no percentile is known."""
    _pools: dict[Quantity, PooledDistribution] = field(default_factory=dict[Quantity, PooledDistribution])

    @classmethod
    def of(cls, cell: Cell, components: WeightedSamples, uncovered_share: float) -> "MixedSamples":
        each = [samples for samples, _ in components]
        hosts = list({host.name: host for samples in each for host in samples.hosts}.values())
        owed, missing = sum(samples.owed for samples in each), sum(samples.missing for samples in each)
        rows = np.concatenate([samples.positions for samples in each])
        return cls(cell, hosts, owed, missing, each[0]._column, rows, components, uncovered_share)

    @property
    def weighted_cells(self) -> WeightedSamples:
        return self.components

    def weighted_distributions(self, quantity: Quantity) -> list[tuple[StageTimes, float]]:
        absent = [(StageTimes.from_samples(np.empty(0)), self.uncovered_share)] * bool(self.uncovered_share)
        return super().weighted_distributions(quantity) + absent

    def _pool(self, quantity: Quantity) -> PooledDistribution:
        if quantity not in self._pools:
            parts = self.weighted_distributions(quantity)
            self._pools[quantity] = PooledDistribution(parts, is_paired=bool(self.cell.draws))
        return self._pools[quantity]

    def percentile(self, quantity: Quantity, percent: int, tail: float) -> Estimate:
        return self._pool(quantity).percentile(percent, tail)

    def is_distorted(self, time: str, percent: int) -> bool:
        return self._pool(QUANTITIES[time]).is_distorted(percent / 100)

    def failure_percent(self, tail: float) -> Estimate:
        return self._pool(QUANTITIES["ttlb"]).percent_above(tail=tail)

    @cached_property
    def batches(self) -> frozenset[int]:
        """The batches that measured all of its cells."""
        return frozenset[int].intersection(*(samples.batches for samples, _ in self.components))

    def in_batches(self, batches: Iterable[int]) -> "MixedSamples":
        kept = list(batches)
        return self.of(self.cell, [(s.in_batches(kept), w) for s, w in self.components], self.uncovered_share)
