"""This module assembles a chart's panels, title and legend, as a figure of its own or on a user's axes."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import get_registered_canvas_class
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ...experiments.errors import InputError
from .charts import Chart, Panel
from .layout import SLIDE_INCHES, PageLayout, layout_for, magnification_of, panel_grid
from .legends import add_legend, add_legend_where_there_is_room, legend_entries
from .panels import draw_panel, heatmap_color_scale
from .styles import HEATMAP_COLORS, magnified, report_style
from .text_metrics import FONT_SIZE_PT, LINE_HEIGHT_INCHES, text_height, text_width, wrap_text
from .ticks import format_tick

# The files carry no creation date, so that the same results always give the same bytes.
_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}
_LEGEND_HANDLE_INCHES = 0.5
# Panels share one value scale, unless the data of some panel would then fill less than this share of it.
_MIN_SHARE_OF_COMMON_SCALE = 0.2
# A figure that would be up to this many times as tall as a slide is squeezed to the slide's height.
_MAX_SLIDE_SQUEEZE = 1.3

_PanelGrid = Sequence[Sequence[Panel | None]]


def render_formats(draw: Callable[[], Figure], magnification: float) -> dict[str, bytes]:
    """Draws a figure once, and returns its contents as PDF, SVG and PNG, keyed by file extension."""
    files: dict[str, bytes] = {}
    with report_style(magnification):
        figure = draw()
        for extension, options in _FILE_OPTIONS.items():
            content = io.BytesIO()
            figure.savefig(content, format=extension, **options)
            files[extension] = content.getvalue()
            # The layout is computed only for the first format. That is faster, and makes all formats agree.
            # The engine "none" would still have each format drawn twice.
            figure.set_layout_engine(None)
    return files


def load_renderers() -> None:
    """Imports what `render_formats` needs, so that processes forked afterwards need not each do so."""
    for extension in _FILE_OPTIONS:
        get_registered_canvas_class(extension)


def draw_chart(chart: Chart) -> Figure:
    layout, magnification = layout_for(chart), magnification_of(chart)
    grid, max_width = panel_grid(chart, layout), layout.width_inches - 0.15
    title = "\n".join(wrap_text(text, max_width) for text in (chart.title, chart.warning) if text)
    entries = [
        (wrap_text(name, max_width - _LEGEND_HANDLE_INCHES), symbol) for name, symbol in legend_entries(chart)
    ]
    names = [name for name, _ in entries]
    legend_rows = next(
        (rows for rows in range(1, len(names)) if _legend_inches(names, rows) <= max_width), len(names)
    )
    legend_inches = legend_rows * (max(map(text_height, names), default=0) + LINE_HEIGHT_INCHES / 2)
    height = magnification * (len(grid) * layout.panel_inches[1] + text_height(title) + legend_inches + 0.15)
    if magnification > 1 and height <= _MAX_SLIDE_SQUEEZE * SLIDE_INCHES[1]:
        height = SLIDE_INCHES[1]

    figure = Figure(figsize=(magnification * layout.width_inches, height), layout="constrained")
    if title:
        figure.suptitle(title)
    places = figure.add_gridspec(len(grid), len(grid[0]))
    axes_by_panel = {
        panel: figure.add_subplot(places[row, column])
        for row, panels in enumerate(grid)
        for column, panel in enumerate(panels)
        if panel
    }
    for panel, axes in axes_by_panel.items():
        draw_panel(axes, chart, panel, layout)
    _share_value_axes(grid, axes_by_panel, chart, layout)
    if chart.is_grid:
        _label_grid(grid, axes_by_panel, layout)
    if chart.kind == "heatmap":
        _add_color_bar(list(axes_by_panel.values()), chart)
    elif entries:
        add_legend(figure, entries, ncols=ceil(len(names) / legend_rows), loc="outside lower center")
    return figure


def _legend_inches(names: Sequence[str], rows: int) -> float:
    """Returns the width of a legend with so many rows. matplotlib gives its first columns the extra names."""
    columns = ceil(len(names) / rows)
    size, extra = divmod(len(names), columns)
    starts = [column * size + min(column, extra) for column in range(columns + 1)]
    return sum(max(map(text_width, names[a:b])) + _LEGEND_HANDLE_INCHES for a, b in pairwise(starts))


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
        # The layout's lengths are for the report's font, so the axes count as smaller under a larger font.
        width, height = (pixels / axes.figure.dpi / magnified(1) for pixels in axes.get_window_extent().size)
        draw_panel(
            axes, chart, panel, replace(layout, panel_inches=(width, height), plot_height_inches=height)
        )
    if chart.warning:
        text = wrap_text(chart.warning, 0.95 * panels[0].get_window_extent().width / panels[0].figure.dpi)
        corner = panels[0].transAxes
        panels[0].text(0.99, 0.01, text, transform=corner, ha="right", va="bottom", size=FONT_SIZE_PT)
    if chart.kind == "heatmap":
        _add_color_bar(panels, chart)
    else:
        is_top_free = chart.kind != "cdf" and not layout.is_horizontal and not chart.figure.y_axis.limits
        add_legend_where_there_is_room(panels, chart, can_raise_top=is_top_free)


def _add_color_bar(panels: Sequence[Axes], chart: Chart) -> None:
    colors = ScalarMappable(heatmap_color_scale(chart), HEATMAP_COLORS)
    bar = panels[0].figure.colorbar(colors, ax=list(panels), label=chart.panels[0].metric_title, aspect=30)
    bar.ax.yaxis.set_major_formatter(format_tick)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _share_value_axes(
    grid: _PanelGrid, axes_by_panel: Mapping[Panel, Axes], chart: Chart, layout: PageLayout
) -> None:
    """Gives the panels of one metric a common scale if that suits their data, and labels it once in each row.

    The increases at one percentile always share a scale, so that a small one looks small. Other panels of a
    grid that cannot all share one may still share one in each row, or else in each column.
    """
    side = "x" if layout.is_horizontal or chart.kind == "cdf" else "y"
    percentiles = {
        panel: points[0].metric.percentile for (panel, _), points in chart.points_by_panel_and_series.items()
    }

    def groups(panels: Sequence[Panel], key: Callable[[Panel], object]) -> list[list[Axes]]:
        return [
            [axes_by_panel[p] for p in panels if key(p) == value] for value in dict.fromkeys(map(key, panels))
        ]

    for title in dict.fromkeys(
        panel.metric_title for panel in chart.panels if chart.kind not in ("heatmap", "scatter")
    ):
        panels = [panel for panel in axes_by_panel if panel.metric_title == title]
        choices = [groups(panels, lambda _: None)]
        if is_increase := panels[0].is_increase:
            choices.append(groups(panels, lambda panel: percentiles[panel.name]))
        elif chart.is_grid:
            choices += [groups(panels, lambda panel: panel.row), groups(panels, lambda panel: panel.column)]
        suitable = (choice for choice in choices if not any(_would_flatten(group, side) for group in choice))
        for group in next(suitable, choices[-1] if is_increase else []):
            limits = [getattr(axes, f"get_{side}lim")() for axes in group]
            for axes in group:
                getattr(axes, f"set_{side}lim")(
                    min(low for low, _ in limits), max(high for _, high in limits)
                )
    for row in grid:
        for left, axes in pairwise(panel and axes_by_panel[panel] for panel in row):
            if left and axes:
                axes.tick_params(labelleft=axes.get_ylim() != left.get_ylim())
                axes.yaxis.label.set_visible(axes.get_ylabel() != left.get_ylabel())


def _would_flatten(panels: Sequence[Axes], side: str) -> bool:
    """Tells whether the same limits on one side would leave some panel's data too little of its height."""
    limits = [getattr(axes, f"get_{side}lim")() for axes in panels]
    span = max(high for _, high in limits) - min(low for low, _ in limits)
    is_linear = getattr(panels[0], f"get_{side}scale")() == "linear"
    return is_linear and min(high - low for low, high in limits) < _MIN_SHARE_OF_COMMON_SCALE * span


def _label_grid(grid: _PanelGrid, axes_by_panel: Mapping[Panel, Axes], layout: PageLayout) -> None:
    """Names each column above its first panel and each row right of its last, and labels x once."""
    for column in zip(*grid, strict=True):
        panels: list[Panel] = list(filter(None, column))
        for panel in panels:
            axes_by_panel[panel].title.set_text(
                wrap_text(panel.column_title, layout.panel_inches[0]) * (panel is panels[0])
            )
        for upper, lower in pairwise(axes_by_panel[panel] for panel in panels):
            upper.xaxis.label.set_visible(upper.get_xlabel() != lower.get_xlabel())
    for *_, last in (filter(None, row) for row in grid):
        text = wrap_text(last.row_title, layout.plot_height_inches)
        axes_by_panel[last].annotate(
            text,
            (1, 0.5),
            (magnified(4), 0),
            "axes fraction",
            "offset points",
            rotation=270,
            va="center",
            ma="center",
        )
