"""This module says who pays in a population: how many clients wait how much longer, and in which groups."""

from collections.abc import Iterator

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ...experiments.statistics.pooling import PooledDistribution
from ...experiments.trials.from_cells import link_of
from ...experiments.values.metrics import Metric
from ..summaries.cell_names import CellLabels, join_as_prose
from ..summaries.comparison import Comparison
from ..summaries.metric_columns import whole_connection_time
from ..summaries.overall import MAX_GROUPS
from .wording import Finding, interval_phrase, time_phrase

_LIMITS_MS, _LIMIT_PCT = (10, 100), 10
_GROUPS_NAMED, _CLIENTS_CHECKED = 3, 200


def population_findings(measured: Comparison) -> Iterator[Finding]:
    """Yields a finding for each compared cell of a population, and then those by each kept column."""
    if not (
        (draws := measured.cells[0].draws) and (cells := (comparison := measured.overall()).compared_cells)
    ):
        return
    labels, time = CellLabels(comparison.results.sweep, cells), whole_connection_time(cells)
    keys = list(dict.fromkeys(["profile", *labels.unplaced_keys()]))
    for cell in cells:
        if text := _describe_shares(comparison, cell, time.name, time.phrase):
            yield Finding(f"Who pays for {labels.combined_label(keys, cell)}", text)
    for column in (name for name, texts in draws.columns.items() if 1 < len(set(texts)) <= MAX_GROUPS):
        yield from _describe_groups(measured.overall(column), column, Metric(time, 50))


def _describe_shares(comparison: Comparison, cell: Cell, time: str, phrase: str) -> str:
    if not (pair := comparison.summaries[cell].paired_times(time)):
        return ""
    in_ms, in_percent = (
        PooledDistribution(pair.increases(in_percent=flag), is_paired=True) for flag in (False, True)
    )

    def share(pool: PooledDistribution, limit: float, what: str) -> str:
        found = pool.percent_above(float(np.nextafter(limit, 0)))
        return f"{found.value:.1f}% ({interval_phrase(found, '.1f')}) wait at least {what} longer"

    shares = [
        *(share(in_ms, ms, f"{ms} ms") for ms in _LIMITS_MS),
        share(in_percent, _LIMIT_PCT, f"{_LIMIT_PCT}%"),
    ]
    sooner_pct = 100 - in_ms.percent_above(-_LIMITS_MS[0]).value
    chance = " Under loss or jitter, some of each share is chance." * any(
        link_of(client).is_random for client in cell.sampled_cells(_CLIENTS_CHECKED)
    )
    return (
        f"Of the clients, by the {phrase} of one sample each, {join_as_prose(shares)}. "
        f"{sooner_pct:.1f}% gain {_LIMITS_MS[0]} ms or more.{chance}"
    )


def _describe_groups(grouped: Comparison, column: str, metric: Metric) -> Iterator[Finding]:
    """Names the groups with the largest increase, and says whether their order is resolved too."""
    labels = CellLabels(grouped.results.sweep, grouped.compared_cells)
    keys = [key for key in dict.fromkeys(["profile", *labels.unplaced_keys()]) if key != "link"]
    by_series: dict[str, dict[str, Estimate]] = {}
    for cell in grouped.compared_cells:
        rises = by_series.setdefault(labels.combined_label(keys, cell), {})
        rises[cell.link_name] = grouped.increases_in(cell, metric)[0]
    for name, rises in by_series.items():
        resolved = [group for group, rise in rises.items() if rise.is_bounded and rise.lo > 0]
        if not resolved:
            continue
        # A group with few clients may pay most without its rise being resolved.
        known = [group for group, rise in rises.items() if rise.value > 0]
        largest = sorted(known, key=lambda group: -rises[group].value)[:_GROUPS_NAMED]
        intervals = {group: interval_phrase(rises[group], "+,.1f") for group in resolved}
        listed = (f"{g} {rises[g].value:+,.1f} ms ({intervals.get(g, 'not resolved')})" for g in largest)
        rivals = sum(not rise.hi < rises[largest[0]].lo for rise in rises.values()) - 1
        doubt = f" It takes more samples to tell the first from {rivals:,} of the others." * bool(rivals)
        scope = (
            f"The {time_phrase(metric)} has a resolved rise for {len(resolved):,} of {len(rises):,} values"
        )
        yield Finding(f"{name}, by {column}", f"{scope}, and rises most for {'; '.join(listed)}.{doubt}")
