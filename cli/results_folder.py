"""This module chooses the folder that `pqttlb run` writes to, and says how to resume a stopped run."""

import itertools
import shlex
from collections.abc import Generator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import typer

from ..experiments import InstrumentError
from ..experiments.storage.folder import holds_results
from ..experiments.sweeps.sweep import Sweep
from ..experiments.values.axes import COMMAND_AND_PATH_AXES
from .output import print_message


def default_folder(sweep: Sweep) -> Path:
    return Path(f"results/{Path(sweep.name).name}-{datetime.now():%Y%m%d-%H%M%S}")


@contextmanager
def folder_for_run(sweep: Sweep, out: Path | None) -> Generator[Path]:
    """Yields the folder `out`, or else a new default folder, which is removed again if it stays empty.

    If Ctrl-C or a fault of the testbed ends the block, the message includes the command that resumes the run.
    """
    had_parent = default_folder(sweep).parent.exists()
    folder = out or _create_unique_folder(default_folder(sweep))
    try:
        yield folder
    except KeyboardInterrupt:
        print_message(f"Interrupted. {_resume_hint(sweep, folder)}".strip())
        raise typer.Exit(130) from None
    except InstrumentError as error:
        raise InstrumentError(f"{error}. {_resume_hint(sweep, folder)}".strip()) from None
    finally:
        if not out:
            with suppress(OSError):
                folder.rmdir()
                if not had_parent:
                    folder.parent.rmdir()


def _create_unique_folder(wanted: Path) -> Path:
    """Creates the folder at once, with a number appended if a run in the same second has taken the name."""
    folder = wanted
    # Any other error is ignored here, because the writer of the results reports it with a better message.
    with suppress(OSError):
        folder.parent.mkdir(exist_ok=True)
        for number in itertools.count(2):
            with suppress(FileExistsError):
                folder.mkdir()
                break
            folder = Path(f"{wanted}-{number}")
    return folder


def _resume_hint(sweep: Sweep, folder: Path) -> str:
    """Returns a sentence with the command that resumes the run, or "" if the run has stored nothing."""
    command = f"pqttlb run --resume --out {shlex.quote(str(folder))}"
    # Stored results hold no paths or commands, so the user has to give those again.
    if any(cell[axis] for cell in sweep.cells for axis in COMMAND_AND_PATH_AXES):
        command += ", with the same sweep file and flags"
    return f"What was measured is in {folder}. To go on: {command}" if holds_results(folder) else ""
