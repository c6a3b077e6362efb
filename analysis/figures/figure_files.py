"""Writes figures and the page into a results folder: all of them or none, and nothing outside it."""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ...experiments.errors import InputError
from ...testbed.errors import RESOURCE_ERRNOS, HostError
from ..summaries.formats import as_csv
from .drawing import files_of


class Drafts:
    """New files, each under a hidden name beside the one that it is to replace."""

    def __init__(self, figures_folder: Path) -> None:
        self.figures_folder = figures_folder
        self.by_path: dict[Path, Path] = {}

    def write(self, path: Path, content: bytes) -> None:
        draft = self.by_path[path] = path.with_name(f".{path.name}.draft")
        # A folder from elsewhere may hold a link under this name, and writing would follow it.
        draft.unlink(missing_ok=True)
        draft.write_bytes(content)

    def write_figure(self, name: str, draw: Callable[[], Figure], table: pd.DataFrame) -> bytes:
        """Returns the SVG."""
        contents = {**files_of(draw), "csv": as_csv(table).encode()}
        for extension, content in contents.items():
            self.write(self.figures_folder / f"{name}.{extension}", content)
        return contents["svg"]


@contextmanager
def replacing_files(results_folder: Path) -> Generator[Drafts]:
    """The drafts take their files' places once the block has ended well, in the order of their writing."""
    drafts = Drafts(folder := results_folder / "figures")
    try:
        if folder.is_symlink():
            raise InputError(f"{folder} is a link, and pqttlb writes only inside the results: remove it")
        folder.mkdir(exist_ok=True)
        yield drafts
        for path, draft in drafts.by_path.items():
            draft.replace(path)
    except OSError as error:
        kind = HostError if error.errno in RESOURCE_ERRNOS else InputError
        raise kind(f"cannot write to {results_folder} ({error.strerror}): mend that, or use a copy") from None
    finally:
        for draft in drafts.by_path.values():
            with suppress(OSError):
                draft.unlink()
