"""This module draws the marks of one series on matplotlib axes: bars, points, printed values and curves."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from .charts import Chart, Floats, ModelCurve, Panel
from .styles import GREY, SERIES_STYLES, VALUE_FONT_PT, SeriesStyle, magnified

CURVE_WIDTH_PT, RING_SIZE_PT = 0.8, 8
# The sizes of the cliffs are printed in this share of a panel's height, at its top.
CLIFF_LABEL_SHARE = 0.17
# The sizes of two cliffs are printed at least this far apart.
_CLIFF_LABEL_INCHES = 0.11
# One point hides another if they differ by less than this share of the largest value.
_COVERING_SHARE = 0.02


def float_columns(rows: pd.DataFrame, *names: str) -> list[Floats]:
    return [rows[name].to_numpy(np.float64) for name in names]


def format_value(value: float, panel: Panel) -> str:
    """Formats a value for its bar or point: a count whole, and any other number to about three digits."""
    decimals = (
        0
        if panel.unit not in ("ms", "%") or abs(value) >= 99.95
        else 1
        if abs(value) >= 9.995 or panel.unit == "%"
        else 2
    )
    return f"{value:{'+' * panel.is_increase}z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


@dataclass(frozen=True)
class SeriesMarks:
    """`SeriesMarks` draws one series of one panel. A mark is hollow if its interval is unbounded."""

    axes: Axes
    chart: Chart
    panel: Panel
    style: SeriesStyle
    rows: pd.DataFrame
    """These rows of the chart's data have numbers in `x`, in rising order."""
    is_horizontal: bool = False
    shift_pt: float = 0
    """The marks are moved sideways by this much, so that their whiskers do not hide another series'."""
    marker_scale: float = 1
    """Points that lie close together get smaller markers, and smaller caps on their whiskers."""

    def draw_bars(self, thickness: float) -> None:
        x, value, lo, hi = self._columns()
        bounded, known, style = ~np.isnan(lo + hi), ~np.isnan(value), self.style
        bars = cast(Callable[..., object], self.axes.barh if self.is_horizontal else self.axes.bar)
        hatch, hollow = style.scaled_hatch, known & ~bounded
        bars(x[bounded], value[bounded], thickness, color=style.color, edgecolor="white", hatch=hatch, lw=0)
        bars(
            x[hollow],
            value[hollow],
            thickness,
            fill=False,
            edgecolor=style.color,
            hatch=hatch,
            lw=magnified(0.8),
        )
        self._draw_whiskers_and_values("black")
        for position in x[~known]:
            at, transform = (
                ((0.03, position), self.axes.get_yaxis_transform())
                if self.is_horizontal
                else ((position, 0.05), self.axes.get_xaxis_transform())
            )
            self.axes.text(*at, "?", transform=transform, color=style.color, ha="center", va="center")

    def draw_points(self) -> None:
        x, value, lo, hi = self._columns()
        marker, dashes = self.style.marker, self.style.dashes if self.chart.figure.lines else "none"
        self._draw_whiskers_and_values(self.style.color)
        self._plot(x, value, linestyle=dashes, marker=marker, markerfacecolor="white")
        self._plot(x, np.where(np.isnan(lo + hi), np.nan, value), linestyle="none", marker=marker)
        if (own := self.rows["is_users_chain"].to_numpy(bool)).any():
            self._plot(x[own], value[own], **ring_properties())

    def enlarge_covered_points(self, later: pd.DataFrame) -> None:
        """Draws a point again, larger, where a series that is drawn later has a point that would hide it."""
        x, value, _, _ = self._columns()
        later_x, later_value = float_columns(later, "x", "value")
        near = _COVERING_SHARE * np.nanmax(np.abs(np.r_[0, value, later_value]))
        covering = ((x[:, None] == later_x) & (abs(value[:, None] - later_value) <= near)).sum(axis=1)
        for count in set(covering.tolist()) - {0}:
            size = rcParams["lines.markersize"] * self.marker_scale * (1 + 0.45 * min(count, 3))
            at = covering == count
            self._plot(x[at], value[at], linestyle="none", marker=self.style.marker, markersize=size)

    def _columns(self) -> list[Floats]:
        names = (
            ("x", "value", "lo", "hi") if self.chart.figure.intervals else ("x", "value", "value", "value")
        )
        return float_columns(self.rows, *names)

    def _plot(self, positions: Floats, values: Floats, **properties: Any) -> None:  # noqa: ANN401
        pair = (values, positions) if self.is_horizontal else (positions, values)
        shifted = offset_copy(self.axes.transData, self.axes.get_figure(), x=self.shift_pt, units="points")  # pyright: ignore[reportArgumentType]
        properties.setdefault("color", self.style.color)
        properties.setdefault("markersize", rcParams["lines.markersize"] * self.marker_scale)
        # A mark at zero lies on the panel's edge, and is drawn whole unless the user has set the limits.
        is_clipped = bool(self.chart.figure.x_axis.limits or self.chart.figure.y_axis.limits)
        line = self.axes.add_line(Line2D(*pair, transform=shifted, clip_on=is_clipped, **properties))
        line.set_in_layout(False)
        self.axes.update_datalim(np.column_stack(pair))

    def _draw_whiskers_and_values(self, color: str) -> None:
        x, value, lo, hi = self._columns()
        low, high = np.fmin(lo, value), np.fmax(hi, value)
        spans = np.column_stack([low, high, np.full(len(x), np.nan)])[low < high].ravel()
        cap, width = "|" if self.is_horizontal else "_", magnified(0.7)
        self._plot(
            np.repeat(x[low < high], 3),
            spans,
            color=color,
            linewidth=width,
            marker=cap,
            markeredgewidth=width,
        )
        for position, number, end in zip(x, value, np.where(value < 0, low, high), strict=True):
            if self.chart.figure.values and not np.isnan(number):
                self._print_value(position, number, end)

    def _print_value(self, position: float, number: float, end: float) -> None:
        """Prints a value beyond the end of its whisker, on the side that is away from zero."""
        gap = magnified(-2.5 if number < 0 else 2.5)
        if self.is_horizontal:
            place = {
                "xy": (end, position),
                "xytext": (gap, 0),
                "ha": "right" if gap < 0 else "left",
                "va": "center_baseline",
            }
        else:
            place = {
                "xy": (position, end),
                "xytext": (self.shift_pt, gap),
                "ha": "center",
                "va": "top" if gap < 0 else "bottom",
            }
        text = format_value(number, self.panel)
        self.axes.annotate(
            text, textcoords="offset points", size=magnified(VALUE_FONT_PT), **cast(dict[str, Any], place)
        )


def ring_properties() -> dict[str, Any]:
    """Returns the properties of the ring that marks a user's own chain."""
    size = {"markersize": magnified(RING_SIZE_PT), "markeredgewidth": magnified(0.6)}
    return {"linestyle": "none", "marker": "o", "color": "black", "markerfacecolor": "none", **size}


def curve_style(chart: Chart, curve: ModelCurve) -> SeriesStyle:
    return (
        SeriesStyle(GREY, "-", "", "") if curve.series is None else SERIES_STYLES[chart.series[curve.series]]
    )


def draw_curves(axes: Axes, chart: Chart, curves: Sequence[ModelCurve]) -> None:
    for curve in curves:
        color = curve_style(chart, curve).color
        axes.plot(
            curve.x, curve.values, color=color, linewidth=magnified(CURVE_WIDTH_PT), alpha=0.75, zorder=1.5
        )


def draw_cliffs(axes: Axes, chart: Chart, curves: Sequence[ModelCurve], width_inches: float) -> None:
    """Draws a dotted line at each cliff, with its size above the panel's data. The limits must be set."""
    to_share, gap = axes.transScale + axes.transLimits, _CLIFF_LABEL_INCHES / width_inches
    labels: list[tuple[float, str, str]] = []
    cliffs = ((x, x == c.cliffs[0], curve_style(chart, c).color) for c in curves for x in c.cliffs)
    for x, is_first, color in sorted(cliffs):
        if not 0 <= (share := to_share.transform((x, 1))[0]) <= 1:
            continue
        axes.axvline(
            x, ymax=1 - CLIFF_LABEL_SHARE, color=color, linestyle=":", linewidth=magnified(0.6), zorder=1.2
        )
        text = f"{x:,.0f}" if x >= 100 else f"{x:.1f}"
        last_share, last_text, _ = labels[-1] if labels else (-gap, "", "")
        # Only the size of a curve's first cliff is moved aside to make room.
        if text != last_text and (is_first or share >= last_share + gap):
            labels.append((max(share, last_share + gap), text, color))
    font = {"size": magnified(VALUE_FONT_PT), "rotation": 90, "ha": "center", "va": "bottom"}
    for following, (share, text, color) in enumerate(reversed(labels)):
        place = min(share, 1 - following * gap), 1.01 - CLIFF_LABEL_SHARE
        axes.text(*place, text, transform=axes.transAxes, fontdict=font | {"color": color})
