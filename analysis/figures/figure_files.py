"""This module writes figures and the report inside a results folder: either all the files, or none."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from ...experiments.errors import InputError
from ...testbed.errors import RESOURCE_ERRNOS, HostError
from ..summaries.csv_text import as_csv
from .charts import Chart

CURVES_SUFFIX = "_model"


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

    def write_figure(self, name: str, images: Mapping[str, bytes], frame: pd.DataFrame) -> bytes:
        """Stages a figure as PDF, SVG and PNG, with its numbers as CSV, and returns the SVG."""
        for extension, content in {**images, "csv": as_csv(frame).encode()}.items():
            self.write(self.figures_folder / f"{name}.{extension}", content)
        return images["svg"]

    def write_chart(self, chart: Chart, images: Mapping[str, bytes]) -> bytes:
        """Stages a chart as `write_figure` does, with the model's curves in a CSV file of their own."""
        if chart.curves:
            self.write(
                self.figures_folder / f"{chart.name}{CURVES_SUFFIX}.csv", as_csv(chart.curves_frame).encode()
            )
        return self.write_figure(chart.name, images, chart.csv_frame)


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
