"""This module writes the findings that are not about times: failures, sizes, counts and CPU times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.values.metrics import QUANTITIES, Metric, QuantityKind
from ..simulation.window_limits import CLIENT_WINDOW_WARNING
from ..summaries.cell_names import CellLabels, join_with_commas
from ..summaries.comparison import Comparison
from ..summaries.metric_columns import decimals_for
from .effects import Effect, Resolution, find_effects
from .wording import Finding, count_phrase, interval_phrase

_ALWAYS_STATED = ("handshake_bytes_down", "handshake_bytes_up", "server_cpu")
_MAX_PROFILES_NAMED = 8


def cost_findings(comparison: Comparison, figure_metrics: Sequence[Metric]) -> Iterator[Finding]:
    """Yields a finding for failures, for each metric of a figure that is no time, and for bytes and CPU."""
    metrics = [replace(metric, increase="") for metric in figure_metrics if not metric.is_time]
    is_asked = any(metric.quantity.name.startswith("failures") for metric in metrics)
    if is_asked or any(comparison.summaries[cell].failures for cell in comparison.cells):
        yield _failure_finding(comparison)
    metrics += (Metric(QUANTITIES[name]) for name in _ALWAYS_STATED)
    for metric in dict.fromkeys(m for m in metrics if not m.quantity.name.startswith("failures")):
        if text := _describe_by_profile(comparison, metric):
            yield Finding(metric.title, text)
    labels = [[caveat.label for caveat in comparison.summaries[cell].caveats] for cell in comparison.cells]
    if limited := sum(CLIENT_WINDOW_WARNING in of_cell for of_cell in labels):
        text = (
            f"In {count_phrase(limited, 'cell')}, {CLIENT_WINDOW_WARNING}, so its initcwnd is not all used."
        )
        yield Finding("Receive window", text)


def _failure_finding(comparison: Comparison) -> Finding:
    cells, summaries = comparison.cells, comparison.summaries
    if not (failures := sum(summaries[cell].failures for cell in cells)):
        return Finding("Failures", "No connection failed.")
    worst = max(cells, key=lambda cell: summaries[cell].failures / max(1, summaries[cell].n))
    labels, rate = (
        CellLabels(comparison.results.sweep, cells),
        comparison.estimate(worst, Metric(QUANTITIES["failures_pct"])),
    )
    name = labels.combined_label(labels.unplaced_keys() or ["profile"], worst)
    return Finding(
        "Failures",
        f"{failures:,} of {sum(summaries[cell].n for cell in cells):,} connections failed. The highest "
        f"rate is {rate.value:.1f}% ({interval_phrase(rate, '.1f')}), for {name}.",
    )


def _describe_by_profile(comparison: Comparison, metric: Metric) -> str:
    """Gives each profile's values of a metric across its cells, and its increase where that is resolved."""
    labels = CellLabels(comparison.results.sweep, comparison.cells)
    compared = comparison.compared_cells if metric.quantity.kind is QuantityKind.PER_SAMPLE else []
    effects = {effect.cell: effect for effect in find_effects(comparison, [(c, metric) for c in compared])}
    by_profile: dict[str, list[Cell]] = {}
    for cell in comparison.cells:
        if not isnan(comparison.estimate(cell, metric).value):
            by_profile.setdefault(labels.label("profile", cell), []).append(cell)

    def describe(name: str, cells: list[Cell]) -> str:
        values = [comparison.estimate(cell, metric).value for cell in cells]
        size = f"{_span(values, f',.{decimals_for(metric, values)}f')} {metric.unit}".strip()
        increase = _describe_increase([effects[cell] for cell in cells if cell in effects])
        return f"{name}: {size}" + f" ({increase})" * bool(increase)

    texts = [describe(*profile) for profile in list(by_profile.items())[:_MAX_PROFILES_NAMED]]
    if others := len(by_profile) - len(texts):
        texts.append(f"The summary has {count_phrase(others, 'more profile')}")
    return " ".join(f"{text}." for text in texts)


def _describe_increase(effects: Sequence[Effect]) -> str:
    resolved = [e for e in effects if e.resolution is Resolution.RESOLVED and not e.is_negligible]
    if not resolved:
        return "no difference is resolved" * any(
            effect.resolution is Resolution.UNRESOLVED for effect in effects
        )
    if 2 * len(resolved) < len(effects):
        return f"a difference is resolved in only {len(resolved):,} of {len(effects):,} cells"
    percents = [effect.percent.value for effect in resolved]
    size = (
        _span([e.absolute.value for e in resolved], "+,.0f")
        if isnan(sum(percents))
        else _span(percents, "+,.0f") + "%"
    )
    return join_with_commas(
        size, f"resolved in {len(resolved):,} of {len(effects):,} cells" * (len(resolved) < len(effects))
    )


def _span(values: Sequence[float], spec: str) -> str:
    """Formats the lowest and the highest value, or only the middle one if they differ by under 1%."""
    ordered = sorted(values)
    if ordered[-1] - ordered[0] <= 0.01 * abs(ordered[-1]):
        ordered = [ordered[len(ordered) // 2]]
    return " to ".join(dict.fromkeys(format(value, spec) for value in (ordered[0], ordered[-1])))
