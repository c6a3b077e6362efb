"""This module chooses the figures for a sweep that declares none, from the axes that vary in it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.figures import PERCENTILE, Figure
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import AXIS_DEFAULTS, CHAIN, HANDSHAKE, PAYLOAD, TOP_LEVEL_AXES, Axis
from ...experiments.values.metrics import QUANTITIES, Metric
from ..simulation.prediction import why_outside_model
from ..simulation.scenario import scenario_for
from ..summaries.cell_names import CellLabels
from ..summaries.comparison import Comparison
from ..summaries.metric_columns import headline_percentiles, whole_connection_time
from ..summaries.swept_axes import swept_axes, value_count
from .charts import STYLE_COUNT

_MAX_PANELS, _MAX_GRID_COLUMNS = 12, 4
# A figure that shows a selection of the cells has at most this many panels.
_MAX_SELECTED_PANELS = 6
_MAX_GROUPS_DRAWN = 30
_HANDSHAKE = QUANTITIES["handshake"]


def default_figures(comparison: Comparison) -> Iterator[Figure]:
    sweep, cells = comparison.results.sweep, comparison.cells
    time, has_payload = whole_connection_time(cells), any(cell[PAYLOAD] for cell in cells)
    if compared := comparison.compared_cells:
        yield _overview_figure("ttlb-increase", Metric(time, increase="pct"), sweep, compared)
        yield from _heatmap_if_large(Metric(time, increase="pct"), sweep, compared)
        # The handshake does not depend on the payload, so its figure needs only one payload. If no cell has a
        # payload, the figure of TTLB already shows the handshake.
        if any(cell[PAYLOAD] for cell in compared):
            where, kept = _at_payload(compared, min(cell[PAYLOAD] for cell in compared))
            yield replace(
                _overview_figure("handshake-increase", Metric(_HANDSHAKE, increase="absolute"), sweep, kept),
                where=where,
            )
    yield _overview_figure("ttlb", Metric(time), sweep, cells)
    yield from cliff_figures(comparison)
    largest, smallest = (_at_payload(cells, pick(cell[PAYLOAD] for cell in cells)) for pick in (max, min))
    where, kept = (
        largest if len({cell.key_without_profile for cell in cells}) > _MAX_SELECTED_PANELS else ({}, cells)
    )
    yield _with_few_panels(Figure("ttlb-cdf", "cdf", (Metric(time),), where=where), sweep, kept)
    if has_payload:
        yield _with_few_panels(
            Figure("handshake-cdf", "cdf", (Metric(_HANDSHAKE),), where=smallest[0]), sweep, smallest[1]
        )


def overall_figures(comparison: Comparison) -> Iterator[Figure]:
    """Yields the figures of the overall numbers, unless the sweep has some, and those of who pays."""
    sweep, draws = comparison.results.sweep, comparison.cells[0].draws
    if not (sweep.weights.shares or draws):
        return
    overall = comparison.overall()
    time, compared = whole_connection_time(overall.cells), overall.compared_cells
    if sweep.weights.shares and not any(figure.overall for figure in sweep.figures):
        bars = _overview_figure("overall", Metric(time), overall.results.sweep, overall.cells)
        yield replace(bars, overall=True)
        yield Figure("overall-cdf", "cdf", (Metric(time),), overall=True)
    if draws and compared:
        rise = Metric(time, increase="absolute")
        yield Figure("increase-cdf", "cdf", (rise,), overall=True)
        for column in (
            name for name, texts in draws.columns.items() if 1 < len(set(texts)) <= _MAX_GROUPS_DRAWN
        ):
            yield Figure(f"by-{column}"[:60], "bar", (rise,), x=("link",), by=column)


def cliff_figures(comparison: Comparison) -> list[Figure]:
    """Returns the figure of handshake time against chain size, if the model covers cells with a chain."""
    sweep, chain_info = comparison.results.sweep, comparison.results.chain_info
    covered = [
        cell
        for cell in comparison.cells
        if cell[HANDSHAKE] != "resumed"
        and not why_outside_model(sweep, scenario_for(cell, chain_info[cell].flights))
    ]
    if not covered:
        return []
    _, covered = _at_payload(covered, min(cell[PAYLOAD] for cell in covered))
    narrowed = (
        a for a in (*TOP_LEVEL_AXES, HANDSHAKE) if value_count(covered, a) < value_count(comparison.cells, a)
    )
    where = {axis.key: _formatted_values(covered, axis) for axis in narrowed}
    where |= {"profile": list(dict.fromkeys(cell.profile for cell in covered))}
    figure = Figure("cliffs", "line", (Metric(_HANDSHAKE, 50),), x=(CHAIN.key,), where=where)
    return [_with_few_panels(figure, sweep, covered)]


def _overview_figure(name: str, metric: Metric, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    """Returns a figure of all the cells along the axis with the most values, as bars if it has only two."""
    percentiles = headline_percentiles(sweep, cells)
    axes = [axis for axis in swept_axes(cells) if value_count(cells, axis) > 2 or axis is PAYLOAD]
    if axes:
        figure = Figure(name, "line", (metric,), percentiles, x=(axes[0].key,))
    else:
        x = _setting_keys(CellLabels(sweep, cells))[:1] or ("profile",)
        figure = Figure(name, "bar", (metric,), percentiles, x=x, values=True)
    labels = CellLabels(sweep, cells, figure.x)
    keys, has_profile_colors = _setting_keys(labels), "profile" in labels.unplaced_keys()
    if not has_profile_colors and (percentiles[1:] or _count(labels, cells, keys) > _MAX_GRID_COLUMNS):
        figure = replace(
            figure, color=tuple(key for key in keys if _count(labels, cells, [key]) <= STYLE_COUNT)[-1:]
        )
        keys = tuple(key for key in keys if key not in figure.color)
    if len(percentiles) == 1:
        return _as_grid(figure, labels, cells, keys)
    if not sweep.percentiles and _count(labels, cells, keys) * len(percentiles) > _MAX_PANELS:
        return _as_grid(replace(figure, percentiles=(50,)), labels, cells, keys)
    is_wide = 1 < _count(labels, cells, keys) <= _MAX_GRID_COLUMNS
    return (
        replace(figure, row=(PERCENTILE,), column=keys)
        if is_wide
        else replace(figure, row=keys, column=(PERCENTILE,))
    )


def _as_grid(figure: Figure, labels: CellLabels, cells: Sequence[Cell], keys: Sequence[str]) -> Figure:
    """Puts the panels in a grid, if several keys make them and one of those has few enough values."""
    counts = {key: count for key in keys if (count := _count(labels, cells, [key])) <= _MAX_GRID_COLUMNS}
    return replace(figure, column=(max(counts, key=counts.__getitem__),)) if counts and keys[1:] else figure


def _with_few_panels(figure: Figure, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    """Narrows long axes to their first, middle and last values, or fewer, until few panels remain."""
    where = dict(figure.where)
    while len({cell.key_without_profile for cell in cells}) > _MAX_SELECTED_PANELS:
        if not (
            axes := [
                axis for axis in swept_axes(cells) if axis in TOP_LEVEL_AXES and value_count(cells, axis) > 2
            ]
        ):
            break
        values = _formatted_values(cells, axes[0])
        default = axes[0].format(AXIS_DEFAULTS[axes[0]])
        middle = default if default in values[1:-1] else values[len(values) // 2]
        kept = where[axes[0].key] = [values[0], *[middle] * (len(values) > 3), values[-1]]
        cells = [cell for cell in cells if axes[0].format(cell[axes[0]]) in kept]
    labels = CellLabels(sweep, cells, figure.x)
    return _as_grid(replace(figure, where=where), labels, cells, _setting_keys(labels))


def _heatmap_if_large(metric: Metric, sweep: Sweep, cells: Sequence[Cell]) -> Iterator[Figure]:
    """Yields a heat map of the median's increase, if two axes have several values each."""
    axes = [axis for axis in swept_axes(cells) if value_count(cells, axis) > 2]
    if len(axes) > 1:
        y, x = axes[0].key, axes[1].key
        metric = replace(metric, percentile=min(sweep.percentiles or [50]))
        yield Figure("ttlb-increase-map", "heatmap", (metric,), x=(x,), y=(y,), values=True)


def _at_payload(cells: Sequence[Cell], payload_bytes: int) -> tuple[dict[str, list[str]], Sequence[Cell]]:
    """Returns the `where` that selects one payload, and the cells that it selects."""
    if any(PAYLOAD in cell.mixed for cell in cells):
        return {}, cells
    return {PAYLOAD.key: [PAYLOAD.format(payload_bytes)]}, [c for c in cells if c[PAYLOAD] == payload_bytes]


def _formatted_values(cells: Sequence[Cell], axis: Axis[Any]) -> list[str]:
    return list(dict.fromkeys(axis.format(cell[axis]) for cell in cells))


def _setting_keys(labels: CellLabels) -> tuple[str, ...]:
    """Returns the varying keys that have no place in the figure yet, except for the profile."""
    return tuple(key for key in labels.unplaced_keys() if key != "profile")


def _count(labels: CellLabels, cells: Sequence[Cell], keys: Collection[str]) -> int:
    """Returns how many combinations of values the cells have on the given keys."""
    return len({tuple(labels.value(key, cell) for key in keys) for cell in cells})
