"""This module writes the findings of a report: sentences that say what the results show, and why.

Every claim rests on a confidence interval, never on a value alone, and nothing is said about a value that was
not measured. `series_writer.py` words the findings, and this module chooses and orders them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.figures import Figure
from ...experiments.values.axes import PAYLOAD, REQUESTS
from ...experiments.values.metrics import QUANTITIES, Metric
from ..summaries.comparison import Comparison
from ..summaries.metric_columns import headline_percentiles
from .cost_findings import cost_findings
from .effects import NO_CHANGE_PCT, Effect, find_effects, leading_effect
from .series_writer import SeriesWriter
from .wording import Finding

_MAX_SERIES_NAMED = 6


@dataclass(frozen=True)
class Findings:
    """`Findings` is the opening of a report."""

    times: list[Finding]
    """There is one for each series that has a resolved effect, the largest effect first."""
    rankings: list[Finding]
    """Each lists the profiles on one link by their increase in the metric of the first finding."""
    remainder: str
    """The remainder has a sentence on what is unchanged, and one on what is not resolved."""
    costs: list[Finding]
    setting: str
    leading_cell: Cell | None
    """The first finding is about this cell. It is None if no effect is resolved."""


def state_findings(comparison: Comparison, figures: Sequence[Figure] = ()) -> Findings:
    """States what the results show about the handshake and the TTLB, and about each metric of the figures."""
    writer = SeriesWriter(comparison)
    figure_metrics = [
        m for f in figures for metric in f.metrics for m in metric.at_percentiles(f.percentiles) or [metric]
    ]
    costs, wanted = (
        list(cost_findings(comparison, figure_metrics)),
        list(_times_to_state(comparison, figure_metrics)),
    )
    setting = f"Throughout: {shared}." if (shared := writer.labels.shared_settings_label()) else ""
    if not comparison.compared_cells:
        remainder = "No cell has a baseline but itself, so there are times and no increases."
        return Findings(writer.describe_times(wanted), [], remainder, costs, setting, None)
    effects = find_effects(comparison, wanted)
    by_series: dict[str, list[Effect]] = {}
    for effect in effects:
        by_series.setdefault(writer.series_name(effect.cell), []).append(effect)
    largest = {name: effect for name, its in by_series.items() if (effect := leading_effect(its))}
    ranked = sorted(largest, key=lambda name: -abs(largest[name].percent.value))
    stated = [name for rank, name in enumerate(ranked) if not (rank and largest[name].is_negligible)]
    times = [Finding(name, writer.describe_series(by_series[name], rank)) for rank, name in enumerate(stated)]
    unchanged = [n for n, its in by_series.items() if n not in stated and all(e.is_negligible for e in its)]
    remainder = " ".join([*_describe_unchanged(unchanged), *writer.describe_unresolved(effects)])
    leading = largest[ranked[0]] if ranked else None
    rankings = list(writer.rank_profiles(effects, leading)) if leading else []
    return Findings(times, rankings, remainder, costs, setting, leading and leading.cell)


def _times_to_state(
    comparison: Comparison, figure_metrics: Sequence[Metric]
) -> Iterator[tuple[Cell, Metric]]:
    """Yields each cell with each percentile of a time that the findings go by."""
    cells = comparison.compared_cells or comparison.cells
    metrics = [Metric(QUANTITIES["handshake"]), Metric(QUANTITIES["ttlb"])]
    metrics += (replace(metric, increase="") for metric in figure_metrics if metric.is_time)
    # The handshake does not depend on the payload, so it is stated once: at the least payload at which
    # its increase is known.
    ordered = sorted(
        cells,
        key=lambda c: (
            not isnan(comparison.median_increase_pct(c, "handshake").value),
            -c[PAYLOAD],
            -c[REQUESTS],
        ),
    )
    for_handshake = set(
        {cell.with_value(PAYLOAD, 0).with_value(REQUESTS, 1): cell for cell in ordered}.values()
    )
    for cell in cells:
        own = headline_percentiles(comparison.results.sweep, [cell])
        for metric in dict.fromkeys(each for time in metrics for each in time.at_percentiles(own)):
            if cell in for_handshake if metric.ends_with_handshake else cell[PAYLOAD]:
                yield cell, metric


def _describe_unchanged(names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"The measured times are the baseline's to within {NO_CHANGE_PCT}% for {_list_some(names)}."


def _list_some(names: Sequence[str]) -> str:
    others = len(names) - _MAX_SERIES_NAMED
    return "; ".join(names[:_MAX_SERIES_NAMED]) + f"; and {others:,} more" * (others > 0)
