"""This module draws one panel of a chart on matplotlib axes: lines, bars, CDFs or a heat map."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy
from matplotlib.typing import LineStyleType
from numpy.typing import NDArray

from ...experiments.statistics.estimates import Estimate
from ..summaries.text_table import format_margins
from .charts import Chart
from .layout import TICK_LABEL_INCHES, PageLayout
from .text_metrics import FONT_SIZE_PT, wrap_text

_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _SeriesStyle:
    """A `_SeriesStyle` says how one series looks as a line, as a marker and as a bar."""

    color: str
    dashes: LineStyleType
    marker: str
    hatch: str


# The colours are Okabe and Ito's, which colour-blind readers can tell apart. The dashes, markers and hatching
# tell the series apart in greyscale print.
_SERIES_STYLES = (
    _SeriesStyle("#0072B2", "-", "o", ""),
    _SeriesStyle("#D55E00", "--", "s", "/////"),
    _SeriesStyle("#009E73", "-.", "^", "....."),
    _SeriesStyle("#CC79A7", ":", "D", "\\\\\\\\\\"),
    _SeriesStyle("#E69F00", (0, (5, 1, 1, 1, 1, 1)), "v", "xxxxx"),
    _SeriesStyle("#555555", (0, (8, 2)), "P", "-----"),
    _SeriesStyle("#56B4E9", (0, (2, 1)), "X", "|||||"),
    _SeriesStyle("#000000", (0, (1, 2.5)), "*", "+++++"),
)
# The cividis colour map grows steadily lighter, so a heat map stays readable in greyscale print.
HEATMAP_COLORS = "cividis"
# An axis becomes logarithmic if its largest value is more than this many times its smallest.
_MAX_LINEAR_AXIS_RATIO = 12
# Each line is shifted sideways by this much, so that its error bars do not hide those of the next line.
_SERIES_OFFSET_POINTS = 1.6
_GREY = "#666666"


def draw_panel(axes: Axes, chart: Chart, panel: str, layout: PageLayout) -> None:
    data = chart.data[chart.data["panel"] == panel]
    axes.set_title(wrap_text(panel, layout.panel_inches[0]), parse_math=False)
    x_axis, value_axis = (axes.yaxis, axes.xaxis) if layout.is_horizontal else (axes.xaxis, axes.yaxis)
    x_axis.set_label_text(chart.x_title)
    value_axis.set_label_text(chart.y_title if chart.kind == "heatmap" else chart.value_title)
    if chart.kind == "heatmap":
        _draw_heatmap(axes, chart, data, layout)
        return
    if chart.kind == "cdf":
        _draw_cdfs(axes, chart, data)
    else:
        (_draw_categories if chart.x_categories else _draw_lines)(axes, chart, data, layout)
        (axes.axvline if layout.is_horizontal else axes.axhline)(0, color=_GREY, linewidth=0.6, zorder=1)
        _set_linear_ticks(value_axis, 4 if layout.is_horizontal else 6)
    if data["value"].isna().all():
        axes.text(0.5, 0.7, "not known", transform=axes.transAxes, ha="center", color=_GREY)


def legend_handles(chart: Chart) -> list[Artist]:
    styles = [_SERIES_STYLES[number] for number in chart.series.values()]
    if chart.kind == "bar":
        return [Patch(facecolor=s.color, edgecolor="white", hatch=s.hatch, linewidth=0) for s in styles]
    has_markers = chart.kind == "line"
    return [Line2D([], [], color=s.color, linestyle=s.dashes, marker=s.marker * has_markers) for s in styles]


def heatmap_color_scale(chart: Chart) -> Normalize:
    """Returns the mapping from values to colours that all the panels of a heat map share."""
    values = chart.data["value"].dropna().to_numpy() if chart.data["value"].notna().any() else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    norm = LogNorm if not chart.is_increase and _needs_log_scale(values) else Normalize
    return norm(low, max(high, low + 0.1))


def _draw_cdfs(axes: Axes, chart: Chart, data: pd.DataFrame) -> None:
    times = data["x"].to_numpy(np.float64)
    for series, number in chart.series.items():
        if (points := data[data["series"] == series]).empty:
            continue
        if points["value"].iloc[-1] < 1:
            points = pd.concat([points, points.tail(1).assign(x=times.max())])
        style, (x, y, lo, hi) = _SERIES_STYLES[number], _float_columns(points, "x", "value", "lo", "hi")
        axes.fill_between(x, lo, hi, step="post", color=style.color, alpha=0.18, linewidth=0)
        axes.step(np.r_[x[0], x], np.r_[0, y], where="post", color=style.color, linestyle=style.dashes)
    axes.set_ylim(0, 1.03)
    if not len(times):
        axes.set_xticks([])
    elif _needs_log_scale(times):
        axes.set_xscale("log")
        _set_log_ticks(axes.xaxis, times)
    else:
        _set_linear_ticks(axes.xaxis, 5)


def _draw_lines(axes: Axes, chart: Chart, data: pd.DataFrame, layout: PageLayout) -> None:
    positions = np.unique(chart.data["x"].to_numpy(np.float64))
    positive = positions[positions > 0]
    if len(positions) > 2 and _needs_log_scale(positive):
        if positions[0] > 0:
            axes.set_xscale("log")
        else:
            decades = np.log10(positive[-1] / positive[0])
            axes.set_xscale("symlog", linthresh=positive[0], linscale=decades / 4)
    for place, (series, number) in enumerate(chart.series.items()):
        points = data[data["series"] == series].sort_values("x")
        x, *estimates = _float_columns(points, "x", "value", "lo", "hi")
        shift = _SERIES_OFFSET_POINTS * (place - (len(chart.series) - 1) / 2)
        _draw_points(axes, x, estimates, _SERIES_STYLES[number], shift=shift, is_horizontal=False)
    axes.update_datalim([(positions[0], 0), (positions[-1], 0)])
    axes.margins(x=0.07)
    axes.autoscale_view()
    _set_ticks_at_values(axes, positions, layout.panel_inches[0])


def _draw_categories(axes: Axes, chart: Chart, data: pd.DataFrame, layout: PageLayout) -> None:
    """Draws bars or points for a chart whose x values are names, with the series side by side."""
    data = data.sort_values("series", key=lambda names: names.map(list(chart.series).index), kind="stable")
    side_by_side = data.groupby("x")["series"]
    step = (0.8 if chart.kind == "bar" else 0.3) / max(1.5, chart.data.groupby(["panel", "x"]).size().max())
    offsets = step * (side_by_side.cumcount() - (side_by_side.transform("size") - 1) / 2)
    data = data.assign(x=data["x"].map(chart.x_categories.index) + offsets).sort_values("x")
    for series, number in chart.series.items():
        x, *estimates = _float_columns(data[data["series"] == series], "x", "value", "lo", "hi")
        if chart.kind == "bar":
            _draw_bars(axes, x, estimates, _SERIES_STYLES[number], step, is_horizontal=layout.is_horizontal)
        else:
            _draw_points(
                axes, x, estimates, _SERIES_STYLES[number], shift=0, is_horizontal=layout.is_horizontal
            )
    axes.autoscale_view()
    if layout.is_horizontal:
        _set_category_ticks(axes.yaxis, chart.x_categories, TICK_LABEL_INCHES)
        axes.set_ylim(len(chart.x_categories) - 0.5, -0.5)
    else:
        _set_category_ticks(axes.xaxis, chart.x_categories, layout.panel_inches[0] / len(chart.x_categories))
        axes.set_xlim(-0.5, len(chart.x_categories) - 0.5)


def _draw_bars(
    axes: Axes, x: _Floats, estimates: list[_Floats], style: _SeriesStyle, step: float, *, is_horizontal: bool
) -> None:
    """Draws one series as bars with error bars. A bar is hollow if its interval is unbounded.

    `estimates` holds three arrays: the values, and the lower and the upper ends of their intervals.
    """
    value, lo, hi = estimates
    bounded, known = ~np.isnan(lo + hi), ~np.isnan(value)
    bars = cast(Callable[..., object], axes.barh if is_horizontal else axes.bar)
    size = 0.92 * step
    bars(x[bounded], value[bounded], size, color=style.color, edgecolor="white", hatch=style.hatch, lw=0)
    hollow = known & ~bounded
    bars(x[hollow], value[hollow], size, fill=False, edgecolor=style.color, hatch=style.hatch, lw=0.8)
    errors = {"xerr" if is_horizontal else "yerr": np.nan_to_num(np.abs([value - lo, hi - value]))[:, known]}
    points = (value[known], x[known]) if is_horizontal else (x[known], value[known])
    if known.any():
        axes.errorbar(*points, **errors, color="black", linestyle="none", elinewidth=0.7, capsize=1.5)  # pyright: ignore[reportArgumentType]


def _draw_points(
    axes: Axes,
    x: _Floats,
    estimates: list[_Floats],
    style: _SeriesStyle,
    *,
    shift: float,
    is_horizontal: bool,
) -> None:
    """Draws one series as a line with error bars, moved sideways by `shift` typographic points.

    A marker is hollow if its interval is unbounded.
    """
    value, lo, hi = estimates
    shifted = offset_copy(axes.transData, axes.get_figure(), x=shift, units="points")  # pyright: ignore[reportArgumentType]

    def plot(positions: _Floats, values: _Floats, **properties: object) -> None:
        pair = (values, positions) if is_horizontal else (positions, values)
        axes.add_line(Line2D(*pair, color=style.color, transform=shifted, **properties))  # pyright: ignore[reportArgumentType]
        axes.update_datalim(np.column_stack(pair))

    gaps, bounded = np.full(len(x), np.nan), ~np.isnan(lo + hi)
    if len(x):
        spans = np.column_stack([np.fmin(lo, value), np.fmax(hi, value), gaps]).ravel()
        plot(np.repeat(x, 3), spans, linewidth=0.7, marker="|" if is_horizontal else "_", markeredgewidth=0.7)
        plot(x, value, linestyle=style.dashes, marker=style.marker, markerfacecolor="white")
        plot(x, np.where(bounded, value, gaps), linestyle="none", marker=style.marker)


def _draw_heatmap(axes: Axes, chart: Chart, data: pd.DataFrame, layout: PageLayout) -> None:
    norm, shape = heatmap_color_scale(chart), (len(chart.y_categories), len(chart.x_categories))
    grid = np.full(shape, np.nan)
    for x, y, value, lo, hi in data[["x", "y", "value", "lo", "hi"]].itertuples(index=False):
        row, column = chart.y_categories.index(y), chart.x_categories.index(x)
        grid[row, column] = value
        color = "white" if not isnan(value) and norm(float(value)) < 0.5 else "black"
        font = {"ha": "center", "va": "center", "size": FONT_SIZE_PT - 1.5, "color": color}
        axes.text(column, row, _heatmap_tile_text(value, lo, hi), fontdict=font)
    edges = (np.arange(count + 1) - 0.5 for count in reversed(grid.shape))
    axes.pcolormesh(*edges, grid, cmap=HEATMAP_COLORS, norm=norm, edgecolors="white", linewidth=0.5)
    axes.set_ylim(len(chart.y_categories) - 0.5, -0.5)
    _set_category_ticks(axes.xaxis, chart.x_categories, layout.panel_inches[0] / shape[1] - 0.05)
    _set_category_ticks(axes.yaxis, chart.y_categories, TICK_LABEL_INCHES)


def _heatmap_tile_text(value: float, lo: float, hi: float) -> str:
    if isnan(value):
        return "?"
    digits = 0 if abs(value) >= 100 else 1
    text = f"{value:,.{digits}f}\n{format_margins(Estimate(value, lo, hi), digits)}"
    return text.replace("-", "\N{MINUS SIGN}")


def _float_columns(points: pd.DataFrame, *names: str) -> list[_Floats]:
    return [points[name].to_numpy(np.float64) for name in names]


def _needs_log_scale(positive: _Floats) -> bool:
    return len(positive) > 0 and 0 < _MAX_LINEAR_AXIS_RATIO * positive.min() < positive.max()


def _set_category_ticks(axis: Axis, names: list[str], max_inches: float) -> None:
    axis.set_ticks(range(len(names)), [wrap_text(name, max_inches) for name in names], parse_math=False)
    axis.grid(visible=False)


def format_tick(number: float, _position: object = None) -> str:
    """Formats a tick's value with thousands separators, a typographic minus sign and no negative zero."""
    return f"{round(number, 9) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")


def _set_linear_ticks(axis: Axis, max_ticks: int) -> None:
    axis.set_major_locator(MaxNLocator(max_ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(format_tick)


def _set_log_ticks(axis: Axis, values: _Floats) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 100 * values.min() else (1,)))
    axis.set_major_formatter(format_tick)
    axis.set_minor_locator(NullLocator())


def _set_ticks_at_values(axes: Axes, positions: _Floats, width_inches: float) -> None:
    """Puts x ticks at the measured values, and skips any whose label would overlap the one before."""
    shares = (axes.transScale + axes.transLimits).transform([(x, 0) for x in positions])[:, 0]
    ticks: list[float] = []
    taken = -np.inf
    for position, share in zip(positions, shares, strict=True):
        half = 0.034 * len(format_tick(position)) + 0.02
        if share * width_inches - half >= taken:
            ticks.append(position)
            taken = share * width_inches + half
    axes.set_xticks(ticks, [format_tick(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
