"""This module formats a metric of some cells as a column of a table, and words the legend of such columns."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan, nan

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.from_cells import varies_by_chance
from ...experiments.values.axes import PAYLOAD
from ...experiments.values.metrics import QUANTITIES, Metric, Quantity
from .comparison import Comparison
from .text_table import UNKNOWN_MARK, Column, format_margins

_NOTES_BY_SYMBOL = {
    "±": "± is the wider side of the 95% interval. A lopsided one shows both sides.",
    "?": "±? means too few samples to tell: they do not bound the interval.",
    "(": "An increase in brackets has an interval that includes 0, so its sign is not known.",
    UNKNOWN_MARK: f"{UNKNOWN_MARK} is not known: the cell has no baseline, or a warning says why.",
}


def whole_connection_time(cells: Sequence[Cell]) -> Quantity:
    """Returns the TTLB, or the handshake if no cell has a payload, because the two are then the same time."""
    return QUANTITIES["ttlb" if any(cell[PAYLOAD] for cell in cells) else "handshake"]


def headline_percentiles(sweep: Sweep, cells: Iterable[Cell]) -> tuple[int, ...]:
    """Returns the sweep's percentiles, or else the median, with p90 if a link has loss or jitter."""
    return sweep.percentiles or ((50, 90) if any(map(varies_by_chance, cells)) else (50,))


def default_table_metrics(comparison: Comparison) -> list[Metric]:
    """Returns the few metrics that a table has unless `--columns` names others."""
    percentiles, time = comparison.results.sweep.percentiles, whole_connection_time(comparison.cells)
    metrics = [Metric(QUANTITIES["handshake"], min(percentiles or [50]))]
    metrics += Metric(time).at_percentiles(percentiles or (50, 90))
    if len(comparison.summaries) > 1:
        metrics += Metric(time, increase="pct").at_percentiles(percentiles or [50])
    failures = [Metric(QUANTITIES["failures"])] * any(
        comparison.summaries[c].failures for c in comparison.cells
    )
    return [Metric(QUANTITIES["n"]), *failures, *dict.fromkeys(metrics)]


def decimals_for(metric: Metric, values: Sequence[float]) -> int:
    """Returns how many decimals to show. Counts have none, and times under 10 ms have two."""
    if metric.unit not in ("ms", "%"):
        return 0
    return 2 if metric.unit == "ms" and not any(abs(value) >= 10 for value in values) else 1


def metric_column(
    comparison: Comparison,
    cells: Sequence[Cell | None],
    metric: Metric,
    heading: str,
    *,
    has_intervals: bool = True,
) -> Column:
    """Returns a metric's column. A row of a pivot that has no cell in this column is left empty."""
    estimates = {cell: comparison.estimate(cell, metric) for cell in cells if cell}
    decimals = decimals_for(metric, [estimate.value for estimate in estimates.values()])

    def text(cell: Cell) -> str:
        if metric.increase and comparison.baselines.get(cell) == cell:
            return "baseline"
        return _format_estimate(estimates[cell], metric, decimals, has_interval=has_intervals)

    values = [estimates.get(cell, UNKNOWN).value if cell else nan for cell in cells]
    return Column(heading, [text(cell) if cell else "" for cell in cells], sort_values=values)


def _format_estimate(estimate: Estimate, metric: Metric, decimals: int, *, has_interval: bool) -> str:
    """Formats a value with its interval. Brackets mark an increase whose interval includes 0."""
    if isnan(estimate.value):
        return UNKNOWN_MARK
    text = f"{estimate.value:{'+' * bool(metric.increase)}z,.{decimals}f}" + "%" * (metric.unit == "%")
    if metric.is_exact or (not decimals and estimate.lo == estimate.hi):
        return text
    text += f" {format_margins(estimate, decimals)}" * has_interval
    return f"({text})" if metric.increase and estimate.is_bounded and not estimate.excludes_zero else text


def legend_notes(columns: Sequence[Column]) -> Iterator[str]:
    """Yields a note for each symbol that the given columns of metrics use."""
    texts = "".join(text for column in columns for text in column.texts).replace("/", "±")
    return (note for symbol, note in _NOTES_BY_SYMBOL.items() if symbol in texts)


def distortion_warnings(comparison: Comparison, metrics: Sequence[Metric]) -> Iterator[str]:
    """Yields a warning for each metric that is withheld in some cell because of distortion."""
    for metric in metrics:
        if withheld := [cell for cell in comparison.cells if comparison.is_distorted(cell, metric)]:
            yield (
                f"distorted: the testbed's own lateness is over a tenth of {metric.title} in "
                f"{len(withheld):,} of {len(comparison.cells):,} cells, so no number is given there: use a "
                "quieter host"
            )
