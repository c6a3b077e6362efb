"""This module draws one metric against another, and names as many points as there is room for."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from ..summaries.cell_names import EMULATED_MARK
from .charts import Chart, Panel, needs_log_scale
from .layout import PageLayout
from .marks import SeriesMarks, float_columns
from .styles import SERIES_STYLES, magnified
from .text_metrics import FONT_SIZE_PT, text_width
from .ticks import set_scale

_LABEL_FONT_PT = FONT_SIZE_PT - 2
# A name is tried on each of these sides of its point in turn: to the right, left, top and bottom.
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))
_GAP_INCHES, _MARKER_INCHES = 0.04, 0.025


def draw_scatter(axes: Axes, chart: Chart, panel: Panel, data: pd.DataFrame, layout: PageLayout) -> None:
    figure, known = chart.figure, data.dropna(subset=["x", "value"])
    for series, number in chart.series.items():
        rows, style = data[data["series"] == series], SERIES_STYLES[number]
        SeriesMarks(axes, chart, panel, style, rows).draw_points()
        if figure.intervals:
            y, left, right = float_columns(rows, "value", "x_lo", "x_hi")
            axes.hlines(y, left, right, color=style.color, lw=magnified(0.7))
    sides = ("x", "x", figure.x_axis, figure.metrics[0]), ("y", "value", figure.y_axis, figure.metrics[1])
    axes.update_datalim(np.column_stack(float_columns(known, "x", "value")))
    axes.margins(0.12, 0.05)
    for side, column, options, metric in sides:
        (values,) = float_columns(known, column)
        scale = options.scale or ("log" if needs_log_scale(values) else "linear")
        set_scale(
            axes, side, scale, values, 7, width_inches=layout.panel_inches[0] if side == "x" else np.inf
        )
        axes.autoscale_view()
        getattr(axes, f"set_{side}lim")(*options.metric_limits(metric.unit))
    _name_points(axes, known, layout)


def _name_points(axes: Axes, data: pd.DataFrame, layout: PageLayout) -> None:
    """Puts each name where it covers no point and no other name. A point that fewer others beat in both
    metrics chooses first.
    """
    values = np.column_stack(float_columns(data, "x", "value"))
    size = layout.panel_inches[0], layout.plot_height_inches
    places = (axes.transScale + axes.transLimits).transform(values) * size
    taken, frame = [Bbox([place, place]).padded(_MARKER_INCHES) for place in places], Bbox([(0, 0), size])
    beaten_by = (values[:, None] > values[None, :]).all(axis=2).sum(axis=1)
    for index in np.argsort(beaten_by, kind="stable"):
        name = str(data["y"].iloc[index]).replace(EMULATED_MARK, "*")
        half = np.array([text_width(name) * _LABEL_FONT_PT / FONT_SIZE_PT, _LABEL_FONT_PT / 72]) / 2
        for side in _SIDES if name else ():
            offset = side * (half + _GAP_INCHES)
            box = Bbox([places[index] + offset - half, places[index] + offset + half])
            if not box.count_overlaps(taken) and all(frame.contains(*corner) for corner in box.corners()):
                taken.append(box)
                font = {
                    "ha": "center",
                    "va": "center_baseline",
                    "size": magnified(_LABEL_FONT_PT),
                    "parse_math": False,
                }
                axes.annotate(
                    name, tuple(values[index]), tuple(magnified(72) * offset), textcoords="offset points"
                ).set(**font)
                break
