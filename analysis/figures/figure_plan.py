"""This module decides which cells a figure shows, and whether each key goes to an axis, a colour or a panel.

Every key that varies gets a place, so that different cells are never mixed unless the figure asks to pool
them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import select_cells
from ...experiments.errors import InputError
from ...experiments.sweeps.figures import METRIC, PERCENTILE, UNPAIRED_CDF, Figure
from ...experiments.values.axes import LINK_AXES, TOP_LEVEL_AXES
from ...experiments.values.metrics import Metric
from ..summaries.cell_names import CellLabels
from ..summaries.comparison import Comparison, compare_cells

_DEFAULT_PERCENTILES = (50, 75, 90)


class Point(NamedTuple):
    """A `Point` is one number that a figure shows, unless it is pooled with others."""

    cell: Cell
    declared: Metric
    metric: Metric
    """This is the declared metric with its percentile filled in."""


@dataclass(frozen=True)
class FigurePlan:
    """A `FigurePlan` is a declared figure with its cells selected and all of its defaults filled in."""

    figure: Figure
    """This copy of the figure has its percentiles set, and has a place for every key that varies."""
    comparison: Comparison
    cells: list[Cell]
    points: list[Point]
    labels: CellLabels
    omitted_cell_count: int
    """This many cells are left out of a figure of increases because they have no baseline."""

    @property
    def baselines(self) -> dict[Cell, Cell]:
        """Maps each cell of which the figure shows an increase to its baseline."""
        return {p.cell: self.comparison.baselines[p.cell] for p in self.points if p.metric.increase}

    @property
    def cells_and_baselines(self) -> list[Cell]:
        return list(dict.fromkeys([*self.cells, *self.baselines.values()]))


def plan_figure(figure: Figure, comparison: Comparison) -> FigurePlan:
    """Selects the cells of a comparison that a figure asks for, and gives each varying key a place."""
    results = comparison.results
    wanted = set(select_cells(results.chain_info, figure.where, figure.origin + "where"))
    if not (cells := [cell for cell in comparison.cells if cell in wanted]):
        raise InputError(f"{figure.origin}where: --where leaves none of its cells")
    if figure.overall or figure.by:
        try:
            comparison = replace(comparison, cells=cells).overall(figure.by)
        except InputError as error:
            raise InputError(f"{figure.origin}{'by' if figure.by else 'overall'}: {error}") from None
        results, cells = comparison.results, comparison.cells
    if figure.is_cdf_of_increase and not cells[0].draws:
        raise InputError(f"{figure.origin}metric: {UNPAIRED_CDF}")
    omitted_cell_count, compared = 0, set[Cell]()
    if any(metric.increase for metric in figure.metrics):
        if figure.baseline:
            comparison = compare_cells(results, cells, figure.baseline, figure.origin + "baseline")
        omitted_cell_count = sum(cell not in comparison.baselines for cell in cells)
        compared = set(_cells_with_drawn_increase(figure, comparison, cells))
    default = (50,) if figure.kind == "heatmap" else _DEFAULT_PERCENTILES
    figure = replace(figure, percentiles=figure.percentiles or results.sweep.percentiles or default)
    if figure.kind == "scatter":
        figure = replace(
            figure,
            percentiles=(50,),
            label=figure.label or ("profile",) * ("profile" not in figure.placed_keys),
        )
    points = [
        Point(cell, declared, metric)
        for declared in figure.value_metrics
        for cell in cells
        for metric in ([declared] if figure.kind == "cdf" else declared.at_percentiles(figure.percentiles))
        if cell in compared or not declared.increase
    ]
    cells = list(dict.fromkeys(point.cell for point in points))
    labels = CellLabels(results.sweep, cells, figure.placed_keys)
    has_several = {
        METRIC: len(figure.value_metrics) > 1,
        PERCENTILE: len({(point.declared, point.metric) for point in points}) > len(figure.value_metrics),
    }
    unplaced = labels.unplaced_keys() + [
        k for k, v in has_several.items() if v and k not in figure.placed_keys
    ]
    return FigurePlan(_place_keys(figure, unplaced), comparison, cells, points, labels, omitted_cell_count)


def _cells_with_drawn_increase(figure: Figure, comparison: Comparison, cells: list[Cell]) -> list[Cell]:
    """Returns the cells to draw in a figure of increases.

    A baseline's own increase is zero, and says nothing. So the baselines are drawn only if they differ from
    their cells along the x axis, where their zero is the point from which a line starts.
    """
    compared = [cell for cell in cells if comparison.baseline_or_self(cell) != cell]
    if not compared:
        raise InputError(
            f"{figure.origin}metric: none of its cells has a baseline but itself: "
            "name another baseline, or leave the increase out of the metric"
        )
    x_axes = [axis for axis in TOP_LEVEL_AXES if axis.key in figure.x]
    link_differs = any(cell.link_name != comparison.baselines[cell].link_name for cell in compared)
    varies_along_x = any(
        cell[axis] != comparison.baselines[cell][axis] and not (link_differs and axis in LINK_AXES)
        for cell in compared
        for axis in x_axes
    )
    return [cell for cell in cells if cell in comparison.baselines] if varies_along_x else compared


def _place_keys(figure: Figure, unplaced: list[str]) -> Figure:
    """Gives a place to each key that the figure did not place itself.

    Profiles get colours, and percentiles get colours if nothing else does. Every other key makes panels.
    In a grid those are columns if only rows are declared, and rows otherwise.
    """
    color = figure.color
    if figure.kind != "heatmap":
        if "profile" in unplaced:
            color = (*color, "profile")
        elif not color and PERCENTILE in unplaced:
            color = (PERCENTILE,)
    panel = (*figure.panel, *(key for key in unplaced if key not in color))
    if figure.column:
        return replace(figure, color=color, panel=(), row=(*figure.row, *panel))
    if figure.row:
        return replace(figure, color=color, panel=(), column=panel)
    return replace(figure, color=color, panel=panel)
