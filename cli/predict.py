"""This module defines `pqttlb predict`, which prints the times that a model of TCP gives for a sweep."""

from collections.abc import Mapping
from typing import Annotated

import typer

from .options import FormatOption, SweepArgument, with_sweep_flags
from .output import print_data, print_warning


@with_sweep_flags
def predict(
    overrides: Mapping[str, object],
    source: SweepArgument = None,
    output_format: FormatOption = "table",
    cliffs: Annotated[
        bool, typer.Option("--cliffs", help="List the chain sizes at which a handshake waits for the window.")
    ] = False,
) -> None:
    """Print a model's times for a sweep, with no network.

    It covers links with no loss and no jitter, and says so of a cell that it does not cover.

    Example: pqttlb predict quick --initcwnd 10,20 --cliffs
    """
    from ..analysis.predictions.prediction_table import predict_sweep
    from ..analysis.summaries.formats import format_frame_or_table
    from ..experiments.sweep_loader import load_sweep

    table = predict_sweep(load_sweep(source, overrides), has_cliffs=cliffs)
    for note in table.chain_file_warnings:
        print_warning(note)
    print_data(format_frame_or_table(output_format, lambda: table.frame, table.text_table))
