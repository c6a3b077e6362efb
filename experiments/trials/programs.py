"""The programs and files that a sweep names: that they have been given, and what they hold."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values.axes import ENDPOINT, REFERENCE_AXES, SERVER_COMMAND, Axis
from ..values.references import Reference, shell_words
from .from_cells import path_of


def missing_reference_flags(
    sweep: Sweep, axes: Iterable[Axis[Reference | None]] = REFERENCE_AXES
) -> list[str]:
    """For a sweep from stored results, the flags that would supply its commands and paths."""
    flags: list[str] = []
    for axis in axes:
        lacking = {cell.profile: None for cell in sweep.cells if (own := cell[axis]) and not own.text}
        placeholder = "PATH" if axis.is_path else "COMMAND"
        if lacking and len({cell[axis] for cell in sweep.cells}) == 1:
            flags.append(f"{axis.flag} {placeholder}")
        else:
            flags += (f"--set {shlex.quote(f'tls.{name}.{axis.key}')}={placeholder}" for name in lacking)
    return flags


def check_references_given(sweep: Sweep, axes: Iterable[Axis[Reference | None]] = REFERENCE_AXES) -> None:
    if flags := missing_reference_flags(sweep, axes):
        raise InputError(
            "results hold no command or path, and nothing stored is run: name the sweep file that has them, "
            f"or give {' '.join(flags)}"
        )


def describe_programs(sweep: Sweep) -> list[str]:
    """A line for each program that a run of the sweep starts."""
    servers = (cell.server(sweep.folder).description for cell in sweep.cells)
    builds = (f"endpoint: {path}" for cell in sweep.cells if (path := path_of(sweep, cell[ENDPOINT])))
    return list(dict.fromkeys(filter(None, (*servers, *builds))))


def describe_public_names(sweep: Sweep) -> list[str]:
    """A line for each command or path that the results know by another name."""
    references = dict.fromkeys((axis, cell[axis]) for cell in sweep.cells for axis in REFERENCE_AXES)
    return [
        f"The results know the {axis.key} {own.text} as {own.public}."
        for axis, own in references
        if own and own.public != own.text
    ]


def program_digests(sweep: Sweep) -> dict[str, list[str]]:
    """By a program's public name, the digests of its files. The same name may hide other contents."""
    files: dict[str, Iterable[Path]] = {}
    for cell in sweep.cells:
        if command := cell[SERVER_COMMAND]:
            files[command.public] = _files_in(command.text, sweep.folder)
        if path := path_of(sweep, cell[ENDPOINT]):
            files[str(cell[ENDPOINT])] = [path]
    return {name: sorted(set(_digests(paths))) for name, paths in files.items()}


def _files_in(command: str, folder: Path) -> Iterator[Path]:
    """Its executable files, and the first operand of each, such as a script. Others may be logs."""
    awaits_operand = False
    for word in shell_words(command):
        path = folder / os.path.expanduser(word)  # noqa: PTH111
        if program := shutil.which(path if "/" in word else word):
            yield Path(program)
            awaits_operand = True
        elif awaits_operand and not word.startswith("-"):
            yield path
            awaits_operand = False


def _digests(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    yield hashlib.file_digest(file, "sha256").hexdigest()
