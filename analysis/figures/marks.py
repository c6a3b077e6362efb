"""Draws one panel of a chart on matplotlib axes."""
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
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy
from matplotlib.typing import LineStyleType
from numpy.typing import NDArray

from ...experiments.statistics.estimates import Estimate
from ..summaries.digest import margins
from .charts import Chart
from .lettering import POINTS, wrapped
from .sheet import NAME_INCHES, Sheet

_Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class _Style:
    color: str
    dashes: LineStyleType
    marker: str
    hatch: str


# Okabe and Ito's colours, which survive colour blindness. Dashes, markers and hatching survive grey print.
_STYLES = (
    _Style("#0072B2", "-", "o", ""),
    _Style("#D55E00", "--", "s", "/////"),
    _Style("#009E73", "-.", "^", "....."),
    _Style("#CC79A7", ":", "D", "\\\\\\\\\\"),
    _Style("#E69F00", (0, (5, 1, 1, 1, 1, 1)), "v", "xxxxx"),
    _Style("#555555", (0, (8, 2)), "P", "-----"),
    _Style("#56B4E9", (0, (2, 1)), "X", "|||||"),
    _Style("#000000", (0, (1, 2.5)), "*", "+++++"),
)
# It gets lighter all the way, and so survives grey print.
COLOR_MAP = "cividis"
# A wider span of positive numbers gets a logarithmic axis.
_WIDEST_LINEAR = 12
_SHIFT_POINTS = 1.6
_GREY = "#666666"


def draw_panel(axes: Axes, chart: Chart, panel: str, sheet: Sheet) -> None:
    data = chart.data[chart.data["panel"] == panel]
    axes.set_title(wrapped(panel, sheet.panel_inches[0]), parse_math=False)
    along, across = (axes.yaxis, axes.xaxis) if sheet.sideways else (axes.xaxis, axes.yaxis)
    along.set_label_text(chart.x_title)
    across.set_label_text(chart.y_title if chart.kind == "heatmap" else chart.value_title)
    if chart.kind == "heatmap":
        _draw_tiles(axes, chart, data, sheet)
        return
    if chart.kind == "cdf":
        _draw_curves(axes, chart, data)
    else:
        (_draw_named if chart.columns else _draw_lines)(axes, chart, data, sheet)
        (axes.axvline if sheet.sideways else axes.axhline)(0, color=_GREY, linewidth=0.6, zorder=1)
        _number(across, 4 if sheet.sideways else 6)
    if data["value"].isna().all():
        axes.text(0.5, 0.7, "not known", transform=axes.transAxes, ha="center", color=_GREY)


def legend_handles(chart: Chart) -> list[Artist]:
    styles = [_STYLES[number] for number in chart.series.values()]
    if chart.kind == "bar":
        return [Patch(facecolor=s.color, edgecolor="white", hatch=s.hatch, linewidth=0) for s in styles]
    return [
        Line2D([], [], color=s.color, linestyle=s.dashes, marker=s.marker if chart.kind == "line" else "")
        for s in styles
    ]


def color_norm(chart: Chart) -> Normalize:
    values = chart.data["value"].dropna().to_numpy() if chart.data["value"].notna().any() else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    norm = LogNorm if not chart.from_zero and _is_wide(values) else Normalize
    return norm(low, max(high, low + 0.1))


def _draw_curves(axes: Axes, chart: Chart, data: pd.DataFrame) -> None:
    times = data["x"].to_numpy(np.float64)
    for series, number in chart.series.items():
        if (points := data[data["series"] == series]).empty:
            continue
        if points["value"].iloc[-1] < 1:
            points = pd.concat([points, points.tail(1).assign(x=times.max())])
        style, (x, y, lo, hi) = _STYLES[number], _columns(points, "x", "value", "lo", "hi")
        axes.fill_between(x, lo, hi, step="post", color=style.color, alpha=0.18, linewidth=0)
        axes.step(np.r_[x[0], x], np.r_[0, y], where="post", color=style.color, linestyle=style.dashes)
    axes.set_ylim(0, 1.03)
    if not len(times):
        axes.set_xticks([])
    elif _is_wide(times):
        axes.set_xscale("log")
        _number_by_decades(axes.xaxis, times)
    else:
        _number(axes.xaxis, 5)


def _draw_lines(axes: Axes, chart: Chart, data: pd.DataFrame, sheet: Sheet) -> None:
    positions = np.unique(chart.data["x"].to_numpy(np.float64))
    positive = positions[positions > 0]
    if len(positions) > 2 and _is_wide(positive):
        if positions[0] > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale(
                "symlog", linthresh=positive[0], linscale=np.log10(positive[-1] / positive[0]) / 4
            )
    for place, (series, number) in enumerate(chart.series.items()):
        points = data[data["series"] == series].sort_values("x")
        x, *ends = _columns(points, "x", "value", "lo", "hi")
        shift = _SHIFT_POINTS * (place - (len(chart.series) - 1) / 2)
        _draw_points(axes, x, ends, _STYLES[number], shift=shift, sideways=False)
    axes.update_datalim([(positions[0], 0), (positions[-1], 0)])
    axes.margins(x=0.07)
    axes.autoscale_view()
    _number_at(axes, positions, sheet.panel_inches[0])


def _draw_named(axes: Axes, chart: Chart, data: pd.DataFrame, sheet: Sheet) -> None:
    data = data.sort_values("series", key=lambda names: names.map(list(chart.series).index), kind="stable")
    abreast = data.groupby("x")["series"]
    step = (0.8 if chart.kind == "bar" else 0.3) / max(1.5, chart.data.groupby(["panel", "x"]).size().max())
    offsets = step * (abreast.cumcount() - (abreast.transform("size") - 1) / 2)
    data = data.assign(x=data["x"].map(chart.columns.index) + offsets).sort_values("x")
    for series, number in chart.series.items():
        x, *ends = _columns(data[data["series"] == series], "x", "value", "lo", "hi")
        if chart.kind == "bar":
            _draw_bars(axes, x, ends, _STYLES[number], step, sideways=sheet.sideways)
        else:
            _draw_points(axes, x, ends, _STYLES[number], shift=0, sideways=sheet.sideways)
    axes.autoscale_view()
    if sheet.sideways:
        _name(axes.yaxis, chart.columns, NAME_INCHES)
        axes.set_ylim(len(chart.columns) - 0.5, -0.5)
    else:
        _name(axes.xaxis, chart.columns, sheet.panel_inches[0] / len(chart.columns))
        axes.set_xlim(-0.5, len(chart.columns) - 0.5)


def _draw_bars(
    axes: Axes, x: _Numbers, ends: list[_Numbers], style: _Style, step: float, *, sideways: bool
) -> None:
    value, lo, hi = ends
    bounded, known = ~np.isnan(lo + hi), ~np.isnan(value)
    bars = cast(Callable[..., object], axes.barh if sideways else axes.bar)
    size = 0.92 * step
    bars(x[bounded], value[bounded], size, color=style.color, edgecolor="white", hatch=style.hatch, lw=0)
    hollow = known & ~bounded
    bars(x[hollow], value[hollow], size, fill=False, edgecolor=style.color, hatch=style.hatch, lw=0.8)
    errors = {"xerr" if sideways else "yerr": np.nan_to_num(np.abs([value - lo, hi - value]))[:, known]}
    points = (value[known], x[known]) if sideways else (x[known], value[known])
    if known.any():
        axes.errorbar(*points, **errors, color="black", linestyle="none", elinewidth=0.7, capsize=1.5)  # pyright: ignore[reportArgumentType]


def _draw_points(
    axes: Axes, x: _Numbers, ends: list[_Numbers], style: _Style, *, shift: float, sideways: bool
) -> None:
    """Each series is shifted by a hair, so that its intervals do not hide those of the next."""
    value, lo, hi = ends
    shifted = offset_copy(axes.transData, axes.get_figure(), x=shift, units="points")  # pyright: ignore[reportArgumentType]

    def plot(along: _Numbers, across: _Numbers, **looks: object) -> None:
        pair = (across, along) if sideways else (along, across)
        axes.add_line(Line2D(*pair, color=style.color, transform=shifted, **looks))  # pyright: ignore[reportArgumentType]
        axes.update_datalim(np.column_stack(pair))

    gaps, bounded = np.full(len(x), np.nan), ~np.isnan(lo + hi)
    if len(x):
        spans = np.column_stack([np.fmin(lo, value), np.fmax(hi, value), gaps]).ravel()
        plot(np.repeat(x, 3), spans, linewidth=0.7, marker="|" if sideways else "_", markeredgewidth=0.7)
        plot(x, value, linestyle=style.dashes, marker=style.marker, markerfacecolor="white")
        plot(x, np.where(bounded, value, gaps), linestyle="none", marker=style.marker)


def _draw_tiles(axes: Axes, chart: Chart, data: pd.DataFrame, sheet: Sheet) -> None:
    norm, grid = color_norm(chart), np.full((len(chart.rows), len(chart.columns)), np.nan)
    for x, y, value, lo, hi in data[["x", "y", "value", "lo", "hi"]].itertuples(index=False):
        row, column = chart.rows.index(y), chart.columns.index(x)
        grid[row, column] = value
        dark = not isnan(value) and norm(float(value)) < 0.5
        looks = {"ha": "center", "va": "center", "size": POINTS - 1.5, "color": "white" if dark else "black"}
        axes.text(column, row, _tile_text(value, lo, hi), fontdict=looks)
    edges = (np.arange(count + 1) - 0.5 for count in reversed(grid.shape))
    axes.pcolormesh(*edges, grid, cmap=COLOR_MAP, norm=norm, edgecolors="white", linewidth=0.5)
    axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    _name(axes.xaxis, chart.columns, sheet.panel_inches[0] / len(chart.columns) - 0.05)
    _name(axes.yaxis, chart.rows, NAME_INCHES)


def _tile_text(value: float, lo: float, hi: float) -> str:
    if isnan(value):
        return "?"
    digits = 0 if abs(value) >= 100 else 1
    return f"{value:,.{digits}f}\n{margins(Estimate(value, lo, hi), digits)}".replace("-", "\N{MINUS SIGN}")


def _columns(points: pd.DataFrame, *names: str) -> list[_Numbers]:
    return [points[name].to_numpy(np.float64) for name in names]


def _is_wide(positive: _Numbers) -> bool:
    return len(positive) > 0 and 0 < _WIDEST_LINEAR * positive.min() < positive.max()


def _name(axis: Axis, names: list[str], room_inches: float) -> None:
    axis.set_ticks(range(len(names)), [wrapped(name, room_inches) for name in names], parse_math=False)
    axis.grid(visible=False)


def plain(number: float, _position: object = None) -> str:
    return f"{round(number, 9) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")


def _number(axis: Axis, most: int) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(plain))


def _number_by_decades(axis: Axis, values: _Numbers) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 100 * values.min() else (1,)))
    axis.set_major_formatter(FuncFormatter(plain))
    axis.set_minor_locator(NullLocator())


def _number_at(axes: Axes, positions: _Numbers, width_inches: float) -> None:
    """At the measured values, but for those that would run into the last."""
    shares = (axes.transScale + axes.transLimits).transform([(x, 0) for x in positions])[:, 0]
    ticks: list[float] = []
    taken = -np.inf
    for position, share in zip(positions, shares, strict=True):
        half = 0.034 * len(plain(position)) + 0.02
        if share * width_inches - half >= taken:
            ticks.append(position)
            taken = share * width_inches + half
    axes.set_xticks(ticks, [plain(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
