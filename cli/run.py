"""`pqttlb run`"""

import itertools
import shlex
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from ..experiments.scheduler import DEFAULT_LANES
from ..testbed.host import Host
from .announcement import announce
from .options import Backend, with_sweep_flags
from .output import say, write

_ROWS_SHOWN = 60


@with_sweep_flags
def run(
    overrides: Mapping[str, str],
    source: Annotated[
        str | None, typer.Argument(metavar="SWEEP", help="A sweep file or a built-in name, such as quick.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder for the results. Default: results/NAME-DATE-TIME."),
    ] = None,
    backend: Backend = "auto",
    lanes: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"Connections at a time, at most. Default: {DEFAULT_LANES}."),
    ] = None,
) -> None:
    """Measure a sweep and store its samples.

    A flag overrides its key everywhere in the sweep, and takes a list with commas.

    Example: pqttlb run quick --loss 0%,3% --set tls.pq.chain=16KiB
    """
    from ..experiments.manifest import FILE_NAME
    from ..experiments.runner import measure
    from ..experiments.sweep_file import load_sweep
    from .progress import show_progress

    sweep = load_sweep(source, overrides)
    folder = out or _new_folder(sweep.name)
    total = len(sweep.cells) * sweep.samples

    def on_start(host: Host) -> None:
        say(f"Measuring {sweep.name}: {len(sweep.cells):,} × {sweep.samples:,} samples")
        announce(sweep, host)

    try:
        with show_progress(total) as on_progress:
            measure(sweep, folder, backend=backend, lanes=lanes, on_start=on_start, on_progress=on_progress)
    except KeyboardInterrupt:
        say(
            f"Interrupted. What was measured is in {folder}"
            if (folder / FILE_NAME).exists()
            else "Interrupted."
        )
        raise typer.Exit(130) from None
    _show_results(folder)


def _new_folder(name: str) -> Path:
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path("results", stem if number == 1 else f"{stem}-{number}") for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _show_results(folder: Path) -> None:
    from ..analysis.comparison import compare
    from ..analysis.digest import digest
    from ..analysis.formats import as_table
    from ..experiments.results import read_results

    write(as_table(digest(compare(read_results(folder), {}, {})).first(_ROWS_SHOWN)))
    say(f"\nResults are in {folder}. For figures: pqttlb report {shlex.quote(str(folder))}")
