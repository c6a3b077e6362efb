"""This module decides which increases a report may call resolved.

One 95% interval in twenty misses by chance, and under loss such a miss can be a whole second. A report that
led with the largest of hundreds of increases would often lead with one. So on links with loss or jitter, the
5% is divided among all the comparisons (Bonferroni's correction).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ...experiments.statistics.order_statistics import TAIL
from ...experiments.trials.from_cells import varies_by_chance
from ...experiments.values.metrics import Metric
from ..summaries.comparison import Comparison

NO_CHANGE_PCT = 1


class Resolution(Enum):
    """A `Resolution` says what the confidence interval of an increase shows."""

    RESOLVED = auto()
    """The interval excludes 0."""
    SAME = auto()
    """The interval includes 0, and lies within `NO_CHANGE_PCT` of it."""
    UNRESOLVED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Effect:
    """An `Effect` is the increase of one metric of one cell over the cell's baseline."""

    cell: Cell
    metric: Metric
    absolute: Estimate
    percent: Estimate
    deciding_percent: Estimate
    """This is the increase with the interval that decides its resolution, which may be wider than 95%."""
    resolution: Resolution

    @property
    def is_negligible(self) -> bool:
        return _is_negligible(self.percent)


def _is_negligible(percent: Estimate) -> bool:
    return percent.lo >= -NO_CHANGE_PCT and percent.hi <= NO_CHANGE_PCT


def find_effects(comparison: Comparison, wanted: Sequence[tuple[Cell, Metric]]) -> list[Effect]:
    """Returns the effect for each pair of a cell and a metric."""
    random_cells = {c for c, _ in wanted if varies_by_chance(c) or varies_by_chance(comparison.baselines[c])}
    shared_tail = TAIL / max(1, sum(cell in random_cells for cell, _ in wanted))
    effects: list[Effect] = []
    for cell, metric in wanted:
        deciding = absolute, percent = comparison.increases_in(cell, metric)
        if cell in random_cells:
            deciding = comparison.increases_in(cell, metric, shared_tail)
        if isnan(absolute.value):
            resolution = Resolution.UNKNOWN
        # A count that was zero has no increase in percent.
        elif deciding[not isnan(percent.value)].excludes_zero:
            resolution = Resolution.RESOLVED
        else:
            resolution = Resolution.SAME if _is_negligible(percent) else Resolution.UNRESOLVED
        effects.append(Effect(cell, metric, absolute, percent, deciding[1], resolution))
    return effects


def largest_resolved(effects: Sequence[Effect]) -> Effect | None:
    """Returns the resolved effect that is largest in percent.

    A higher percentile of a cell counts only if it shows more than the cell's lowest percentile does.
    """
    resolved = [effect for effect in effects if effect.resolution is Resolution.RESOLVED]
    lowest = {
        (e.cell, e.metric.quantity): e for e in sorted(resolved, key=lambda e: -(e.metric.percentile or 0))
    }

    def shows_more(effect: Effect) -> bool:
        other = lowest[effect.cell, effect.metric.quantity]
        return other is effect or effect.percent.lo > other.percent.hi or effect.percent.hi < other.percent.lo

    return max(filter(shows_more, resolved), key=lambda effect: abs(effect.percent.value), default=None)


def leading_effect(effects: Sequence[Effect]) -> Effect | None:
    """Returns the effect with which a finding opens: the largest, but for a page or a mixture that on the
    TTLB.
    """
    on_page = largest_resolved(
        [e for e in effects if (e.cell.page or e.cell.mixed) and e.metric.quantity.name == "ttlb"]
    )
    return on_page or largest_resolved(effects)
