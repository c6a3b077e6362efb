"""Writes `report.html`, one file that opens offline, and each of its figures as files of their own."""

import base64
import re
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from ..experiments.errors import InputError
from .charts import Chart, charts
from .comparison import Comparison
from .digest import digest
from .drawing import draw
from .formats import as_csv


def write_report(comparison: Comparison) -> Path:
    results = comparison.results
    folder, page = results.folder / "figures", results.folder / "report.html"
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(
        files("pqttlb.analysis").joinpath("report.html.jinja").read_text("utf-8")
    )
    try:
        if folder.is_symlink():
            raise InputError(f"{folder} is a link, and a report writes only inside its folder: remove it")
        folder.mkdir(exist_ok=True)
        _remove_earlier_figures(page, folder)
        figures = [(chart, _write_figure(chart, folder)) for chart in charts(comparison)]
        text = template.render(
            results=results, comparison=comparison, digest=digest(comparison), figures=figures
        )
        _write(page, text.encode())
    except OSError as error:
        raise InputError(f"cannot write the report in {results.folder}: {error.strerror}") from None
    return page


def _remove_earlier_figures(page: Path, folder: Path) -> None:
    """They may rest on another baseline. The old page lists them, so a user's own files stay."""
    if page.is_file():
        for name in re.findall(rb'href="figures/([\w-]+\.\w+)"', page.read_bytes()):
            (folder / name.decode()).unlink(missing_ok=True)


def _write_figure(chart: Chart, folder: Path) -> str:
    """Returns the SVG in base64, for the page."""
    headings = {"x": chart.x_label, "y": chart.y_label, "y_lo": "95% low", "y_hi": "95% high"}
    contents = {**draw(chart), "csv": as_csv(chart.data.round(6).rename(columns=headings)).encode()}
    for extension, content in contents.items():
        _write(folder / f"{chart.name}.{extension}", content)
    return base64.b64encode(contents["svg"]).decode()


def _write(path: Path, content: bytes) -> None:
    # A folder from elsewhere may hold a link under this name, and writing would follow it.
    path.unlink(missing_ok=True)
    path.write_bytes(content)
