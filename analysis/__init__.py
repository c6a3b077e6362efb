"""Statistics, tables, figures and the report. Reads results, and touches no network.

`where` and `baseline` take the sweep's keys and spelling, as the flags do:
`where={"rtt": ["35ms", "200ms"]}`, `baseline={"profile": "today"}`.
Whatever a command prints as a warning, these functions issue as a `ResultWarning`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..experiments.arguments import validate_arguments
from ..experiments.cells.selection import select
from ..experiments.errors import emit_result_warnings
from ..experiments.storage.caveats import sample_warnings
from ..experiments.storage.results import read_results
from ..experiments.sweep_loader import load_sweep
from .causes.breakdown import breakdown_frame
from .gate.check import find_verdicts
from .summaries.comparison import compare
from .summaries.digest import warnings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

__all__ = ["check", "explain", "export", "plot", "predict", "report", "summary"]


@validate_arguments
def summary(
    folder: str | os.PathLike[str],
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """One row a cell: percentiles and their increases over the baseline, with 95% intervals."""
    comparison = compare(read_results(folder), where or {}, baseline or {})
    emit_result_warnings(warnings_of(comparison))
    return comparison.frame


@validate_arguments
def export(folder: str | os.PathLike[str], *, where: Mapping[str, object] | None = None) -> pd.DataFrame:
    """One row a sample, failures included."""
    results = read_results(folder)
    cells = select(results.chain_info, where or {})
    emit_result_warnings(sample_warnings(results, cells))
    return results.samples_of(cells)


@validate_arguments
def check(
    folder: str | os.PathLike[str],
    *,
    against: str | os.PathLike[str] | None = None,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
    tolerance: str | None = None,
    counts_only: bool = False,
) -> pd.DataFrame:
    """One row for each number that was judged in each cell, with its `verdict` and a `message`.

    `against` is earlier results: a folder, or a summary in JSON. Without it, the results are held to their
    sweep's budgets, and to `baseline`.
    """
    found = find_verdicts(folder, against, where or {}, baseline or {}, tolerance, counts_only)
    emit_result_warnings(found.warnings)
    return found.frame


@validate_arguments
def explain(folder: str | os.PathLike[str], *, where: Mapping[str, object] | None = None) -> pd.DataFrame:
    """One row a cell: where the time of its traced samples went, in parts that add up to `ttlb_ms`."""
    comparison = compare(read_results(folder), where or {}, {})
    emit_result_warnings(warnings_of(comparison))
    return breakdown_frame(comparison)


@validate_arguments
def predict(
    sweep: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, object] | None = None,
    cliffs: bool = False,
) -> pd.DataFrame:
    """One row a cell: a model's times, or with `cliffs`, the chain size at which it waits for the window.

    `sweep` and `overrides` are those of `run`. It needs no network and no privilege.
    """
    # Only here, since it loads what mints certificates.
    from .predictions.outlook import outlook

    found = outlook(load_sweep(sweep, overrides or {}), has_cliffs=cliffs)
    emit_result_warnings(found.chain_notes + found.warnings)
    return found.frame


@validate_arguments
def report(
    folder: str | os.PathLike[str],
    *,
    figures: str | os.PathLike[str] | None = None,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> Path:
    """Writes `report.html` and `figures/` into the results folder, and returns the page's path.

    `figures` is a file whose `[[figure]]` tables take the place of the sweep's.
    """
    # Only here, since matplotlib takes as long to import as a summary takes to make.
    from .reporting.page import write_report

    written = write_report(folder, figures, where or {}, baseline or {})
    emit_result_warnings(written.warnings)
    return written.page


@validate_arguments
def plot(
    folder: str | os.PathLike[str],
    figure: str | Mapping[str, object],
    ax: "Axes | Sequence[Axes] | NDArray[Any]",
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """Draws a figure on matplotlib axes, one for each panel, and returns what it shows.

    `figure` is the name of one in the report, or the keys of a `[[figure]]` table.
    """
    from .figures.drawing import draw_on
    from .figures.gallery import one_chart

    comparison = compare(read_results(folder), where or {}, baseline or {})
    chart = one_chart(figure, comparison, own_baseline=not baseline)
    draw_on(list(np.ravel(np.array(ax, dtype=object))), chart)
    emit_result_warnings(chart.warnings)
    return chart.table
