"""This module defines `pqttlb export`, which prints the stored samples as CSV."""

from itertools import islice
from typing import Annotated

import typer

from .options import FolderArgument, WhereOption, parse_key_values
from .output import print_bytes, print_data, print_warning, replace_control_characters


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
    from ..analysis.summaries.connection_table import connection_frame, missing_connections_warnings
    from ..analysis.summaries.csv_text import as_csv, samples_as_csv
    from ..experiments.cells.selection import select_cells
    from ..experiments.storage.caveats import Caveat, caveats_by_cell, count_warnings
    from ..experiments.storage.cell_groups import read_in_groups
    from ..experiments.storage.results import open_results

    stored, caveats = open_results(folder), list[list[Caveat]]()
    cells = select_cells(stored.chain_info, parse_key_values("--where", where))
    if connections:
        print_data(as_csv(frame := connection_frame(results := stored.read_all(), cells)))
        for warning in missing_connections_warnings(results, cells, frame):
            print_warning(warning)
        caveats = caveats_by_cell(results, cells)
    else:
        for results, its_cells in read_in_groups(stored, cells):
            # Only the first group's header is printed.
            for piece in islice(
                samples_as_csv(results, its_cells, replace_control_characters), bool(caveats), None
            ):
                print_bytes(piece)
            caveats += caveats_by_cell(results, its_cells)
    for warning in count_warnings(caveats):
        print_warning(warning)
