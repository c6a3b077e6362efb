"""`pqttlb report`"""

from typing import Annotated

import typer

from .options import Baseline, Folder, Where, pairs
from .output import say, warn


def report(
    folder: Folder,
    figures: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw the [[figure]] tables of this file, and not the sweep's."),
    ] = None,
    where: Where = None,
    baseline: Baseline = None,
) -> None:
    """Write DIR/report.html and DIR/figures/.

    Example: pqttlb report DIR --where link=slow
    """
    from ..analysis.reporting.page import write_report

    written = write_report(folder, figures, pairs("--where", where), pairs("--baseline", baseline))
    for warning in written.warnings:
        warn(warning)
    say(f"Wrote {written.page}, and its figures in {folder / 'figures'}")
