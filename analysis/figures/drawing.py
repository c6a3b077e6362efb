"""This module assembles a chart's panels, title and legend, as a figure of its own or on a user's axes."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import io
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import ceil
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ...experiments.errors import InputError
from .charts import Chart
from .layout import PageLayout, layout_for
from .panels import HEATMAP_COLORS, draw_panel, format_tick, heatmap_color_scale, legend_handles
from .text_metrics import FONT_FAMILY, FONT_SIZE_PT, LINE_HEIGHT_INCHES, text_height, text_width, wrap_text

_MATPLOTLIB_SETTINGS = {
    "font.family": FONT_FAMILY,
    "font.size": FONT_SIZE_PT,
    "axes.titlesize": FONT_SIZE_PT,
    "figure.titlesize": FONT_SIZE_PT,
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
# The files carry no creation date, so that the same results always give the same bytes.
_FILE_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_LEGEND_HANDLE_INCHES = 0.56
# Panels share one value scale, unless the data of some panel would then fill less than this share of it.
_MIN_SHARE_OF_COMMON_SCALE = 0.2


@contextmanager
def report_style() -> Generator[None]:
    """Applies the report's matplotlib style, and sets the user's own matplotlib settings aside."""
    with matplotlib.style.context(["default", _MATPLOTLIB_SETTINGS]), warnings.catch_warnings():
        # A character that the font lacks shows as a box in the figure, so a warning would add nothing.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def render_formats(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """Draws a figure once, and returns its contents as PDF, SVG and PNG, keyed by file extension."""
    files: dict[str, bytes] = {}
    with report_style():
        figure = draw()
        for extension, metadata in _FILE_METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=extension, metadata=metadata)
            files[extension] = content.getvalue()
            # The layout is computed only for the first format. That is faster, and makes all formats agree.
            figure.set_layout_engine("none")
    return files


def draw_chart(chart: Chart) -> Figure:
    layout = layout_for(chart)
    rows, max_width = ceil(len(chart.panels) / layout.panel_columns), layout.width_inches - 0.15
    title = "\n".join(wrap_text(text, max_width) for text in (chart.title, chart.warning) if text)
    names = [wrap_text(name, max_width - _LEGEND_HANDLE_INCHES) for name in chart.series if name]
    entry_width = max(map(text_width, names), default=0) + _LEGEND_HANDLE_INCHES
    legend_columns = max(1, min(len(names), int(max_width / entry_width)))
    legend_rows = ceil(len(names) / legend_columns)
    legend_inches = legend_rows * (max(map(text_height, names), default=0) + LINE_HEIGHT_INCHES / 2)
    height = rows * layout.panel_inches[1] + text_height(title) + legend_inches + 0.15

    figure = Figure(figsize=(layout.width_inches, height), layout="constrained")
    if title:
        figure.suptitle(title)
    panels = [figure.add_subplot(rows, layout.panel_columns, index + 1) for index in range(len(chart.panels))]
    for axes, panel in zip(panels, chart.panels, strict=True):
        draw_panel(axes, chart, panel, layout)
    _share_axes(panels, chart, layout)
    if chart.kind == "heatmap":
        _add_color_bar(panels, chart)
    elif names:
        _add_legend(figure, chart, names, ncols=ceil(len(names) / legend_rows), loc="outside lower center")
    return figure


def draw_on_axes(panels: Sequence[Axes], chart: Chart) -> None:
    """Draws a chart on the user's axes, in the user's style and without a title.

    A warning about the chart's cells is printed in a corner of the first panel.
    """
    if len(panels) != len(chart.panels):
        raise InputError(
            f"{chart.name} has {len(chart.panels)} panels and got {len(panels)} axes: "
            "give one for each, or narrow it with `where`"
        )
    layout = layout_for(chart)
    for axes, panel in zip(panels, chart.panels, strict=True):
        width = axes.get_window_extent().width / axes.figure.dpi
        draw_panel(axes, chart, panel, replace(layout, panel_inches=(width, layout.panel_inches[1])))
    if chart.warning:
        text = wrap_text(chart.warning, 0.95 * panels[0].get_window_extent().width / panels[0].figure.dpi)
        corner = panels[0].transAxes
        panels[0].text(0.99, 0.01, text, transform=corner, ha="right", va="bottom", size=FONT_SIZE_PT)
    if chart.kind == "heatmap":
        _add_color_bar(panels, chart)
    elif names := [name for name in chart.series if name]:
        _add_legend(panels[0], chart, names)


def _add_legend(parent: Figure | Axes, chart: Chart, names: list[str], **placement: Any) -> None:  # noqa: ANN401
    """Adds a legend of the chart's series.

    The names are set afterwards, because matplotlib would leave out a name that starts with an underscore.
    """
    legend = parent.legend(legend_handles(chart), ["-"] * len(names), **placement)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def _add_color_bar(panels: Sequence[Axes], chart: Chart) -> None:
    colors = ScalarMappable(heatmap_color_scale(chart), HEATMAP_COLORS)
    bar = panels[0].figure.colorbar(colors, ax=list(panels), label=chart.value_title, aspect=30)
    bar.ax.yaxis.set_major_formatter(format_tick)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _share_axes(panels: list[Axes], chart: Chart, layout: PageLayout) -> None:
    """Gives the panels a common scale if that suits their data, and then labels it once in each row."""
    limits = [axes.get_xlim() if layout.is_horizontal else axes.get_ylim() for axes in panels]
    low, high = min(low for low, _ in limits), max(high for _, high in limits)
    narrowest = min(top - bottom for bottom, top in limits)
    has_common_scale = chart.kind == "heatmap" or narrowest >= _MIN_SHARE_OF_COMMON_SCALE * (high - low)
    for index, axes in enumerate(panels):
        if has_common_scale and chart.kind != "heatmap":
            (axes.set_xlim if layout.is_horizontal else axes.set_ylim)(low, high)
        if index % layout.panel_columns:
            axes.set_ylabel("")
            axes.tick_params(labelleft=not (has_common_scale or layout.is_horizontal))
        if layout.is_horizontal:
            axes.set_xlabel(wrap_text(chart.value_title, layout.panel_inches[0]))
