"""This module defines `pqttlb summary`, which prints each cell's percentiles and increases."""

from .options import BaselineOption, FolderArgument, FormatOption, WhereOption, parse_cell_filters
from .output import print_data


def summary(
    folder: FolderArgument,
    output_format: FormatOption = "table",
    where: WhereOption = None,
    baseline: BaselineOption = None,
) -> None:
    """Print each cell's percentiles and increases.

    Example: pqttlb summary DIR --where payload=200KiB --format markdown
    """
    from ..analysis.summaries.comparison import read_comparison
    from ..analysis.summaries.formats import format_frame_or_table
    from ..analysis.summaries.summary_table import summary_table

    comparison = read_comparison(folder, *parse_cell_filters(where, baseline))
    text = format_frame_or_table(output_format, lambda: comparison.frame, lambda: summary_table(comparison))
    print_data(text)
