"""This module computes a chart: all the numbers and texts of a figure. It draws nothing."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import padded_chain_keys
from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.pooling import Cdf, PooledDistribution
from ...experiments.sweeps.figures import PERCENTILE, Figure
from ...experiments.values.axes import AXIS_BY_KEY, Axis
from ..summaries.cell_names import CellLabels, baseline_label, join_as_prose, typeset_value
from .figure_plan import CellAndPercentile, FigurePlan

# `panels.py` has this many distinct styles. A chart with more series is split into several pages.
STYLE_COUNT = 8
# A CDF is drawn and stored in at most this many steps, however many samples it has.
_CDF_STEPS = 250
_LONG_STAGE_NAMES = {"ttlb": "Time to last byte", "ttfb": "Time to first byte", "handshake": "Handshake time"}
_SHORT_STAGE_NAMES = {"ttlb": "TTLB", "ttfb": "TTFB", "handshake": "Handshake"}
_DATA_COLUMNS = ["panel", "series", "x", "y", "value", "lo", "hi", "cells"]


@dataclass(frozen=True)
class Chart:
    """A `Chart` holds everything that one figure shows. Both the drawing and the CSV are made from it."""

    name: str
    kind: str
    width: str | None
    title: str
    caption: str
    warning: str
    """The warning is printed in the figure even if the title is empty. It is "" if there is none."""
    warnings: list[str]
    """`warnings` holds the full text of each warning about the cells, for `plot` to issue."""
    x_title: str
    y_title: str
    """Only a heat map has a y title, which names its rows."""
    value_title: str
    is_increase: bool
    data: pd.DataFrame
    """`data` has one row for each plotted value. In a CDF, `x` is a time and `value` a share of samples."""
    panels: list[str]
    series: dict[str, int]
    """`series` maps the name of each series to the index of its colour and line style."""
    x_categories: list[str]
    """`x_categories` lists the x values in order if they are names, and is empty if x is numeric."""
    y_categories: list[str]

    @property
    def csv_frame(self) -> pd.DataFrame:
        """Returns the plotted numbers under the figure's own axis titles, for its CSV file."""
        headings = {"x": self.x_title or "x", "y": self.y_title or "y", "value": self.value_title}
        shown = self.data if self.kind == "heatmap" else self.data.drop(columns="y")
        return shown.round(6).rename(columns=headings | {"lo": "95% low", "hi": "95% high"})


class _ChartDimension:
    """A `_ChartDimension` is the x axis, the y axis, the colours or the panels of a chart.

    A dimension shows some keys of the sweep. It gives each point a text, and puts the texts in order.
    """

    def __init__(self, plan: FigurePlan, keys: Sequence[str], *, has_axis_title: bool = False) -> None:
        self._labels, self._keys = plan.labels, keys
        self._axis: Axis[Any] | None = AXIS_BY_KEY.get(keys[0]) if has_axis_title and len(keys) == 1 else None
        ranks = [self._sort_ranks(key, plan.points) for key in keys]
        order = sorted(plan.points, key=lambda point: [rank[point] for rank in ranks])
        self.texts = list(dict.fromkeys(map(self.text, order)))

    @property
    def title(self) -> str:
        if self._axis:
            # A value such as "35 ms" carries its unit, so the title keeps the unit only for bare counts.
            bare = all(text.isdigit() for text in self.texts)
            return self._axis.title if bare else self._axis.title.partition(" (")[0]
        return "Percentile" if list(self._keys) == [PERCENTILE] else ""

    def text(self, point: CellAndPercentile) -> str:
        cell, percentile = point
        if self._axis:
            return typeset_value(self._axis, cell[self._axis])
        labels = (f"p{percentile}" if k == PERCENTILE else self._labels.label(k, cell) for k in self._keys)
        return ", ".join(labels)

    def _sort_ranks(self, key: str, points: list[CellAndPercentile]) -> dict[CellAndPercentile, int]:
        """Ranks the points by one key. Numbers are sorted, and names keep the sweep's order."""
        values: dict[CellAndPercentile, Any] = {
            p: p[1] if key == PERCENTILE else self._labels.value(key, p[0]) for p in points
        }
        distinct = list(dict.fromkeys(values.values()))
        if all(isinstance(value, int | float) for value in distinct):
            distinct.sort()
        rank = {value: number for number, value in enumerate(distinct)}
        return {point: rank[value] for point, value in values.items()}


def build_chart(plan: FigurePlan) -> Chart:
    figure = plan.figure
    panel, color = _ChartDimension(plan, figure.panel), _ChartDimension(plan, figure.color)
    x, y = (_ChartDimension(plan, keys, has_axis_title=True) for keys in (figure.x, figure.y))
    x_axis, numbers = _numeric_x_values(plan)
    groups: dict[tuple[str, str, Hashable, str], list[CellAndPercentile]] = {}
    for point in plan.points:
        x_value = numbers[point[0]] if x_axis else x.text(point)
        groups.setdefault((panel.text(point), color.text(point), x_value, y.text(point)), []).append(point)
    marks = [_PlottedValue(plan, points) for points in groups.values()]
    rows = [row for position, mark in zip(groups, marks, strict=True) for row in mark.data_rows(position)]
    data = pd.DataFrame(rows, columns=_DATA_COLUMNS)
    distortion = ["what is distorted is left out"] if any(mark.is_distorted for mark in marks) else []
    pools, cells = [[cell for cell, _ in points] for points in groups.values()], _cells_and_baselines(plan)
    setting = _default_title(plan, list(_title_notes(plan, data, pools)))
    is_cdf = figure.kind == "cdf"
    return Chart(
        name=figure.name,
        kind=figure.kind,
        width=figure.width,
        title=setting if figure.title is None else figure.title,
        caption=" ".join([_caption_subject(figure), *setting.splitlines()]),
        warning=plan.comparison.figure_warning(cells, distortion),
        warnings=plan.comparison.warnings_about(cells),
        x_title=f"{_LONG_STAGE_NAMES[figure.time]} (ms)" if is_cdf else x_axis.title if x_axis else x.title,
        y_title=y.title,
        value_title="Share of connections" if is_cdf else _value_title(figure),
        is_increase=bool(figure.increase),
        data=data,
        panels=panel.texts,
        series=_style_by_series(plan, color.texts),
        x_categories=[] if is_cdf or x_axis else x.texts,
        y_categories=y.texts,
    )


def _numeric_x_values(plan: FigurePlan) -> tuple[Axis[Any] | None, dict[Cell, float]]:
    """Returns the sweep axis along x and each cell's value on it, if x can be drawn to scale.

    That needs a line chart whose x is a single axis with a number in every cell. Otherwise the axis is None.
    """
    figure, chain_info = plan.figure, plan.comparison.results.chain_info
    axis = AXIS_BY_KEY.get(figure.x[0]) if figure.kind == "line" and len(figure.x) == 1 else None
    if axis is None or axis.unit is None:
        return None, {}
    values = {cell: chain_info[cell].resolved_axis_value(cell, axis) for cell in plan.cells}
    # An unpadded chain may have exactly the size that another chain was padded to. Their cells would then
    # share one x, so they are drawn as categories instead.
    are_distinct = len(set(values.values())) >= len({cell[axis] for cell in values})
    if None in values.values() or not are_distinct:
        return None, {}
    return axis, {cell: value / axis.unit for cell, value in values.items()}


def _cells_and_baselines(plan: FigurePlan) -> list[Cell]:
    """Returns the cells whose samples a figure uses. A figure of increases uses their baselines too."""
    baselines = [plan.comparison.baselines[cell] for cell in plan.cells if plan.figure.increase]
    return list(dict.fromkeys([*plan.cells, *baselines]))


class _PlottedValue:
    """A `_PlottedValue` is one point, bar, heat map tile or CDF, made from one cell or from pooled cells."""

    def __init__(self, plan: FigurePlan, points: list[CellAndPercentile]) -> None:
        self._figure, self._comparison = plan.figure, plan.comparison
        self._cells, self._percentile = [cell for cell, _ in points], points[0][1]

    @property
    def is_distorted(self) -> bool:
        if self._figure.kind == "cdf":
            return self._cdf.is_cut_short
        return any(pool.is_distorted(self._percentile / 100) for pool in self._pools)

    def data_rows(self, position: tuple[str, str, Hashable, str]) -> Iterator[tuple[object, ...]]:
        """Yields rows for `Chart.data`: one for a percentile, or one for each step of a CDF."""
        if self._figure.kind != "cdf":
            yield *position, *vars(self._estimate()).values(), len(self._cells)
            return
        curve = self._cdf
        for time_ms, *share in zip(curve.times, curve.share, curve.lo, curve.hi, strict=True):
            yield *position[:2], time_ms, "", *share, len(self._cells)

    @cached_property
    def _cdf(self) -> Cdf:
        return self._pools[0].cdf(_CDF_STEPS)

    @cached_property
    def _pools(self) -> list[PooledDistribution]:
        """Returns the pooled times of the cells, followed for an increase by those of their baselines.

        The list is empty if an increase is asked for and one of the cells has none.
        """
        summaries, stage = self._comparison.summaries, self._figure.time
        if not self._figure.increase:
            return [PooledDistribution([(summaries[cell].samples.times[stage], 1) for cell in self._cells])]
        pairs = {cell: pair for cell in self._cells if (pair := summaries[cell].cell_and_baseline_times)}
        if len(pairs) < len(self._cells):
            return []
        # A baseline that serves several of the cells gets that much more weight in the pool. Its samples are
        # added only once, because repeating them would narrow the interval.
        new, old = ([pair[side][stage] for pair in pairs.values()] for side in (0, 1))
        baselines = (self._comparison.baselines[cell] for cell in pairs)
        keys = list(zip(baselines, (times.measured.tobytes() for times in old), strict=True))
        distinct = dict(zip(keys, old, strict=True))
        return [
            PooledDistribution([(t, 1) for t in new]),
            PooledDistribution([(distinct[k], n) for k, n in Counter(keys).items()]),
        ]

    def _estimate(self) -> Estimate:
        figure, comparison, cells = self._figure, self._comparison, self._cells
        if not figure.increase:
            return self._pools[0].percentile(self._percentile)
        if len(cells) == 1 or all(comparison.baselines[cell] == cell for cell in cells):
            return comparison.increases(cells[0], figure.time, self._percentile)[figure.increase == "pct"]
        increase = estimates.increase_percent if figure.increase == "pct" else estimates.increase
        return increase(*(p.percentile(self._percentile) for p in self._pools)) if self._pools else UNKNOWN


def _style_by_series(plan: FigurePlan, texts: list[str]) -> dict[str, int]:
    """Gives each series a style. A profile has the same style in every figure, if there are enough styles."""
    labels, color = plan.labels, plan.figure.color
    if color == ("profile",) or not (color or labels.varies("profile")):
        cells = plan.comparison.results.sweep.cells
        profiles = list(dict.fromkeys(labels.label("profile", cell) for cell in cells))
        if len(profiles) <= STYLE_COUNT:
            return {text: profiles.index(text or labels.shared_profile_label()) for text in texts}
    return {text: number % STYLE_COUNT for number, text in enumerate(texts)}


def _value_title(figure: Figure) -> str:
    percentile = f" p{figure.percentiles[0]}" if len(figure.percentiles) == 1 else ""
    unit = {"": "(ms)", "ms": "increase (ms)", "pct": "increase (%)"}[figure.increase]
    return f"{_SHORT_STAGE_NAMES[figure.time]}{percentile} {unit}"


def _caption_subject(figure: Figure) -> str:
    name = _LONG_STAGE_NAMES[figure.time]
    if figure.kind == "cdf":
        return f"{name}: the share of all attempts done by each time."
    at = join_as_prose(f"p{percentile}" for percentile in figure.percentiles)
    return f"Increase in {name.lower()}, at {at}." if figure.increase else f"{name}, at {at}."


def _default_title(plan: FigurePlan, notes: list[str]) -> str:
    """Returns a title that states the profile, the baseline and the settings that all the cells share."""
    profile, comparison = plan.labels.shared_profile_label(), plan.comparison
    if "profile" in plan.figure.color + plan.figure.panel + plan.figure.x + plan.figure.y:
        profile = ""
    if plan.figure.increase:
        baseline = baseline_label(comparison.results.sweep, {c: comparison.baselines[c] for c in plan.cells})
        profile = f"{profile} against {baseline}" if profile else f"Against {baseline}"
    sentences = (profile, plan.labels.shared_settings_label(), *notes)
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _title_notes(plan: FigurePlan, data: pd.DataFrame, pools: list[list[Cell]]) -> Iterator[str]:
    """Yields the remarks that a reader needs about pooling, padding, intervals and missing values."""
    figure = plan.figure
    if figure.pool:
        yield f"Pooled over {join_as_prose(key.replace('rtt', 'RTT') for key in figure.pool)}"
        labels = CellLabels(plan.comparison.results.sweep, plan.cells, figure.x + figure.y + figure.panel)
        mixes = {frozenset(tuple(labels.value(key, c) for key in figure.pool) for c in p) for p in pools}
        if len(mixes) > 1:
            yield "The pools differ in their cells"
    if any(map(padded_chain_keys, _cells_and_baselines(plan))):
        yield "Chains of a set size are padded"
    if plan.omitted_cell_count:
        yield f"Cells left out for want of a baseline: {plan.omitted_cell_count}"
    yield {"cdf": "Bands:", "heatmap": "±:"}.get(figure.kind, "With") + " 95% intervals"
    known = data["value"].notna()
    if (known & data[["lo", "hi"]].isna().any(axis=1)).any():
        yield ("±?" if figure.kind == "heatmap" else "Hollow") + ": too few samples to bound it"
    if not known.all():
        yield ("?" if figure.kind == "heatmap" else "Missing") + ": not known, or not measured"
    if figure.kind == "cdf" and any(plan.comparison.summaries[cell].failures for cell in plan.cells):
        yield "Failures keep a curve below 1"
