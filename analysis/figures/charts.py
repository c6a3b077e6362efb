"""This module computes a chart: all the numbers and texts of a figure. It draws nothing."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...experiments.cells.cell import Cell
from ...experiments.errors import InputError
from ...experiments.sweeps.figure_axes import Limits
from ...experiments.sweeps.figures import METRIC, PERCENTILE, Figure
from ...experiments.values.axes import AXIS_BY_KEY, CHAIN, CHAIN_FILE, Axis
from ..summaries.cell_names import axis_heading, join_with_commas, typeset_unit, typeset_value
from .figure_plan import FigurePlan, Point
from .plotted_values import PlottedValue
from .titles import caption_subject, default_title, metric_axis_title

# `styles.py` has this many distinct styles. A chart with more series is split into several pages.
STYLE_COUNT = 8
# An axis becomes logarithmic only if its largest value is more than this many times its smallest.
_MAX_LINEAR_AXIS_RATIO = 12
# A CDF gets a warning if more than this share of its steps are gaps. Smaller gaps get a note in its title.
_MAX_GAP_SHARE = 0.05
_DATA_COLUMNS = ["panel", "series", "x", "y", "value", "lo", "hi", "cells", "is_users_chain"]
_X_INTERVAL_COLUMNS = {"x_lo": "x, 95% low", "x_hi": "x, 95% high"}

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Panel:
    """A `Panel` is one pair of axes in a chart."""

    name: str
    """The name tells the panel from the others in the chart's data."""
    title: str
    row: str
    column: str
    """`row` and `column` name the panel's place in a grid. Each is empty if the grid does not use it."""
    row_title: str
    column_title: str
    metric_title: str
    unit: str
    is_increase: bool


@dataclass(frozen=True)
class NumericX:
    """A `NumericX` is the sweep's axis along which a line figure is drawn to scale."""

    axis: Axis[Any]
    unit_size: float
    """The figure's unit, such as a kB, has this size in the axis's own unit."""
    scale: str
    limits: Limits
    title: str
    by_cell: Mapping[Cell, float]


@dataclass(frozen=True)
class ModelCurve:
    """A `ModelCurve` is what the model gives along x for one series, at more values than were measured."""

    panel: str
    series: str | None
    """The series is None if several share the curve, as the percentiles of one cell do."""
    x: Floats
    values: Floats
    cliffs: Sequence[float]
    """At each of these chain sizes, the flight begins to wait for one more ACK."""


@dataclass(frozen=True)
class Chart:
    """A `Chart` holds everything that one figure shows. Both the drawing and the CSV are made from it."""

    name: str
    figure: Figure
    title: str
    caption: str
    warning: str
    """The warning is printed in the figure even if the title is empty. It is "" if there is none."""
    warnings: list[str]
    """`warnings` holds the full text of each warning about the cells, for `plot` to issue."""
    x_title: str
    y_title: str
    """Only a heat map has a y title, which names its rows."""
    data: pd.DataFrame
    """`data` has one row for each plotted value. In a CDF, `x` is a time and `value` a share of samples.
    In a scatter plot, `x` is the first metric, with its interval in `x_lo` and `x_hi`, and `y` names the
    point.
    """
    panels: list[Panel]
    all_columns: list[str]
    """`all_columns` gives the order of a grid's columns, of which a page may have only some."""
    series: dict[str, int]
    """`series` maps the name of each series to the index of its colour and line style."""
    numeric_x: NumericX | None
    x_categories: list[str]
    """`x_categories` lists the x values in order if they are names, and is empty if x is numeric."""
    y_categories: list[str]
    points_by_panel_and_series: Mapping[tuple[str, str], list[Point]]
    curves: Sequence[ModelCurve] = ()

    @property
    def kind(self) -> str:
        return self.figure.kind

    @property
    def is_grid(self) -> bool:
        return bool(self.figure.row or self.figure.column)

    @property
    def rows(self) -> list[str]:
        return list(dict.fromkeys(panel.row for panel in self.panels))

    @property
    def columns(self) -> list[str]:
        return sorted({panel.column for panel in self.panels}, key=self.all_columns.index)

    @property
    def csv_frame(self) -> pd.DataFrame:
        """Returns the plotted numbers under the figure's own axis titles, for its CSV file."""
        shown = self.data.drop(columns=["is_users_chain", *["y"] * (self.kind not in ("heatmap", "scatter"))])
        return shown.round(6).rename(columns=self._headings)

    @property
    def curves_frame(self) -> pd.DataFrame:
        """Returns the model's curves, under the same headings as `csv_frame`."""
        parts = (
            {"panel": c.panel, "series": c.series or "", "x": c.x, "value": c.values} for c in self.curves
        )
        return pd.concat(map(pd.DataFrame, parts)).round(6).rename(columns=self._headings)

    @property
    def _headings(self) -> dict[str, str]:
        titles = {panel.metric_title for panel in self.panels}
        metric = titles.pop() if len(titles) == 1 else "value"
        x, value = (metric, "Share of connections") if self.kind == "cdf" else (self.x_title or "x", metric)
        return {
            "x": x,
            "y": self.y_title or "y",
            "value": value,
            "lo": "95% low",
            "hi": "95% high",
        } | _X_INTERVAL_COLUMNS


class _ChartDimension:
    """A `_ChartDimension` is a chart's x axis, y axis, colours, panels, rows or columns.

    A dimension shows some keys of the sweep. It gives each point a text, and puts the texts in order.
    """

    def __init__(self, plan: FigurePlan, keys: Sequence[str], *, has_axis_title: bool = False) -> None:
        self._labels, self._keys, self._sweep = plan.labels, keys, plan.comparison.results.sweep
        self._axis: Axis[Any] | None = AXIS_BY_KEY.get(keys[0]) if has_axis_title and len(keys) == 1 else None
        ranks = [self._sort_ranks(key, plan.points) for key in keys]
        order = sorted(plan.points, key=lambda point: [rank[point] for rank in ranks])
        self.texts = list(dict.fromkeys(map(self.text, order)))

    @property
    def title(self) -> str:
        if self._axis:
            # A value such as "35 ms" carries its unit, so the title keeps the unit only for bare counts.
            return self._axis.title if all(map(str.isdigit, self.texts)) else axis_heading(self._axis)
        return "Percentile" if list(self._keys) == [PERCENTILE] else ""

    def text(self, point: Point) -> str:
        if self._axis:
            return typeset_value(self._sweep, self._axis, point.cell[self._axis])
        return join_with_commas(*(self._label(key, point) for key in self._keys))

    def panel_title(self, point: Point) -> str:
        """Returns the text without the metric, which a panel's value axis names."""
        return join_with_commas(*(self._label(key, point) for key in self._keys if key != METRIC))

    def _label(self, key: str, point: Point) -> str:
        if key == PERCENTILE:
            return f"p{point.metric.percentile or 50}"
        return point.declared.title if key == METRIC else self._labels.label(key, point.cell)

    def _sort_ranks(self, key: str, points: list[Point]) -> dict[Point, int]:
        """Ranks the points by one key. Numbers are sorted, and names keep the sweep's order."""

        def value_of(point: Point) -> Any:  # noqa: ANN401
            if key == PERCENTILE:
                return point.metric.percentile or 50
            return point.declared if key == METRIC else self._labels.value(key, point.cell)

        values = {point: value_of(point) for point in points}
        distinct = list(dict.fromkeys(values.values()))
        if all(isinstance(value, int | float) for value in distinct):
            distinct.sort()
        rank = {value: number for number, value in enumerate(distinct)}
        return {point: rank[value] for point, value in values.items()}


def build_chart(plan: FigurePlan) -> Chart:
    figure, numeric_x, is_cdf = plan.figure, _numeric_x(plan), plan.figure.kind == "cdf"
    panel = _ChartDimension(plan, figure.panel + figure.row + figure.column)
    color, row, column = (_ChartDimension(plan, keys) for keys in (figure.color, figure.row, figure.column))
    x, y = (_ChartDimension(plan, keys, has_axis_title=True) for keys in (figure.x, figure.y + figure.label))
    by_position: dict[tuple[str, str, Hashable, str], list[Point]] = {}
    by_series: dict[tuple[str, str], list[Point]] = {}
    by_panel: dict[str, list[Point]] = {name: [] for name in panel.texts}
    for point in plan.points:
        series = panel.text(point), color.text(point)
        x_value = numeric_x.by_cell[point.cell] if numeric_x else x.text(point)
        by_position.setdefault((*series, x_value, y.text(point)), []).append(point)
        by_series.setdefault(series, []).append(point)
        by_panel[series[0]].append(point)

    def build_panel(name: str, points: list[Point]) -> Panel:
        first, metric_title = points[0], metric_axis_title(plan, points)
        grid = row.text(first), column.text(first), row.panel_title(first), column.panel_title(first)
        return Panel(
            name,
            panel.panel_title(first),
            *grid,
            metric_title,
            first.metric.unit,
            bool(first.metric.increase),
        )

    marks = {position: PlottedValue(plan.comparison, points) for position, points in by_position.items()}
    data = pd.DataFrame(
        [r for at, mark in marks.items() for r in _data_rows(figure, at, mark)], columns=_DATA_COLUMNS
    )
    x_title, x_categories = numeric_x.title if numeric_x else x.title, [] if is_cdf or numeric_x else x.texts
    if figure.kind == "scatter":
        (metric,), x_categories = figure.metrics[0].at_percentiles(figure.percentiles), []
        along_x = ([point._replace(metric=metric) for point in points] for points in by_position.values())
        data[["x", *_X_INTERVAL_COLUMNS]] = [PlottedValue(plan.comparison, p).estimate for p in along_x]
        data["x"], x_title = data["x"].astype(float), metric.title_with_unit
    if figure.sort:
        means = data.groupby("x")["value"].mean().fillna(np.inf).to_dict()
        x_categories = sorted(x_categories, key=means.__getitem__)
    is_distorted = any(
        np.isnan(mark.cdf.share).sum() > _MAX_GAP_SHARE * len(mark.cdf.share) if is_cdf else mark.is_distorted
        for mark in marks.values()
    )
    setting = default_title(plan, data, [mark.cells for mark in marks.values()])
    return Chart(
        name=figure.name,
        figure=figure,
        title=setting if figure.title is None else figure.title,
        caption=f"{caption_subject(figure)} {setting}",
        warning=plan.comparison.figure_warning(
            plan.cells_and_baselines, ["times that the testbed itself delayed are left out"] * is_distorted
        ),
        warnings=plan.comparison.warnings_about(plan.cells_and_baselines),
        x_title=x_title,
        y_title="Point" if figure.label else y.title,
        data=data,
        panels=[build_panel(name, points) for name, points in by_panel.items()],
        all_columns=column.texts,
        series=_style_by_series(plan, color.texts),
        numeric_x=numeric_x,
        x_categories=x_categories,
        y_categories=[""] if figure.label else y.texts,
        points_by_panel_and_series=by_series,
    )


def _data_rows(
    figure: Figure, position: tuple[str, str, Hashable, str], mark: PlottedValue
) -> Iterator[tuple[object, ...]]:
    """Yields rows for `Chart.data`: one for a percentile, or one for each step of a CDF."""
    is_users_chain = figure.x == (CHAIN.key,) and all(c[CHAIN_FILE] and not c[CHAIN] for c in mark.cells)
    if figure.kind != "cdf":
        yield *position, *mark.estimate, len(mark.cells), is_users_chain
        return
    for time_ms, *share in zip(mark.cdf.times, mark.cdf.share, mark.cdf.lo, mark.cdf.hi, strict=True):
        yield *position[:2], time_ms, "", *share, len(mark.cells), False


def needs_log_scale(positive: Floats) -> bool:
    return len(positive) > 0 and 0 < _MAX_LINEAR_AXIS_RATIO * positive.min() < positive.max()


def _numeric_x(plan: FigurePlan) -> NumericX | None:
    """Returns the sweep's axis along x, if the figure has lines and each cell has a number on that axis."""
    figure, results = plan.figure, plan.comparison.results
    axis = AXIS_BY_KEY.get(figure.x[0]) if figure.kind == "line" and len(figure.x) == 1 else None
    if axis is None or axis.unit is None:
        return None
    values = {cell: results.chain_info[cell].resolved_axis_value(cell, axis) for cell in plan.cells}
    # An unpadded chain may have exactly the size that another chain of its profile was padded to. Their cells
    # would then share one x, so they are drawn as categories instead.
    asked, built = {(c.profile, c[axis]) for c in values}, {(c.profile, value) for c, value in values.items()}
    if None in values.values() or len(built) < len(asked):
        return None
    unit = results.sweep.unit_of(axis)
    size = axis.value_type.units[unit]
    positive = np.unique([value for value in values.values() if value > 0])
    # Values in equal steps suit a linear axis however many there are. Their median then lies near the middle.
    is_geometric = (
        len(set(values.values())) > 2 and needs_log_scale(positive) and np.median(positive) < positive[-1] / 4
    )
    try:
        limits = figure.x_axis.limits_in(axis.value_type, size)
    except InputError as error:
        raise InputError(f"{figure.origin}xlim: {error}") from None
    return NumericX(
        axis,
        size,
        figure.x_axis.scale or ("log" if is_geometric and axis is not CHAIN else "linear"),
        limits,
        f"{axis_heading(axis)} ({typeset_unit(unit)})" if unit else axis.title,
        {cell: round(value / size, 9) for cell, value in values.items()},
    )


def _style_by_series(plan: FigurePlan, texts: list[str]) -> dict[str, int]:
    """Gives each series a style. A profile has the same style in every figure, if there are enough styles."""
    labels, color = plan.labels, plan.figure.color
    if color == ("profile",) or not (color or labels.varies("profile")):
        cells = plan.comparison.results.sweep.cells
        profiles = list(dict.fromkeys(labels.label("profile", cell) for cell in cells))
        if len(profiles) <= STYLE_COUNT:
            return {text: profiles.index(text or labels.shared_profile_label()) for text in texts}
    return {text: number % STYLE_COUNT for number, text in enumerate(texts)}
