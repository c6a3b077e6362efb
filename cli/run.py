"""`pqttlb run`"""

import itertools
import os
import shlex
from collections.abc import Generator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from ..experiments import InputError, InstrumentError
from ..experiments.sweeps.sweep import Sweep
from ..experiments.values.axes import REFERENCE_AXES
from .options import Backend, Source, with_sweep_flags
from .output import say, warn, write
from .start_messages import announcer

_ROWS_SHOWN = 60


@with_sweep_flags
def run(
    overrides: Mapping[str, object],
    source: Source = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder for the results. Default: results/NAME-DATE-TIME."),
    ] = None,
    backend: Backend = "auto",
    lanes: Annotated[
        int | None,
        typer.Option(metavar="N", help="Connections at a time, at most. Default: as many as stay clean."),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Finish or extend the results in --out. SWEEP defaults to theirs."),
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    capture: Annotated[
        int,
        typer.Option(
            metavar="N", help="Keep the packets of N samples a cell as pcapng, with their TLS secrets."
        ),
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the cells and the expected time.")
    ] = False,
) -> None:
    """Measure a sweep and store its samples.

    A flag overrides its key everywhere in the sweep, and takes a list with commas.

    Example: pqttlb run quick --loss 0%,3% --set tls.pq.chain=16KiB
    """
    from ..experiments.sweep_loader import load_sweep

    # The shell leaves the tilde of --out=~/x.
    out = out and Path(os.path.expanduser(out))  # noqa: PTH111
    if resume and not out:
        raise InputError("--resume: name the results to go on with, as in --out DIR")
    sweep = load_sweep(source, overrides, out if resume else None)

    # Only now, so that a slip in the sweep is told at once.
    from ..experiments.dry_run import estimate_run
    from ..experiments.runner import measure
    from .dry_run import show_run_estimate
    from .progress import show_progress

    if dry_run:
        expected = estimate_run(
            sweep,
            out or Path(_usual_name(sweep.name)),
            backend=backend,
            lanes=lanes,
            resume=resume,
            capture=capture,
        )
        return show_run_estimate(sweep, expected)
    with nullcontext(out) if out else _new_folder(sweep.name) as folder:
        try:
            with show_progress() as on_progress:
                measure(
                    sweep,
                    folder,
                    backend=backend,
                    lanes=lanes,
                    resume=resume,
                    cluster=cluster,
                    capture=capture,
                    tell=say,
                    on_host=announcer(sweep),
                    on_progress=on_progress,
                    warn=warn,
                )
        except KeyboardInterrupt:
            say(f"Interrupted. {_kept(sweep, folder)}".strip())
            raise typer.Exit(130) from None
        except InstrumentError as error:
            raise InstrumentError(f"{error}. {_kept(sweep, folder)}".strip()) from None
    return _show_results(folder)


def _kept(sweep: Sweep, folder: Path) -> str:
    from ..experiments.storage.folder import holds_results

    again = f"pqttlb run --resume --out {shlex.quote(str(folder))}"
    if any(cell[axis] for cell in sweep.cells for axis in REFERENCE_AXES):
        again += ", with the same sweep file and flags"
    return f"What was measured is in {folder}. To go on: {again}" if holds_results(folder) else ""


def _usual_name(sweep_name: str) -> str:
    return f"results/{Path(sweep_name).name}-{datetime.now():%Y%m%d-%H%M%S}"


@contextmanager
def _new_folder(sweep_name: str) -> Generator[Path]:
    """Made at once, so that a run in the same second takes another, and removed if it stays empty."""
    stem = _usual_name(sweep_name)
    folder, numbers = Path(stem), itertools.count(2)
    # Any other trouble is told when the results are written.
    with suppress(OSError):
        folder.parent.mkdir(exist_ok=True)
        while not _made(folder):
            folder = Path(f"{stem}-{next(numbers)}")
    try:
        yield folder
    finally:
        with suppress(OSError):
            os.removedirs(folder)


def _made(folder: Path) -> bool:
    with suppress(FileExistsError):
        folder.mkdir()
        return True
    return False


def _show_results(folder: Path) -> None:
    from ..analysis.summaries.comparison import compare
    from ..analysis.summaries.digest import digest
    from ..analysis.summaries.formats import as_table
    from ..experiments.storage.results import read_results

    write(as_table(digest(compare(read_results(folder), {}, {})).first(_ROWS_SHOWN)))
    say(f"\nResults are in {folder}. For figures: pqttlb report {shlex.quote(str(folder))}")
