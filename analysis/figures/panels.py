"""This module draws one panel of a chart on matplotlib axes: points, bars, CDFs, a heat map or a scatter
plot.
"""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from math import inf, isnan

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from ...experiments.statistics.estimates import Estimate
from ...experiments.sweeps.figures import PERCENTILE
from ..summaries.text_table import format_margins
from .charts import Chart, Floats, NumericX, Panel, needs_log_scale
from .layout import TICK_LABEL_INCHES, PageLayout, value_text_inches
from .marks import CLIFF_LABEL_SHARE, SeriesMarks, draw_cliffs, draw_curves, float_columns
from .scatter import draw_scatter
from .styles import GREY, HEATMAP_COLORS, SERIES_STYLES, magnified
from .text_metrics import FONT_SIZE_PT, wrap_text
from .ticks import set_category_ticks, set_scale, set_ticks_at_values

# A series with more points than this in an inch gets smaller markers.
_MAX_FULL_SIZE_POINTS_PER_INCH = 8
# Each series is shifted sideways by this much, so that its whiskers do not hide those of the next.
_SERIES_OFFSET_POINTS = 1.6
# A tick's label and the gap after it take about this much of a horizontal axis.
_INCHES_PER_TICK = 0.36


def draw_panel(axes: Axes, chart: Chart, panel: Panel, layout: PageLayout) -> None:
    data, figure = chart.data[chart.data["panel"] == panel.name], chart.figure
    axes.set_title(wrap_text(panel.title, layout.panel_inches[0]), parse_math=False)
    x_title, y_title = {
        "cdf": (panel.metric_title, "Share of connections"),
        "heatmap": (chart.x_title, chart.y_title),
    }.get(chart.kind, (chart.x_title, panel.metric_title))
    titles = [
        t if a.label is None else a.label for t, a in ((x_title, figure.x_axis), (y_title, figure.y_axis))
    ]
    below, beside = reversed(titles) if layout.is_horizontal else titles
    axes.set_xlabel(wrap_text(below, layout.panel_inches[0] + 0.1), parse_math=False)
    axes.set_ylabel(wrap_text(beside, layout.plot_height_inches + 0.2), parse_math=False)
    if chart.kind == "heatmap":
        _draw_heatmap(axes, chart, data, layout)
        return
    if chart.kind == "cdf":
        _draw_cdfs(axes, chart, panel, data, layout)
    elif chart.kind == "scatter":
        draw_scatter(axes, chart, panel, data, layout)
    else:
        _draw_points_or_bars(axes, chart, panel, data, layout)
    if data["value"].isna().all():
        axes.text(0.5, 0.7, "not known", transform=axes.transAxes, ha="center", color=GREY)


def heatmap_color_scale(chart: Chart) -> Normalize:
    """Returns the mapping from values to colours that all the panels of a heat map share."""
    values = chart.data["value"].dropna().to_numpy() if chart.data["value"].notna().any() else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    norm = LogNorm if not chart.panels[0].is_increase and needs_log_scale(values) else Normalize
    return norm(low, max(high, low + 0.1))


def _horizontal_tick_count(layout: PageLayout) -> int:
    return max(2, min(8, int(layout.panel_inches[0] / _INCHES_PER_TICK + 0.5)))


def _numbers_of_metric(chart: Chart, panel: Panel, column: str) -> Floats:
    """Returns a column of the data of the panels that show this panel's metric, and so share its scale."""
    same_metric = [other.name for other in chart.panels if other.metric_title == panel.metric_title]
    return chart.data.loc[chart.data["panel"].isin(same_metric), column].to_numpy(np.float64)


def _draw_cdfs(axes: Axes, chart: Chart, panel: Panel, data: pd.DataFrame, layout: PageLayout) -> None:
    times, figure = data["x"].to_numpy(np.float64), chart.figure
    scale = figure.x_axis.scale or (
        "log" if needs_log_scale(_numbers_of_metric(chart, panel, "x")) else "linear"
    )
    ticks = min(5, _horizontal_tick_count(layout))
    set_scale(
        axes, "x", scale, times, ticks, width_inches=layout.panel_inches[0], is_whole=panel.unit != "ms"
    )
    set_scale(axes, "y", figure.y_axis.scale or "linear", data["value"].to_numpy(np.float64), 6)
    for series, number in chart.series.items():
        if (points := data[data["series"] == series]).empty:
            continue
        if points["value"].iloc[-1] < 1:
            points = pd.concat([points, points.tail(1).assign(x=times.max())])
        style, (x, y, lo, hi) = SERIES_STYLES[number], float_columns(points, "x", "value", "lo", "hi")
        if figure.intervals:
            axes.fill_between(x, lo, hi, step="post", color=style.color, alpha=0.18, linewidth=0)
        axes.step(np.r_[x[0], x], np.r_[0, y], where="post", color=style.color, linestyle=style.dashes)
    axes.set_ylim(0 if axes.get_yscale() == "linear" else None, 1.03)
    axes.set_ylim(*figure.y_axis.metric_limits(""))
    if len(times):
        # A narrower axis would magnify the noise of a link that has no spread.
        axes.update_datalim([(0 if scale == "linear" else min(times.min(), times.max() / 2), 1)])
        axes.autoscale_view(scaley=False)
    axes.set_xlim(*figure.x_axis.metric_limits(panel.unit))
    if not len(times):
        axes.set_xticks([])


def _draw_points_or_bars(
    axes: Axes, chart: Chart, panel: Panel, data: pd.DataFrame, layout: PageLayout
) -> None:
    side, options = "x" if layout.is_horizontal else "y", chart.figure.y_axis
    values = _numbers_of_metric(chart, panel, "value")
    ticks = min(4, _horizontal_tick_count(layout)) if layout.is_horizontal else 5
    set_scale(
        axes,
        side,
        options.scale or "linear",
        values,
        ticks,
        width_inches=layout.panel_inches[0] if layout.is_horizontal else inf,
        is_whole=panel.unit in ("", "bytes"),
    )
    if getattr(axes, f"get_{side}scale")() != "log":
        zero = (axes.axvline if layout.is_horizontal else axes.axhline)(
            0, color=GREY, linewidth=magnified(0.6), zorder=1
        )
        # No margin is left below zero, except for an increase, whose marks often lie there.
        getattr(zero.sticky_edges, side).extend([] if panel.is_increase else [0])
        axes.update_datalim([(0, 0)], updatex=layout.is_horizontal, updatey=not layout.is_horizontal)
    if chart.figure.values:
        room, length = (
            (value_text_inches(chart), layout.panel_inches[0])
            if layout.is_horizontal
            else (0.13, layout.plot_height_inches)
        )
        getattr(axes, f"set_{side}margin")((room + 0.05) / max(0.3, length - room - 0.05))
    if chart.numeric_x:
        _draw_along_numbers(axes, chart, panel, data, layout, chart.numeric_x)
    else:
        _draw_along_names(axes, chart, panel, data, layout)
    getattr(axes, f"set_{side}lim")(*options.metric_limits(panel.unit))


def _draw_along_numbers(
    axes: Axes, chart: Chart, panel: Panel, data: pd.DataFrame, layout: PageLayout, x: NumericX
) -> None:
    positions = np.unique(chart.data["x"].to_numpy(np.float64))
    curves = [curve for curve in chart.curves if curve.panel == panel.name]
    set_scale(
        axes,
        "x",
        x.scale,
        positions,
        _horizontal_tick_count(layout),
        width_inches=layout.panel_inches[0],
        is_whole=x.unit_size == 1 and not (positions % 1).any(),
    )
    draw_curves(axes, chart, curves)
    # A point must stay on its own curve, and a dense row of points has no room to move.
    is_shifted = (not curves or PERCENTILE in chart.figure.color) and len(
        positions
    ) <= 4 * layout.panel_inches[0]
    marker_scale = 0.5 if len(positions) > _MAX_FULL_SIZE_POINTS_PER_INCH * layout.panel_inches[0] else 1
    for place, (series, number) in enumerate(chart.series.items()):
        shift = is_shifted * magnified(_SERIES_OFFSET_POINTS) * (place - (len(chart.series) - 1) / 2)
        rows = data[data["series"] == series].sort_values("x")
        marks = SeriesMarks(
            axes, chart, panel, SERIES_STYLES[number], rows, shift_pt=shift, marker_scale=marker_scale
        )
        marks.draw_points()
        if not is_shifted and not chart.figure.lines:
            marks.enlarge_covered_points(data[data["series"].isin(list(chart.series)[place + 1 :])])
    axes.update_datalim([(positions[0], 0), (positions[-1], 0)], updatey=False)
    axes.set_xmargin(0.06)
    axes.autoscale_view()
    axes.set_xlim(*x.limits)
    if any(curve.cliffs for curve in curves):
        add_headroom(axes, CLIFF_LABEL_SHARE)
        draw_cliffs(axes, chart, curves, layout.panel_inches[0])
    if x.limits == (None, None) and (x.scale != "linear" or not curves):
        set_ticks_at_values(axes, positions, layout.panel_inches[0])


def add_headroom(axes: Axes, share: float) -> None:
    """Raises the top of the y axis until the given share of the panel's height is empty."""
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(axes.get_ylim())
    axes.set_ylim(top=float(scale.inverted().transform([low + (high - low) / (1 - share)])[0]))


def _draw_along_names(axes: Axes, chart: Chart, panel: Panel, data: pd.DataFrame, layout: PageLayout) -> None:
    """Draws bars or points for a chart whose x values are names, with the series side by side."""
    data = data.sort_values("series", key=lambda names: names.map(list(chart.series).index), kind="stable")
    side_by_side, is_wide = data.groupby("x")["series"], chart.kind == "bar" or chart.figure.values
    step = (0.8 if is_wide else 0.3) / max(1.25, chart.data.groupby(["panel", "x"]).size().max())
    offsets = step * (side_by_side.cumcount() - (side_by_side.transform("size") - 1) / 2)
    data = data.assign(x=data["x"].map(chart.x_categories.index) + offsets).sort_values("x")
    for series, number in chart.series.items():
        marks = SeriesMarks(
            axes, chart, panel, SERIES_STYLES[number], data[data["series"] == series], layout.is_horizontal
        )
        if chart.kind == "bar":
            marks.draw_bars(0.92 * step)
        else:
            marks.draw_points()
    axes.autoscale_view()
    if layout.is_horizontal:
        set_category_ticks(axes.yaxis, chart.x_categories, TICK_LABEL_INCHES)
        axes.set_ylim(len(chart.x_categories) - 0.5, -0.5)
    else:
        set_category_ticks(axes.xaxis, chart.x_categories, layout.panel_inches[0] / len(chart.x_categories))
        axes.set_xlim(-0.5, len(chart.x_categories) - 0.5)


def _draw_heatmap(axes: Axes, chart: Chart, data: pd.DataFrame, layout: PageLayout) -> None:
    norm, shape = heatmap_color_scale(chart), (len(chart.y_categories), len(chart.x_categories))
    grid = np.full(shape, np.nan)
    for x, y, value, lo, hi in data[["x", "y", "value", "lo", "hi"]].itertuples(index=False):
        row, column = chart.y_categories.index(y), chart.x_categories.index(x)
        grid[row, column] = value
        color = "white" if not isnan(value) and norm(float(value)) < 0.5 else "black"
        font = {"ha": "center", "va": "center", "size": magnified(FONT_SIZE_PT - 1.5), "color": color}
        axes.text(column, row, _heatmap_tile_text(chart, Estimate(value, lo, hi)), fontdict=font)
    edges = (np.arange(count + 1) - 0.5 for count in reversed(grid.shape))
    axes.pcolormesh(*edges, grid, cmap=HEATMAP_COLORS, norm=norm, edgecolors="white", linewidth=0.5)
    axes.set_ylim(len(chart.y_categories) - 0.5, -0.5)
    set_category_ticks(axes.xaxis, chart.x_categories, layout.panel_inches[0] / shape[1] - 0.05)
    set_category_ticks(axes.yaxis, chart.y_categories, TICK_LABEL_INCHES)


def _heatmap_tile_text(chart: Chart, estimate: Estimate) -> str:
    if isnan(estimate.value) or not chart.figure.values:
        return "?" * isnan(estimate.value)
    is_count = chart.panels[0].unit not in ("ms", "%")
    digits = 0 if is_count or abs(estimate.value) >= 100 else 1
    has_margins = chart.figure.intervals and not (is_count and estimate.lo == estimate.hi)
    text = f"{estimate.value:z,.{digits}f}" + f"\n{format_margins(estimate, digits)}" * has_margins
    return text.replace("-", "\N{MINUS SIGN}")
