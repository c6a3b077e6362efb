"""Statistics, tables, figures and the report. Reads results, and touches no network.

`where` and `baseline` take the sweep's keys and spelling, as the flags do:
`where={"rtt": ["35ms", "200ms"]}`, `baseline={"profile": "today"}`.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..experiments.results import read_results
from .comparison import compare
from .selection import select

__all__ = ["export", "report", "summary"]


def summary(
    folder: str | os.PathLike[str],
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """One row a cell: percentiles and their increases over the baseline, with 95% intervals."""
    return compare(read_results(folder), where or {}, baseline or {}).frame


def export(folder: str | os.PathLike[str], *, where: Mapping[str, object] | None = None) -> pd.DataFrame:
    """One row a sample, failures included."""
    results = read_results(folder)
    return results.samples_of(select(results, where or {}))


def report(
    folder: str | os.PathLike[str],
    *,
    where: Mapping[str, object] | None = None,
    baseline: Mapping[str, object] | None = None,
) -> Path:
    """Writes `report.html` and `figures/` into the results folder, and returns the page's path."""
    # Only here, since matplotlib takes as long to import as a summary takes to make.
    from .page import write_report

    return write_report(compare(read_results(folder), where or {}, baseline or {}))
