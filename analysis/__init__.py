"""This package turns stored results into statistics, tables, figures and verdicts. It touches no network.

The arguments `where` and `baseline` take the sweep's keys and spelling, as the flags do:
`where={"rtt": ["35ms", "200ms"]}`, `baseline={"profile": "today"}`.
Whatever a command prints as a warning, the functions here issue as a `ResultWarning`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..experiments.arguments import validate_argument_types
from ..experiments.cells.selection import select_cells
from ..experiments.errors import emit_result_warnings
from ..experiments.storage.caveats import warnings_with_cell_counts
from ..experiments.storage.results import read_results
from ..experiments.sweep_loader import load_sweep
from .causes.breakdown import breakdown_frame
from .gate.check import check_results
from .summaries.chosen_table import chosen_frame, chosen_warnings
from .summaries.column_choice import choose_columns
from .summaries.comparison import Weighting, read_comparison
from .summaries.connection_table import connection_frame, missing_connections_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

__all__ = ["check", "explain", "export", "plot", "predict", "report", "summary"]


@validate_argument_types
def summary(
    folder: str | os.PathLike[str],
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
    columns: str | Sequence[str] = (),
    pivot: str | None = None,
    sort: str | None = None,
    overall: bool = False,
    weights: str | os.PathLike[str] | None = None,
    by: str | None = None,
) -> pd.DataFrame:
    """Returns one row for each cell, with its percentiles, their increases and their 95% intervals.

    `columns` keeps only those named, and `pivot` gives each value of one key a column of its own. `sort`
    names a column by which to rank the profiles. `overall` mixes the cells by the sweep's weights, or by
    those of the file `weights`, and `by` splits that by a population's column.
    """
    comparison = read_comparison(folder, where, baseline, sort, Weighting(overall, weights, by))
    if not (columns or pivot):
        emit_result_warnings(comparison.warnings)
        return comparison.frame
    choice = choose_columns(comparison, [columns] if isinstance(columns, str) else columns, pivot)
    emit_result_warnings(chosen_warnings(comparison, choice))
    return chosen_frame(comparison, choice)


@validate_argument_types
def export(
    folder: str | os.PathLike[str], *, where: Mapping[str, object] | None = None, connections: bool = False
) -> pd.DataFrame:
    """Returns one row for each sample, including the samples that failed.

    With `connections`, it returns one row for each connection of each page load.
    """
    results = read_results(folder)
    cells = select_cells(results.chain_info, where or {})
    emit_result_warnings(warnings_with_cell_counts(results, cells))
    if not connections:
        return results.samples_of(cells)
    emit_result_warnings(
        missing_connections_warnings(results, cells, frame := connection_frame(results, cells))
    )
    return frame


@validate_argument_types
def check(
    folder: str | os.PathLike[str],
    *,
    against: str | os.PathLike[str] | None = None,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
    tolerance: str | None = None,
    counts_only: bool = False,
    overall: bool = False,
    weights: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Returns one row for each metric that was judged in each cell, with its `verdict` and a `message`.

    `against` names earlier results: a folder, or a summary in JSON. Without `against`, the results are held
    to their sweep's budgets, and are compared with the cells that `baseline` names.
    """
    result = check_results(
        folder, against, where or {}, baseline or {}, tolerance, counts_only, Weighting(overall, weights)
    )
    emit_result_warnings(result.warnings)
    return result.frame


@validate_argument_types
def explain(folder: str | os.PathLike[str], *, where: Mapping[str, object] | None = None) -> pd.DataFrame:
    """Returns one row for each cell, which splits the TTLB of its traced samples by cause of delay."""
    comparison = read_comparison(folder, where)
    emit_result_warnings(comparison.warnings)
    return breakdown_frame(comparison)


@validate_argument_types
def predict(
    sweep: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, object] | None = None,
    cliffs: bool = False,
) -> pd.DataFrame:
    """Returns one row for each cell, with the times that a model of TCP predicts.

    With `cliffs`, a row has instead the chain size at which the handshake overflows its first window. `sweep`
    and `overrides` are the same as for `run`. A prediction needs no network and no privilege.
    """
    # This import is deferred because it loads the code that makes certificates, which only `predict` needs.
    from .predictions.prediction_table import predict_sweep

    table = predict_sweep(load_sweep(sweep, overrides or {}), has_cliffs=cliffs)
    emit_result_warnings(table.chain_file_warnings + table.warnings)
    return table.frame


@validate_argument_types
def report(
    folder: str | os.PathLike[str],
    *,
    figures: str | os.PathLike[str] | None = None,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
    weights: str | os.PathLike[str] | None = None,
) -> Path:
    """Writes `report.html` and `figures/` into the results folder, and returns the page's path.

    `figures` names a file whose `[[figure]]` tables are drawn in place of the sweep's.
    """
    # This import is deferred because loading matplotlib takes as long as making a whole summary.
    from .reporting.page import write_report

    page, warnings = write_report(folder, figures, where or {}, baseline or {}, weights)
    emit_result_warnings(warnings)
    return page


@validate_argument_types
def plot(
    folder: str | os.PathLike[str],
    figure: str | Mapping[str, object],
    ax: "Axes | Sequence[Axes] | NDArray[Any]",
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """Draws a figure on matplotlib axes, one for each panel, and returns the numbers that it shows.

    `figure` is the name of a figure in the report, or the keys of a `[[figure]]` table.
    """
    from .figures.drawing import draw_on_axes
    from .figures.report_charts import single_chart

    comparison = read_comparison(folder, where, baseline)
    chart = single_chart(figure, comparison, has_baseline=bool(baseline))
    draw_on_axes(list(np.ravel(np.array(ax, dtype=object))), chart)
    emit_result_warnings(chart.warnings)
    return chart.csv_frame
