"""Locks a results folder against other runs, and writes its files atomically."""

import fcntl
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ...testbed.errors import HostError
from ..errors import InputError
from .manifest import FILE_NAME, SAMPLES_FOLDER

_LOCK_FILE = ".lock"


def holds_results(folder: Path) -> bool:
    return os.path.lexists(folder / FILE_NAME)


def check_folder_is_unused(folder: Path) -> None:
    """Refuses a folder that holds anything, except what a run leaves that is killed before it writes its
    manifest.
    """
    if holds_results(folder):
        raise InputError(
            f"{folder} holds results, which are never overwritten: add --resume, or choose another --out"
        )
    leftovers = {folder / _LOCK_FILE, folder / SAMPLES_FOLDER, _temporary_path(folder / FILE_NAME)}
    try:
        if folder.exists() and (not folder.is_dir() or any(p not in leftovers for p in folder.rglob("*"))):
            raise InputError(f"{folder} already exists, and is not an empty folder: choose another --out")
    except OSError as error:
        raise _unwritable_error(folder, error) from None


@contextmanager
def lock_folder(folder: Path) -> Generator[None]:
    """Creates the folder if necessary, and holds its lock. The kernel releases the lock however this process
    ends.
    """
    try:
        (folder / SAMPLES_FOLDER).mkdir(parents=True, exist_ok=True)
        lock = os.open(folder / _LOCK_FILE, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError as error:
        raise _unwritable_error(folder, error) from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is writing to {folder}: wait for it, or choose another --out"
            ) from None
        except OSError as error:
            raise _unwritable_error(folder, error) from None
        yield
    finally:
        os.close(lock)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    temporary = _temporary_path(path)
    try:
        path.parent.mkdir(exist_ok=True)
        temporary.unlink(missing_ok=True)
        with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise HostError(
            f"cannot write {path}: {error.strerror}. What was stored is whole: mend that, and add --resume"
        ) from None


def _temporary_path(path: Path) -> Path:
    # Parquet readers ignore files whose names start with a dot.
    return path.with_name(f".{path.name}.draft")


def _unwritable_error(folder: Path, error: OSError) -> InputError:
    return InputError(f"cannot write results to {folder} ({error.strerror}): choose another --out")
