"""Puts a chart's panels, title and legend together: in files of their own, or on a user's axes."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import io
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import ceil

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, NullFormatter

from ...experiments.errors import InputError
from .charts import Chart
from .lettering import FONT, LINE_INCHES, POINTS, height_inches, inches, wrapped
from .marks import COLOR_MAP, color_norm, draw_panel, legend_handles, plain
from .sheet import Sheet, sheet_for

_SETTINGS = {
    "font.family": FONT,
    "font.size": POINTS,
    "axes.titlesize": POINTS,
    "figure.titlesize": POINTS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.4,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "svg.hashsalt": "pqttlb",
}
# With no dates, the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_HANDLE_INCHES = 0.56
# Panels share their scale, unless that would press one of them into less than this much of it.
_LEAST_SHARE = 0.2


@contextmanager
def house_style() -> Generator[None]:
    """The user's own matplotlib settings play no part."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # A letter that the font lacks shows as a box in the figure, which says the same.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def files_of(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """By extension."""
    files: dict[str, bytes] = {}
    with house_style():
        figure = draw()
        for extension, metadata in _METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=extension, metadata=metadata)
            files[extension] = content.getvalue()
            # Keeps the first layout, for speed and so that the formats agree.
            figure.set_layout_engine("none")
    return files


def figure_of(chart: Chart) -> Figure:
    sheet = sheet_for(chart)
    rows, room = ceil(len(chart.panels) / sheet.columns), sheet.width_inches - 0.15
    title = "\n".join(wrapped(text, room) for text in (chart.title, chart.warning) if text)
    names = [wrapped(name, room - _HANDLE_INCHES) for name in chart.series if name]
    abreast = max(1, min(len(names), int(room / (max(map(inches, names), default=0) + _HANDLE_INCHES))))
    legend_rows = ceil(len(names) / abreast)
    legend_inches = legend_rows * (max(map(height_inches, names), default=0) + LINE_INCHES / 2)
    height = rows * sheet.panel_inches[1] + height_inches(title) + legend_inches + 0.15

    figure = Figure(figsize=(sheet.width_inches, height), layout="constrained")
    if title:
        figure.suptitle(title)
    panels = [figure.add_subplot(rows, sheet.columns, index + 1) for index in range(len(chart.panels))]
    for axes, panel in zip(panels, chart.panels, strict=True):
        draw_panel(axes, chart, panel, sheet)
    _share(panels, chart, sheet)
    if chart.kind == "heatmap":
        _add_color_bar(panels, chart)
    elif names:
        legend = figure.legend(
            legend_handles(chart),
            ["-"] * len(names),
            ncols=ceil(len(names) / legend_rows),
            loc="outside lower center",
        )
        _fill_in(legend, names)
    return figure


def draw_on(panels: Sequence[Axes], chart: Chart) -> None:
    """In the user's style, with no title. A warning stands in a corner of the first panel."""
    if len(panels) != len(chart.panels):
        raise InputError(
            f"{chart.name} has {len(chart.panels)} panels and got {len(panels)} axes: "
            "give one for each, or narrow it with `where`"
        )
    sheet = sheet_for(chart)
    for axes, panel in zip(panels, chart.panels, strict=True):
        width = axes.get_window_extent().width / axes.figure.dpi
        draw_panel(axes, chart, panel, replace(sheet, panel_inches=(width, sheet.panel_inches[1])))
    if chart.warning:
        text = wrapped(chart.warning, 0.95 * panels[0].get_window_extent().width / panels[0].figure.dpi)
        panels[0].text(0.99, 0.01, text, transform=panels[0].transAxes, ha="right", va="bottom", size=POINTS)
    if chart.kind == "heatmap":
        _add_color_bar(panels, chart)
    elif names := [name for name in chart.series if name]:
        _fill_in(panels[0].legend(legend_handles(chart), ["-"] * len(names)), names)


def _fill_in(legend: Legend, names: list[str]) -> None:
    """Given at once, a name with a leading underscore would be left out."""
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def _add_color_bar(panels: Sequence[Axes], chart: Chart) -> None:
    bar = panels[0].figure.colorbar(
        ScalarMappable(color_norm(chart), COLOR_MAP), ax=list(panels), label=chart.value_title, aspect=30
    )
    bar.ax.yaxis.set_major_formatter(FuncFormatter(plain))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _share(panels: list[Axes], chart: Chart, sheet: Sheet) -> None:
    """What is the same along a row stands only at its start."""
    limits = [axes.get_xlim() if sheet.sideways else axes.get_ylim() for axes in panels]
    low, high = min(low for low, _ in limits), max(high for _, high in limits)
    alike = chart.kind == "heatmap" or all(
        top - bottom >= _LEAST_SHARE * (high - low) for bottom, top in limits
    )
    for index, axes in enumerate(panels):
        if alike and chart.kind != "heatmap":
            (axes.set_xlim if sheet.sideways else axes.set_ylim)(low, high)
        if index % sheet.columns:
            axes.set_ylabel("")
            axes.tick_params(labelleft=not (alike or sheet.sideways))
        if sheet.sideways:
            axes.set_xlabel(wrapped(chart.value_title, sheet.panel_inches[0]))
