"""This module defines `pqttlb export`, which prints the stored samples as CSV."""

from typing import Annotated

import typer

from .options import FolderArgument, WhereOption, parse_key_values
from .output import print_data, print_warning


def export(
    folder: FolderArgument,
    where: WhereOption = None,
    connections: Annotated[
        bool, typer.Option("--connections", help="A row for each connection of a page load.")
    ] = False,
) -> None:
    """Print one CSV row a sample.

    Example: pqttlb export DIR --where profile=pq > pq.csv
    """
    from ..analysis.summaries.connection_table import connection_frame
    from ..analysis.summaries.formats import as_csv
    from ..experiments.cells.selection import select_cells
    from ..experiments.storage.caveats import warnings_with_cell_counts
    from ..experiments.storage.results import read_results

    results = read_results(folder)
    cells = select_cells(results.chain_info, parse_key_values("--where", where))
    print_data(as_csv(connection_frame(results, cells) if connections else results.samples_of(cells)))
    for warning in warnings_with_cell_counts(results, cells):
        print_warning(warning)
