"""This module defines `pqttlb report`, which writes the HTML report and its figures into a results folder."""

from typing import Annotated

import typer

from .options import BaselineOption, FolderArgument, WeightsOption, WhereOption, parse_cell_filters
from .output import print_message, print_warning


def report(
    folder: FolderArgument,
    figures: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw the [[figure]] tables of this file, and not the sweep's."),
    ] = None,
    where: WhereOption = None,
    baseline: BaselineOption = None,
    weights: WeightsOption = None,
) -> None:
    """Write DIR/report.html and DIR/figures/.

    Example: pqttlb report DIR --where link=slow
    """
    from ..analysis.reporting.page import write_report

    page, warnings = write_report(folder, figures, *parse_cell_filters(where, baseline), weights)
    for warning in warnings:
        print_warning(warning)
    print_message(f"Wrote {page}, and its figures in {folder / 'figures'}")
