"""This module writes figures and the report inside a results folder: either all the files, or none."""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ...experiments.errors import InputError
from ...testbed.errors import RESOURCE_ERRNOS, HostError
from ..summaries.formats import as_csv
from .drawing import render_formats


class StagedFiles:
    """`StagedFiles` keeps new files under hidden names, each beside the file that it will replace."""

    def __init__(self, figures_folder: Path) -> None:
        self.figures_folder = figures_folder
        self.temporary_paths: dict[Path, Path] = {}

    def write(self, path: Path, content: bytes) -> None:
        temporary = self.temporary_paths[path] = path.with_name(f".{path.name}.draft")
        # A results folder from someone else may hold a symbolic link under the temporary name. Writing would
        # follow that link, so it is removed first.
        temporary.unlink(missing_ok=True)
        temporary.write_bytes(content)

    def write_figure(self, name: str, draw: Callable[[], Figure], frame: pd.DataFrame) -> bytes:
        """Stages a figure as PDF, SVG and PNG, with its numbers as CSV, and returns the SVG."""
        contents = {**render_formats(draw), "csv": as_csv(frame).encode()}
        for extension, content in contents.items():
            self.write(self.figures_folder / f"{name}.{extension}", content)
        return contents["svg"]


@contextmanager
def staged_files(results_folder: Path) -> Generator[StagedFiles]:
    """Yields a `StagedFiles`. If the block succeeds, its files replace the old ones in the order written."""
    staged = StagedFiles(folder := results_folder / "figures")
    try:
        if folder.is_symlink():
            raise InputError(f"{folder} is a link, and pqttlb writes only inside the results: remove it")
        folder.mkdir(exist_ok=True)
        yield staged
        for path, temporary in staged.temporary_paths.items():
            temporary.replace(path)
    except OSError as error:
        message = f"cannot write to {results_folder} ({error.strerror}): mend that, or use a copy"
        raise (HostError if error.errno in RESOURCE_ERRNOS else InputError)(message) from None
    finally:
        for temporary in staged.temporary_paths.values():
            with suppress(OSError):
                temporary.unlink()
