"""Draws a chart with matplotlib, as the bytes of each file format."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import io
import textwrap
import warnings
from dataclasses import dataclass
from math import ceil

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from .charts import Chart


@dataclass(frozen=True)
class _Style:
    color: str
    dashes: LineStyleType
    marker: str


# Okabe and Ito's colours, which survive colour blindness. Dashes and markers survive grey print.
_STYLES = (
    _Style("#0072B2", "-", "o"),
    _Style("#D55E00", "--", "s"),
    _Style("#009E73", "-.", "^"),
    _Style("#CC79A7", ":", "D"),
    _Style("#E69F00", (0, (5, 1, 1, 1, 1, 1)), "v"),
    _Style("#000000", (0, (8, 2)), "P"),
)
_SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "pqttlb",
}
# With no dates, the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_COLUMN_INCHES = 3.4
_PAGE_INCHES = 7.0
_LETTERS_AN_INCH = 14


def draw(chart: Chart) -> dict[str, bytes]:
    """By file extension. The user's own matplotlib settings play no part."""
    files: dict[str, bytes] = {}
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # A letter that the font lacks shows as a box in the figure, which says the same.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _figure(chart)
        for extension, metadata in _METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=extension, metadata=metadata)
            files[extension] = content.getvalue()
            # Keeps the first layout, for speed and so that the formats agree.
            figure.set_layout_engine("none")
    return files


def _figure(chart: Chart) -> Figure:
    columns = 2 if len(chart.panels) == 4 else min(len(chart.panels), 3)
    rows = ceil(len(chart.panels) / columns)
    width = _COLUMN_INCHES if columns == 1 else _PAGE_INCHES
    letters = int(width * _LETTERS_AN_INCH)
    title = textwrap.fill(chart.title, letters - 6, max_lines=5)
    labels = [textwrap.fill(label, letters - 6, max_lines=3) for label in chart.series]
    legend_columns = max(1, min(len(labels), letters // (max(map(len, labels)) + 6)))
    text_lines = ceil(sum(label.count("\n") + 1 for label in labels) / legend_columns) + title.count("\n")

    figure = Figure(figsize=(width, 0.4 + 1.9 * rows + 0.17 * text_lines), layout="constrained")
    figure.suptitle(title)
    first: Axes | None = None
    for index, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, columns, index + 1, sharey=first)
        first = first or axes
        _draw_panel(axes, chart, panel)
        if index % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(chart.y_label)
    styles = [_STYLES[index] for index in chart.series.values()]
    handles = [
        Line2D([], [], color=s.color, linestyle=s.dashes, marker=s.marker if chart.kind == "line" else "")
        for s in styles
    ]
    figure.legend(
        handles, labels, loc="outside lower center", ncols=legend_columns, frameon=False, handlelength=3
    )
    return figure


def _draw_panel(axes: Axes, chart: Chart, panel: str) -> None:
    data = chart.data[chart.data["panel"] == panel]
    for series, index in chart.series.items():
        points = data[data["series"] == series]
        if len(points):
            (_draw_cdf if chart.kind == "cdf" else _draw_line)(axes, points, _STYLES[index])
    axes.set_title(panel)
    axes.set_xlabel(chart.x_label)
    axes.locator_params(axis="x", nbins=4)
    if chart.kind == "cdf":
        axes.set_ylim(0, 1.03)
    else:
        axes.axhline(0, color="#666666", linewidth=0.6, zorder=1)
        if len(positions := data["x"].unique()) == 1:
            axes.set_xticks(positions)
    if data["y"].isna().all():
        axes.set_xticks([])
        if chart.kind == "line" and chart.data["y"].isna().all():
            axes.set_yticks([])
        message = "no sample succeeded" if chart.kind == "cdf" else "not known"
        axes.text(0.5, 0.6, message, transform=axes.transAxes, ha="center", color="#666666")


def _draw_cdf(axes: Axes, points: pd.DataFrame, style: _Style) -> None:
    x, y = points["x"].to_numpy(), points["y"].to_numpy()
    axes.fill_between(
        x, points["y_lo"], points["y_hi"], step="post", color=style.color, alpha=0.15, linewidth=0
    )
    axes.step(np.r_[x[0], x], np.r_[0, y], where="post", color=style.color, linestyle=style.dashes)


def _draw_line(axes: Axes, points: pd.DataFrame, style: _Style) -> None:
    x, y, lo, hi = (points[name].to_numpy() for name in ("x", "y", "y_lo", "y_hi"))
    bounded = ~np.isnan(lo + hi)
    axes.plot(x, y, color=style.color, linestyle=style.dashes, marker=style.marker, markerfacecolor="white")
    axes.errorbar(
        x[bounded],
        y[bounded],
        np.abs([y - lo, hi - y])[:, bounded],
        color=style.color,
        linestyle="none",
        marker=style.marker,
        elinewidth=0.8,
        capsize=2,
    )
