"""This module defines `pqttlb check`, which prints a regression verdict and returns it as the exit status."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..experiments import InputError
from .options import OverallOption, WeightsOption, WhereOption, parse_cell_filters
from .output import print_data


def check(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="[BASELINE] DIR",
            help="Results, after the earlier ones if any: a folder, or a summary in JSON.",
            readable=False,
        ),
    ],
    output_format: Annotated[
        Literal["table", "markdown", "json", "junit"], typer.Option("--format", case_sensitive=False)
    ] = "table",
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT,TIME",
            help="How far a time or CPU time may rise: the larger of the two. Default: 5%,0.5ms.",
        ),
    ] = None,
    counts_only: Annotated[
        bool, typer.Option("--counts-only", help="Compare bytes, segments, round trips and failures alone.")
    ] = False,
    where: WhereOption = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE", help="Check the other cells of DIR against these, as in profile=main."
        ),
    ] = None,
    overall: OverallOption = False,
    weights: WeightsOption = None,
) -> None:
    """Check results against earlier ones, or against their sweep's budgets.

    The exit status is 0 for a pass, 1 for a regression or an exceeded budget, and 4 for too little evidence.

    Example: pqttlb check baseline.json results --format markdown
    """
    from ..analysis.gate.check import check_results
    from ..analysis.gate.formats import CHECK_FORMATS
    from ..analysis.gate.verdicts import Verdict
    from ..analysis.summaries.comparison import Weighting

    if len(folders) > 2:
        raise InputError("check takes one folder, or a baseline and a folder")
    earlier = folders[0] if len(folders) == 2 else None
    result = check_results(
        folders[-1],
        earlier,
        *parse_cell_filters(where, baseline),
        tolerance,
        counts_only,
        Weighting(overall, weights),
    )
    print_data(CHECK_FORMATS[output_format](result))
    raise typer.Exit({Verdict.REGRESSION: 1, Verdict.INCONCLUSIVE: 4}.get(result.verdict, 0))
