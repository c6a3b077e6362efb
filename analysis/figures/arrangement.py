"""Which cells a figure shows, and where their keys go. No key that varies is left without a place."""

from dataclasses import dataclass, replace

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import select
from ...experiments.errors import InputError
from ...experiments.sweeps.figures import PERCENTILE, Figure
from ...experiments.values.axes import AXIS_BY_KEY, LINK_AXES, PROFILE_AXES
from ..summaries.comparison import Comparison, compare_cells
from ..summaries.labels import Labels

_USUAL_PERCENTILES = {"line": (50, 75, 90), "bar": (50, 75, 90), "heatmap": (50,), "cdf": (0,)}


@dataclass(frozen=True)
class Arrangement:
    figure: Figure
    """With its percentiles, and with every key placed."""
    comparison: Comparison
    cells: list[Cell]
    labels: Labels
    without_baseline: int
    """Cells left out for that."""


def arrange(figure: Figure, comparison: Comparison) -> Arrangement:
    """Of the comparison's cells, those that the figure asks for."""
    results = comparison.results
    wanted = set(select(results.chain_info, figure.where, figure.origin + "where"))
    if not (cells := [cell for cell in comparison.cells if cell in wanted]):
        raise InputError(f"{figure.origin}where: --where leaves none of its cells")
    without_baseline = 0
    if figure.increase:
        if figure.baseline:
            comparison = compare_cells(results, cells, figure.baseline, figure.origin + "baseline")
        without_baseline = sum(cell not in comparison.baselines for cell in cells)
        cells = _compared(figure, comparison, cells)
    figure = replace(figure, percentiles=figure.percentiles or _USUAL_PERCENTILES[figure.kind])
    placed = {*figure.x, *figure.y, *figure.color, *figure.panel, *figure.pool}
    labels = Labels(results.sweep, cells, placed)
    untold = labels.untold()
    if len(figure.percentiles) > 1 and PERCENTILE not in placed:
        untold.append(PERCENTILE)
    return Arrangement(_place(figure, untold), comparison, cells, labels, without_baseline)


def _compared(figure: Figure, comparison: Comparison, cells: list[Cell]) -> list[Cell]:
    """A baseline's own zero says nothing, except as a point of the line that leads away from it."""
    others = [cell for cell in cells if comparison.baselines.get(cell, cell) != cell]
    if not others:
        raise InputError(
            f"{figure.origin}metric: none of its cells has a baseline but itself: "
            f'name another baseline, or use "{figure.time}_ms"'
        )
    along = [
        AXIS_BY_KEY[key] for key in figure.x if key in AXIS_BY_KEY and AXIS_BY_KEY[key] not in PROFILE_AXES
    ]
    named_apart = any(cell.link_name != comparison.baselines[cell].link_name for cell in others)
    leads_away = any(
        cell[axis] != comparison.baselines[cell][axis] and not (named_apart and axis in LINK_AXES)
        for cell in others
        for axis in along
    )
    return [cell for cell in cells if cell in comparison.baselines] if leads_away else others


def _place(figure: Figure, untold: list[str]) -> Figure:
    """Profiles go to the colours, and so do percentiles if nothing else does. The rest makes panels."""
    color = figure.color
    if figure.kind != "heatmap":
        if "profile" in untold:
            color = (*color, "profile")
        elif not color and PERCENTILE in untold:
            color = (PERCENTILE,)
    return replace(figure, color=color, panel=(*figure.panel, *(key for key in untold if key not in color)))
