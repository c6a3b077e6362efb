"""This module gives `explain` and the report one form for an explained cell, be it a connection or a page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, isnan

import pandas as pd
from matplotlib.figure import Figure

from ...experiments.cells.cell import Cell
from ..summaries.comparison import Comparison
from ..summaries.text_table import TextTable
from .explanation import explain_connection
from .packet_diagram import draw_packet_diagram, packet_frame
from .page_explanation import explain_page
from .waterfall import draw_waterfalls, waterfall_frame


@dataclass(frozen=True)
class ExplainedCell:
    """An `ExplainedCell` holds the text, the tables and the picture on one cell and its baseline."""

    cells: list[Cell]
    title: str
    sentences: list[str]
    tables: list[TextTable]
    picture_subject: str
    """What the picture shows, in the plural."""
    draw: Callable[[], Figure]
    frame: pd.DataFrame


def cell_with_largest_increase(comparison: Comparison) -> Cell:
    """Returns the cell whose median TTLB has the largest increase in percent."""

    def increase_sort_key(cell: Cell) -> tuple[bool, float]:
        percent = comparison.median_increase_pct(cell).value
        return comparison.baseline_or_self(cell) != cell, -inf if isnan(percent) else percent

    return max(comparison.cells, key=increase_sort_key)


def explain_cell(comparison: Comparison, cell: Cell) -> ExplainedCell | str:
    """Explains a cell against its baseline. If it cannot be explained, the reason is returned instead."""
    if cell.page:
        if isinstance(found := explain_page(comparison, cell), str):
            return found
        picture = "waterfalls", partial(draw_waterfalls, found), waterfall_frame(found)
    else:
        if isinstance(found := explain_connection(comparison, cell), str):
            return found
        picture = "packets", partial(draw_packet_diagram, found), packet_frame(found)
    return ExplainedCell(
        [side.cell for side in found.sides], found.title, found.sentences(), found.tables(), *picture
    )
