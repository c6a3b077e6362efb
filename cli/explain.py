"""This module defines `pqttlb explain`, which says where a cell's time went and draws its packets."""

from ..experiments import HostError, InputError
from .options import BaselineOption, FolderArgument, FormatOption, WhereOption, parse_cell_filters
from .output import print_data, print_message, print_warning


def explain(
    folder: FolderArgument,
    output_format: FormatOption = "table",
    where: WhereOption = None,
    baseline: BaselineOption = None,
) -> None:
    """Say where a cell's time went, beside its baseline's, and draw their packets or waterfalls.

    Of several cells it takes the one with the largest increase. csv and json have a row for each.

    Example: pqttlb explain DIR --where link=slow --where payload=50KiB
    """
    from ..analysis.causes.breakdown import breakdown_frame
    from ..analysis.figures.drawing import render_formats
    from ..analysis.figures.figure_files import staged_files
    from ..analysis.summaries.comparison import read_comparison
    from ..analysis.summaries.formats import format_frame, format_sentences, format_table

    comparison = read_comparison(folder, *parse_cell_filters(where, baseline))
    if output_format in ("csv", "json"):
        for warning in comparison.warnings:
            print_warning(warning)
        print_data(format_frame(output_format, breakdown_frame(comparison)))
        return
    from ..analysis.causes.explained_cell import cell_with_largest_increase, explain_cell

    if isinstance(explained := explain_cell(comparison, cell_with_largest_increase(comparison)), str):
        raise InputError(f"that cell cannot be explained, since {explained}. --where chooses another")
    print_data(format_sentences(output_format, [explained.title, *explained.sentences]))
    for table in explained.tables:
        print_data("\n" + format_table(output_format, table))
    if {*comparison.cells} - {*explained.cells}:
        count = len(comparison.cells)
        print_message(f"\nOf {count:,} cells, this has the largest increase. --where chooses another.")
    try:
        with staged_files(folder) as staged:
            staged.write_figure("explained", render_formats(explained.draw, 1), explained.frame)
        print_message(
            f"The {explained.picture_subject} are drawn in {staged.figures_folder / 'explained.png'}"
        )
    except (InputError, HostError) as error:
        print_warning(f"no picture: {error}")
