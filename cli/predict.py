"""`pqttlb predict`"""

from collections.abc import Mapping
from typing import Annotated

import typer

from .options import Format, Source, with_sweep_flags
from .output import warn, write


@with_sweep_flags
def predict(
    overrides: Mapping[str, object],
    source: Source = None,
    form: Format = "table",
    cliffs: Annotated[
        bool, typer.Option("--cliffs", help="List the chain sizes at which a handshake waits for the window.")
    ] = False,
) -> None:
    """Print a model's times for a sweep, with no network.

    It covers links with no loss and no jitter, and says so of a cell that it does not cover.

    Example: pqttlb predict quick --initcwnd 10,20 --cliffs
    """
    from ..analysis.predictions.outlook import outlook
    from ..analysis.summaries.formats import formatted
    from ..experiments.sweep_loader import load_sweep

    found = outlook(load_sweep(source, overrides), has_cliffs=cliffs)
    for note in found.chain_notes:
        warn(note)
    write(formatted(form, lambda: found.frame, found.digest))
