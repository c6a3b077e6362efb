"""This module decides which cells a figure shows, and whether each key goes to an axis, a colour or a panel.

Every key that varies gets a place, so that different cells are never mixed unless the figure asks to pool
them.
"""

from dataclasses import dataclass, replace

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import select_cells
from ...experiments.errors import InputError
from ...experiments.sweeps.figures import PERCENTILE, Figure
from ...experiments.values.axes import LINK_AXES, TOP_LEVEL_AXES
from ..summaries.cell_names import CellLabels
from ..summaries.comparison import Comparison, compare_cells

CellAndPercentile = tuple[Cell, int]
_DEFAULT_PERCENTILES = {"line": (50, 75, 90), "bar": (50, 75, 90), "heatmap": (50,), "cdf": (0,)}


@dataclass(frozen=True)
class FigurePlan:
    """A `FigurePlan` is a declared figure with its cells selected and all of its defaults filled in."""

    figure: Figure
    """This copy of the figure has its percentiles set, and has a place for every key that varies."""
    comparison: Comparison
    cells: list[Cell]
    labels: CellLabels
    omitted_cell_count: int
    """This many cells are left out of a figure of increases because they have no baseline."""

    @property
    def points(self) -> list[CellAndPercentile]:
        """Returns every combination of a cell and a percentile that the figure shows."""
        return [(cell, percentile) for cell in self.cells for percentile in self.figure.percentiles]


def plan_figure(figure: Figure, comparison: Comparison) -> FigurePlan:
    """Selects the cells of a comparison that a figure asks for, and gives each varying key a place."""
    results = comparison.results
    wanted = set(select_cells(results.chain_info, figure.where, figure.origin + "where"))
    if not (cells := [cell for cell in comparison.cells if cell in wanted]):
        raise InputError(f"{figure.origin}where: --where leaves none of its cells")
    omitted_cell_count = 0
    if figure.increase:
        if figure.baseline:
            comparison = compare_cells(results, cells, figure.baseline, figure.origin + "baseline")
        omitted_cell_count = sum(cell not in comparison.baselines for cell in cells)
        cells = _cells_for_increase(figure, comparison, cells)
    figure = replace(figure, percentiles=figure.percentiles or _DEFAULT_PERCENTILES[figure.kind])
    placed = {*figure.x, *figure.y, *figure.color, *figure.panel, *figure.pool}
    labels = CellLabels(results.sweep, cells, placed)
    unplaced = labels.unplaced_keys()
    if len(figure.percentiles) > 1 and PERCENTILE not in placed:
        unplaced.append(PERCENTILE)
    return FigurePlan(_assign_keys(figure, unplaced), comparison, cells, labels, omitted_cell_count)


def _cells_for_increase(figure: Figure, comparison: Comparison, cells: list[Cell]) -> list[Cell]:
    """Returns the cells to draw in a figure of increases.

    A baseline's own increase is zero, and says nothing. So the baselines are drawn only if they differ from
    their cells along the x axis, where their zero is the point from which a line starts.
    """
    compared = [cell for cell in cells if comparison.baseline_or_self(cell) != cell]
    if not compared:
        raise InputError(
            f"{figure.origin}metric: none of its cells has a baseline but itself: "
            f'name another baseline, or use "{figure.time}_ms"'
        )
    x_axes = [axis for axis in TOP_LEVEL_AXES if axis.key in figure.x]
    link_differs = any(cell.link_name != comparison.baselines[cell].link_name for cell in compared)
    varies_along_x = any(
        cell[axis] != comparison.baselines[cell][axis] and not (link_differs and axis in LINK_AXES)
        for cell in compared
        for axis in x_axes
    )
    return [cell for cell in cells if cell in comparison.baselines] if varies_along_x else compared


def _assign_keys(figure: Figure, unplaced: list[str]) -> Figure:
    """Gives a place to each key that the figure did not place itself.

    Profiles get colours, and percentiles get colours if nothing else does. Every other key makes panels.
    """
    color = figure.color
    if figure.kind != "heatmap":
        if "profile" in unplaced:
            color = (*color, "profile")
        elif not color and PERCENTILE in unplaced:
            color = (PERCENTILE,)
    return replace(figure, color=color, panel=(*figure.panel, *(key for key in unplaced if key not in color)))
