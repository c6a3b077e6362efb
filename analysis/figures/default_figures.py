"""This module chooses the figures for a sweep that declares none, from the axes that vary in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.figures import Figure
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import CHAIN, CLIENT_CHAIN, PAYLOAD, TOP_LEVEL_AXES, Axis
from ..summaries.cell_names import CellLabels
from ..summaries.comparison import Comparison
from .charts import STYLE_COUNT

_MAX_OVERVIEW_PANELS = 9


def default_figures(comparison: Comparison) -> Iterator[Figure]:
    sweep, cells = comparison.results.sweep, comparison.cells
    payloads = [PAYLOAD.format(size) for size in sorted({cell[PAYLOAD] for cell in cells})]
    if compared := comparison.compared_cells:
        yield replace(_overview_figure("ttlb-increase", sweep, compared), increase="pct")
        yield from _heatmap_if_large(sweep, compared)
        smallest = min(cell[PAYLOAD] for cell in compared)
        # The handshake does not depend on the payload, so its figure needs only one payload. If no cell has a
        # payload, the figure of TTLB already shows the handshake.
        if any(cell[PAYLOAD] for cell in compared):
            bars = _bar_figure("handshake-increase", sweep, [c for c in compared if c[PAYLOAD] == smallest])
            where = {PAYLOAD.key: [PAYLOAD.format(smallest)]}
            yield replace(bars, time="handshake", increase="ms", where=where)
    yield replace(_overview_figure("ttlb", sweep, cells), percentiles=(50,))
    is_large = len({cell.key_without_profile for cell in cells}) > 2 * _MAX_OVERVIEW_PANELS
    yield Figure("ttlb-cdf", "cdf", where={PAYLOAD.key: payloads[-1:]} if is_large else {})
    if payloads != ["0B"]:
        yield Figure("handshake-cdf", "cdf", "handshake", where={PAYLOAD.key: payloads[:1]})


def _overview_figure(name: str, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    """Returns a line chart along the best numeric axis, or a bar chart if no numeric axis varies.

    The lines show three percentiles if that takes few panels, and otherwise only the median.
    """
    if not (axes := _numeric_axes(cells)):
        return _bar_figure(name, sweep, cells)
    labels = CellLabels(sweep, cells, [axes[0].key])
    profiles = len({labels.value("profile", cell) for cell in cells})
    panel_keys = _setting_keys(labels)
    panels = len({tuple(labels.value(key, cell) for key in panel_keys) for cell in cells})
    figure = Figure(name, "line", x=(axes[0].key,))
    if panels * (1 if profiles == 1 else 3) <= _MAX_OVERVIEW_PANELS:
        return figure
    color_keys = [axis.key for axis in axes[1:] if profiles == 1 and _value_count(cells, axis) <= STYLE_COUNT]
    return replace(figure, percentiles=(50,), color=tuple(color_keys[:1]))


def _bar_figure(name: str, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    if settings := _setting_keys(CellLabels(sweep, cells)):
        return Figure(name, "bar", x=settings, percentiles=(50,))
    return Figure(name, "bar", x=("profile",))


def _heatmap_if_large(sweep: Sweep, cells: Sequence[Cell]) -> Iterator[Figure]:
    """Yields a heat map of the TTLB increase if a line chart of the cells would need many panels."""
    axes = _numeric_axes(cells)
    if len(axes) > 1 and len({cell.key_without_profile for cell in cells}) > _MAX_OVERVIEW_PANELS:
        x, y = axes[0].key, axes[1].key
        panel_keys = _setting_keys(CellLabels(sweep, cells, [x, y]))
        yield Figure("ttlb-increase-map", "heatmap", increase="pct", x=(x,), y=(y,), panel=panel_keys)


def _numeric_axes(cells: Sequence[Cell]) -> list[Axis[Any]]:
    """Returns the numeric axes that could be a line's x: the payload first, then by their number of values.

    An axis qualifies if some cells differ on it and agree on every other top-level axis.
    """

    def is_swept(axis: Axis[Any]) -> bool:
        others = [other for other in TOP_LEVEL_AXES if other is not axis]
        lines: dict[object, set[object]] = {}
        for cell in cells:
            line = cell.profile, cell.link_name, *(cell[other] for other in others)
            lines.setdefault(line, set()).add(cell[axis])
        return any(len(values - {None}) > 1 for values in lines.values())

    swept = [axis for axis in (*TOP_LEVEL_AXES, CHAIN, CLIENT_CHAIN) if axis.unit and is_swept(axis)]
    return sorted(swept, key=lambda axis: (axis is not PAYLOAD, -_value_count(cells, axis)))


def _setting_keys(labels: CellLabels) -> tuple[str, ...]:
    """Returns the varying keys that have no place in the figure yet, except for the profile."""
    return tuple(key for key in labels.unplaced_keys() if key != "profile")


def _value_count(cells: Sequence[Cell], axis: Axis[Any]) -> int:
    return len({cell[axis] for cell in cells})
