"""This module defines `pqttlb bench`, which times the cryptographic primitives and whole handshakes."""

from typing import Annotated

import typer

from .options import FormatOption
from .output import print_data, print_message


def bench(
    output_format: FormatOption = "table",
    rounds: Annotated[
        int, typer.Option(metavar="N", help="Bursts of each operation. More narrow the intervals.")
    ] = 41,
) -> None:
    """Time the primitives and whole handshakes, with the x25519 and Ed25519 core beside AWS-LC.

    Example: pqttlb bench --format csv
    """
    from ..analysis.summaries.benchmark_table import benchmark_table
    from ..analysis.summaries.formats import format_frame_or_table
    from ..experiments.benchmark import bench as measure

    print_message("Timing each operation in turn. Keep the machine quiet.")
    frame = measure(rounds=rounds)
    print_data(format_frame_or_table(output_format, lambda: frame, lambda: benchmark_table(frame)))
