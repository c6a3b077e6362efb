"""Handles the programs and files that a sweep names: checks that the user has given them, lists them, and
hashes them.
"""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values.axes import (
    CHAIN_FILE,
    COMMAND_AND_PATH_AXES,
    COMMAND_AXES,
    ENDPOINT,
    KEY_FILE,
    RECORDING_AXES,
    Axis,
)
from ..values.commands_and_paths import CommandOrPath, shell_words
from .from_cells import resolve_sweep_path
from .stored_chains import outline_or_obstacle, outline_to_rebuild


def flags_for_missing_commands_and_paths(
    sweep: Sweep, axes: Iterable[Axis[CommandOrPath | None]] = COMMAND_AND_PATH_AXES
) -> list[str]:
    """Returns the flags that would supply the commands and paths that a sweep from stored results lacks.

    A chain for which a stand-in can be rebuilt needs neither its file nor its key, and a recording is
    stored with the results.
    """
    flags: list[str] = []
    for axis in axes:
        profiles = {
            cell.profile: None
            for cell in sweep.cells
            if (command_or_path := cell[axis]) and not command_or_path.text and axis not in RECORDING_AXES
            if not (axis in (CHAIN_FILE, KEY_FILE) and outline_to_rebuild(sweep, cell))
        }
        placeholder = "PATH" if axis.is_path else "COMMAND"
        if profiles and len({cell[axis] for cell in sweep.cells}) == 1:
            flags.append(f"{axis.flag} {placeholder}")
        else:
            flags += (f"--set {shlex.quote(f'tls.{name}.{axis.key}')}={placeholder}" for name in profiles)
    return flags


def check_commands_and_paths_given(
    sweep: Sweep, axes: Iterable[Axis[CommandOrPath | None]] = COMMAND_AND_PATH_AXES
) -> None:
    if flags := flags_for_missing_commands_and_paths(sweep, axes):
        obstacles = (
            f"the chain of profile {cell.profile} cannot be rebuilt, because {obstacle}.\nThe "
            for cell in sweep.cells
            if isinstance(obstacle := outline_or_obstacle(sweep, cell), str)
        )
        raise InputError(
            f"{next(obstacles, '')}results hold no command or path, and nothing stored is run: name the "
            f"sweep file that has them, or give {' '.join(flags)}"
        )


def describe_programs(sweep: Sweep) -> list[str]:
    """Returns one line for each program that a run of the sweep would start."""
    commands = (program.description for cell in sweep.cells for program in cell.programs(sweep.folder))
    builds = (
        f"endpoint: {path}" for cell in sweep.cells if (path := resolve_sweep_path(sweep, cell[ENDPOINT]))
    )
    return list(dict.fromkeys(filter(None, (*commands, *builds))))


def describe_public_names(sweep: Sweep) -> list[str]:
    """Returns one line for each command or path that the results store under another name."""
    given = dict.fromkeys((axis, cell[axis]) for cell in sweep.cells for axis in COMMAND_AND_PATH_AXES)
    return [
        f"The results know the {axis.key} {command_or_path.text} as {command_or_path.public}."
        for axis, command_or_path in given
        if command_or_path and command_or_path.text not in ("", command_or_path.public)
    ]


def program_digests(sweep: Sweep) -> dict[str, list[str]]:
    """Returns the SHA-256 digests of each program's files, by its public name, so that a resumed run notices
    a changed program.
    """
    files: dict[str, Iterable[Path]] = {}
    for cell in sweep.cells:
        for command in filter(None, (cell[axis] for axis in COMMAND_AXES)):
            files[command.public] = _files_run_by(command.text, sweep.folder)
        if path := resolve_sweep_path(sweep, cell[ENDPOINT]):
            files[str(cell[ENDPOINT])] = [path]
    return {name: sorted(set(_file_digests(paths))) for name, paths in files.items()}


def _files_run_by(command: str, folder: Path) -> Iterator[Path]:
    """Yields the executables in a command, and the first operand of each, which may be a script.

    Later operands are left out, because they may be files that change, such as logs.
    """
    awaits_operand = False
    for word in shell_words(command):
        path = folder / os.path.expanduser(word)  # noqa: PTH111
        if program := shutil.which(path if "/" in word else word):
            yield Path(program)
            awaits_operand = True
        elif awaits_operand and not word.startswith("-"):
            yield path
            awaits_operand = False


def _file_digests(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    yield hashlib.file_digest(file, "sha256").hexdigest()
