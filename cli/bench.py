"""This module defines `pqttlb bench`, which times a sweep's handshakes, or the cryptographic primitives."""

from collections.abc import Mapping
from typing import Annotated

import typer

from .options import FormatOption, SweepArgument, with_sweep_flags
from .output import print_data, print_message


@with_sweep_flags
def bench(
    overrides: Mapping[str, object],
    source: SweepArgument = None,
    output_format: FormatOption = "table",
    rounds: Annotated[
        int, typer.Option(metavar="N", help="Bursts of each operation. More narrow the intervals.")
    ] = 41,
) -> None:
    """Give each profile's handshakes per second for one core, at the server and at the client.

    With no sweep, time the primitives instead, with the x25519 and Ed25519 core beside AWS-LC.

    Example: pqttlb bench web-pki
    """
    from ..analysis.summaries.benchmark_table import benchmark_table, capacity_table
    from ..analysis.summaries.formats import format_frame_or_table
    from ..experiments import benchmark
    from ..experiments.capacity import Capacity
    from ..experiments.sweep_loader import load_sweep

    benchmark.check_rounds(rounds)
    sweep = load_sweep(source, overrides) if source is not None or overrides else None
    print_message(f"Timing each {'profile' if sweep else 'operation'} in turn. Keep the machine quiet.")
    if sweep:
        capacity = Capacity(sweep, rounds)
        print_data(
            format_frame_or_table(output_format, lambda: capacity.frame, lambda: capacity_table(capacity))
        )
    else:
        frame = benchmark.bench(rounds=rounds)
        print_data(format_frame_or_table(output_format, lambda: frame, lambda: benchmark_table(frame)))
