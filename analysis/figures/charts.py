"""The numbers that a figure shows, and its words. No drawing here."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import padded_keys
from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.pooling import Cdf, Pool
from ...experiments.sweeps.figures import PERCENTILE, Figure
from ...experiments.values.axes import AXIS_BY_KEY, Axis
from ..summaries.digest import with_their_cells
from ..summaries.labels import Labels, amount, baseline_label, listed, warning_line
from .arrangement import Arrangement

STYLES = 8
_CDF_STEPS = 250
_TIME_NAMES = {"ttlb": "Time to last byte", "ttfb": "Time to first byte", "handshake": "Handshake time"}
_SHORT_NAMES = {"ttlb": "TTLB", "ttfb": "TTFB", "handshake": "Handshake"}
_COLUMNS = ["panel", "series", "x", "y", "value", "lo", "hi", "cells"]

_Point = tuple[Cell, int]
"""A cell at a percentile."""


@dataclass(frozen=True)
class Chart:
    name: str
    kind: str
    width: str | None
    title: str
    caption: str
    warning: str
    """It is printed whatever the title is. Empty if the cells have none."""
    warnings: list[str]
    """The same in full."""
    x_title: str
    y_title: str
    """Of a heat map's rows."""
    value_title: str
    from_zero: bool
    data: pd.DataFrame
    """With the columns of `_COLUMNS`. In a CDF, x is the time and the value is the share."""
    panels: list[str]
    series: dict[str, int]
    """Each one's style."""
    columns: list[str]
    """The values of x in their order, if they are names and not numbers."""
    rows: list[str]

    @property
    def table(self) -> pd.DataFrame:
        headings = {"x": self.x_title or "x", "y": self.y_title or "y", "value": self.value_title}
        shown = self.data if self.kind == "heatmap" else self.data.drop(columns="y")
        return shown.round(6).rename(columns=headings | {"lo": "95% low", "hi": "95% high"})


class _Place:
    """The x, the y, the colours or the panels: the text of each point there, and the order of the texts."""

    def __init__(self, arranged: Arrangement, keys: Sequence[str], *, titled: bool = False) -> None:
        self._arranged, self._keys = arranged, keys
        self._axis: Axis[Any] | None = AXIS_BY_KEY.get(keys[0]) if titled and len(keys) == 1 else None
        points = list(_points(arranged))
        percentile_ranks = [self._ranks(key, points) for key in keys]
        order = sorted(points, key=lambda point: [rank[point] for rank in percentile_ranks])
        self.texts = list(dict.fromkeys(map(self.text, order)))

    @property
    def title(self) -> str:
        if self._axis:
            # Only bare counts leave their unit to the title.
            bare = all(text.isdigit() for text in self.texts)
            return self._axis.title if bare else self._axis.title.partition(" (")[0]
        return "Percentile" if list(self._keys) == [PERCENTILE] else ""

    def text(self, point: _Point) -> str:
        cell, percent = point
        if self._axis:
            return amount(self._axis, cell[self._axis])
        texts = (
            f"p{percent}" if k == PERCENTILE else self._arranged.labels.text(k, cell) for k in self._keys
        )
        return ", ".join(texts)

    def _ranks(self, key: str, points: list[_Point]) -> dict[_Point, int]:
        """Numbers rise, and names keep the sweep's order."""
        values: dict[_Point, Any] = {
            point: point[1] if key == PERCENTILE else self._arranged.labels.value(key, point[0])
            for point in points
        }
        distinct = list(dict.fromkeys(values.values()))
        if all(isinstance(value, int | float) for value in distinct):
            distinct.sort()
        rank = {value: number for number, value in enumerate(distinct)}
        return {point: rank[value] for point, value in values.items()}


def chart_of(arranged: Arrangement) -> Chart:
    figure = arranged.figure
    panel, color = _Place(arranged, figure.panel), _Place(arranged, figure.color)
    x, y = _Place(arranged, figure.x, titled=True), _Place(arranged, figure.y, titled=True)
    scale, numbers = _numbers_along_x(arranged)
    groups: dict[tuple[str, str, Hashable, str], list[_Point]] = {}
    for point in _points(arranged):
        along = numbers[point[0]] if scale else x.text(point)
        groups.setdefault((panel.text(point), color.text(point), along, y.text(point)), []).append(point)
    marks = [_Mark(arranged, points) for points in groups.values()]
    rows = [row for where, mark in zip(groups, marks, strict=True) for row in mark.rows(where)]
    data, comparison, cells = pd.DataFrame(rows, columns=_COLUMNS), arranged.comparison, _resting_on(arranged)
    labels = comparison.warning_labels(cells) + ["what is distorted is left out"] * any(
        m.is_distorted for m in marks
    )
    pools = [[cell for cell, _ in points] for points in groups.values()]
    setting = _title(arranged, list(_notes(arranged, data, pools)))
    cdf = figure.kind == "cdf"
    return Chart(
        name=figure.name,
        kind=figure.kind,
        width=figure.width,
        title=setting if figure.title is None else figure.title,
        caption=" ".join([_subject(figure), *setting.splitlines()]),
        warning=warning_line(labels),
        warnings=with_their_cells(
            comparison.results.sweep, {c: comparison.summaries[c].caveats for c in cells}
        ),
        x_title=f"{_TIME_NAMES[figure.time]} (ms)" if cdf else scale.title if scale else x.title,
        y_title=y.title,
        value_title="Share of connections" if cdf else _value_title(figure),
        from_zero=bool(figure.increase),
        data=data,
        panels=panel.texts,
        series=_styles(arranged, color.texts),
        columns=[] if cdf or scale else x.texts,
        rows=y.texts,
    )


def _points(arranged: Arrangement) -> Iterator[_Point]:
    return ((cell, percent) for cell in arranged.cells for percent in arranged.figure.percentiles)


def _numbers_along_x(arranged: Arrangement) -> tuple[Axis[Any] | None, dict[Cell, float]]:
    """A line's x is to scale, if it is one axis with a number in every cell."""
    figure, chain_info = arranged.figure, arranged.comparison.results.chain_info
    axis = AXIS_BY_KEY.get(figure.x[0]) if figure.kind == "line" and len(figure.x) == 1 else None
    if axis is None or axis.unit is None:
        return None, {}
    values = {cell: chain_info[cell].value(cell, axis) for cell in arranged.cells}
    # A natural chain may have the very size that another was padded to.
    apart = len(set(values.values())) >= len({cell[axis] for cell in values})
    if None in values.values() or not apart:
        return None, {}
    return axis, {cell: value / axis.unit for cell, value in values.items()}


def _resting_on(arranged: Arrangement) -> list[Cell]:
    """The figure's cells, and for an increase their baselines too."""
    baselines = (
        [arranged.comparison.baselines[cell] for cell in arranged.cells] if arranged.figure.increase else []
    )
    return list(dict.fromkeys([*arranged.cells, *baselines]))


class _Mark:
    """One point, bar, tile or curve: a percentile or the whole distribution of the cells that fall there."""

    def __init__(self, arranged: Arrangement, points: list[_Point]) -> None:
        self._figure, self._comparison = arranged.figure, arranged.comparison
        self._cells, self._percent = [cell for cell, _ in points], points[0][1]

    @property
    def is_distorted(self) -> bool:
        if self._figure.kind == "cdf":
            return self._curve.is_cut_short
        return any(pool.is_distorted(self._percent / 100) for pool in self._pools)

    def rows(self, where: tuple[str, str, Hashable, str]) -> Iterator[tuple[object, ...]]:
        if self._figure.kind != "cdf":
            yield *where, *vars(self._estimate()).values(), len(self._cells)
            return
        curve = self._curve
        for time_ms, *share in zip(curve.times, curve.share, curve.lo, curve.hi, strict=True):
            yield *where[:2], time_ms, "", *share, len(self._cells)

    @cached_property
    def _curve(self) -> Cdf:
        return self._pools[0].cdf(_CDF_STEPS)

    @cached_property
    def _pools(self) -> list[Pool]:
        """That of its cells, and for an increase that of their baselines. None if a cell has no increase."""
        summaries, stage = self._comparison.summaries, self._figure.time
        if not self._figure.increase:
            return [Pool([(summaries[cell].times[stage], 1) for cell in self._cells])]
        pairs = {cell: pair for cell in self._cells if (pair := summaries[cell].beside_baseline)}
        if len(pairs) < len(self._cells):
            return []
        # A baseline that serves several of the cells weighs that much more, and has no more samples for it.
        old = {
            c: (self._comparison.baselines[c], pair[1][stage].measured.tobytes()) for c, pair in pairs.items()
        }
        counts, times = Counter(old.values()), {old[cell]: pair[1][stage] for cell, pair in pairs.items()}
        return [
            Pool([(pair[0][stage], 1) for pair in pairs.values()]),
            Pool([(times[key], count) for key, count in counts.items()]),
        ]

    def _estimate(self) -> Estimate:
        figure, comparison, cells = self._figure, self._comparison, self._cells
        if not figure.increase:
            return self._pools[0].percentile(self._percent)
        if len(cells) == 1 or all(comparison.baselines[cell] == cell for cell in cells):
            return comparison.increases(cells[0], figure.time, self._percent)[figure.increase == "pct"]
        increase = estimates.increase_percent if figure.increase == "pct" else estimates.increase
        return increase(*(pool.percentile(self._percent) for pool in self._pools)) if self._pools else UNKNOWN


def _styles(arranged: Arrangement, texts: list[str]) -> dict[str, int]:
    """A profile keeps its style from figure to figure, if there are enough for all."""
    labels, color = arranged.labels, arranged.figure.color
    if color == ("profile",) or not (color or labels.varies("profile")):
        cells = arranged.comparison.results.sweep.cells
        everyone = list(dict.fromkeys(labels.text("profile", cell) for cell in cells))
        if len(everyone) <= STYLES:
            return {text: everyone.index(text or labels.shared_profile()) for text in texts}
    return {text: number % STYLES for number, text in enumerate(texts)}


def _value_title(figure: Figure) -> str:
    percentile = f" p{figure.percentiles[0]}" if len(figure.percentiles) == 1 else ""
    unit = {"": "(ms)", "ms": "increase (ms)", "pct": "increase (%)"}[figure.increase]
    return f"{_SHORT_NAMES[figure.time]}{percentile} {unit}"


def _subject(figure: Figure) -> str:
    name = _TIME_NAMES[figure.time]
    if figure.kind == "cdf":
        return f"{name}: the share of all attempts done by each time."
    at = listed(f"p{percent}" for percent in figure.percentiles)
    return f"Increase in {name.lower()}, at {at}." if figure.increase else f"{name}, at {at}."


def _title(arranged: Arrangement, notes: list[str]) -> str:
    who, comparison = arranged.labels.shared_profile(), arranged.comparison
    if "profile" in arranged.figure.color + arranged.figure.panel + arranged.figure.x + arranged.figure.y:
        who = ""
    if arranged.figure.increase:
        over = baseline_label(comparison.results.sweep, {c: comparison.baselines[c] for c in arranged.cells})
        who = f"{who} against {over}" if who else f"Against {over}"
    sentences = (who, arranged.labels.shared_setting(), *notes)
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _notes(arranged: Arrangement, data: pd.DataFrame, pools: list[list[Cell]]) -> Iterator[str]:
    figure = arranged.figure
    if figure.pool:
        yield f"Pooled over {listed(key.replace('rtt', 'RTT') for key in figure.pool)}"
        labels = Labels(arranged.comparison.results.sweep, arranged.cells, figure.x + figure.y + figure.panel)
        mixes = {frozenset(tuple(labels.value(key, c) for key in figure.pool) for c in p) for p in pools}
        if len(mixes) > 1:
            yield "The pools differ in their cells"
    if any(map(padded_keys, _resting_on(arranged))):
        yield "Chains of a set size are padded"
    if arranged.without_baseline:
        yield f"Cells left out for want of a baseline: {arranged.without_baseline}"
    yield {"cdf": "Bands: 95% intervals", "heatmap": "±: 95% intervals"}.get(
        figure.kind, "With 95% intervals"
    )
    known = data["value"].notna()
    if (known & data[["lo", "hi"]].isna().any(axis=1)).any():
        yield ("±?" if figure.kind == "heatmap" else "Hollow") + ": too few samples to bound it"
    if not known.all():
        yield ("?" if figure.kind == "heatmap" else "Missing") + ": not known, or not measured"
    if figure.kind == "cdf" and any(arranged.comparison.summaries[cell].failures for cell in arranged.cells):
        yield "Failures keep a curve below 1"
