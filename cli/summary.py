"""This module defines `pqttlb summary`, which prints each cell's percentiles and increases."""

from typing import Annotated, Literal

import typer

from .options import (
    BaselineOption,
    FolderArgument,
    FormatOption,
    OverallOption,
    WeightsOption,
    WhereOption,
    parse_cell_filters,
)
from .output import print_data, print_warning


def summary(
    folder: FolderArgument,
    output_format: FormatOption = "table",
    where: WhereOption = None,
    baseline: BaselineOption = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Only these columns, as in ttlb_p95_ms,server_cpu_ms. Repeatable."
        ),
    ] = None,
    pivot: Annotated[
        str | None, typer.Option(metavar="KEY", help="A column for each value of this key, as in profile.")
    ] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Rank the profiles by this, as in ttlb_p95_ms.")
    ] = None,
    overall: OverallOption = False,
    weights: WeightsOption = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Overall rows for each value of a population's column."),
    ] = None,
    intervals: Annotated[bool, typer.Option(help="Show the 95% intervals in a table for people.")] = True,
    width: Annotated[
        Literal["auto", "column", "page"],
        typer.Option(case_sensitive=False, help="What a LaTeX table must fit."),
    ] = "auto",
) -> None:
    """Print each cell's percentiles and increases.

    Example: pqttlb summary DIR --columns ttlb_p95_ms --pivot profile --format latex
    """
    from ..analysis.summaries.chosen_table import chosen_frame, chosen_table, chosen_warnings
    from ..analysis.summaries.column_choice import choose_columns
    from ..analysis.summaries.comparison import Weighting, read_comparison
    from ..analysis.summaries.formats import format_frame, format_table
    from ..analysis.summaries.summary_table import summary_table

    comparison = read_comparison(
        folder, *parse_cell_filters(where, baseline), sort, Weighting(overall, weights, by)
    )
    is_frame, is_chosen = output_format in ("csv", "json"), bool(columns or pivot)
    if is_frame and not is_chosen:
        print_data(format_frame(output_format, comparison.frame))
        return
    if output_format == "table" and intervals and not is_chosen:
        print_data(format_table(output_format, summary_table(comparison)))
        return
    choice = choose_columns(comparison, columns or (), pivot)
    if is_frame:
        # The whole summary has the warnings in a column, which a choice of columns may lack.
        for warning in chosen_warnings(comparison, choice):
            print_warning(warning)
        print_data(format_frame(output_format, chosen_frame(comparison, choice)))
    else:
        table = chosen_table(comparison, choice, has_intervals=intervals)
        print_data(format_table(output_format, table, width))
