"""This module adds the model's curves to a line figure, to show what lies between the measured points.

Times are a sawtooth or a staircase in the payload, the chain size and the windows, so a straight line between
two points would mislead. A series gets a curve only if the model covers all of its cells and agrees with each
of their medians.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.values import axes
from ...experiments.values.metrics import Metric
from ...testbed.chains import MAX_CHAIN_BYTES
from ...testbed.profile import RESUMED_HANDSHAKES
from ..simulation.prediction import agrees_with_median, predict_times
from ..simulation.scenario import CLIENT_CHAIN_FLIGHT, SERVER_CHAIN_FLIGHT, Scenario, scenario_for
from ..summaries.comparison import Comparison
from .charts import Chart, Floats, ModelCurve, NumericX

_CURVE_POINTS, _MIN_CURVE_POINTS = 300, 60
# The model simulates every segment, so the curves of one page get only this many, which take a few seconds.
_MAX_SIMULATED_SEGMENTS = 10**7
# A datagram of QUIC takes as long to simulate as this many segments of TCP.
_COST = {"tcp": 1, "quic": 10}
_FLIGHT_BY_CHAIN_AXIS = {axes.CHAIN: SERVER_CHAIN_FLIGHT, axes.CLIENT_CHAIN: CLIENT_CHAIN_FLIGHT}
# A curve along the chain size goes on for this share beyond the largest chain or the first window.
_CHAIN_MARGIN = 0.2
_MIN_CLIFF_RTTS, _MIN_CLIFF_MS = 0.1, 1


@dataclass(frozen=True)
class _ModelledSeries:
    """A `_ModelledSeries` gives the model's value of one series' metric at any x."""

    comparison: Comparison
    axis: axes.Axis[int | None]
    metric: Metric
    cell: Cell
    """The series' other cells differ from this one only along x."""
    has_moving_baseline: bool
    """A moving baseline has the same x as its cell. Any other baseline is one cell for the whole series."""

    def values_at(self, xs: Iterable[int]) -> Floats:
        xs, baseline = list(xs), self.comparison.baseline_or_self(self.cell)
        new = self._times_ms([self._scenario(self.cell, x) for x in xs])
        if not self.metric.increase:
            return new
        old = self._times_ms(
            [self._scenario(baseline, x) for x in xs]
            if self.has_moving_baseline
            else [self._scenario(baseline)]
        )
        return 100 * (new / old - 1) if self.metric.increase == "pct" else new - old

    def agrees_with(self, cells: Sequence[Cell]) -> bool:
        medians = (self.comparison.time_ms(cell, self.metric.quantity.name) for cell in cells)
        return all(map(agrees_with_median, self._times_ms([self._scenario(cell) for cell in cells]), medians))

    def cliffs(self, xs: Sequence[int]) -> list[int]:
        """Returns each chain size at which one byte more makes the time jump. It is found by bisection."""
        scenario = self._scenario(self.cell)
        frame_ms = (
            8000 * scenario.transport.mtu / min(scenario.link.rate_bps(is_up=up) for up in (True, False))
        )
        min_jump_ms = max(_MIN_CLIFF_MS, _MIN_CLIFF_RTTS * scenario.link.rtt_ns / 1e6) + frame_ms
        spans, found = list(pairwise(xs)), list[int]()
        while spans:
            ends = self._times_ms([self._scenario(self.cell, x) for span in spans for x in span])
            steep = [
                span for span, rise in zip(spans, ends[1::2] - ends[::2], strict=True) if rise > min_jump_ms
            ]
            found += [high for low, high in steep if high - low == 1]
            spans = [half for a, b in steep if b - a > 1 for half in pairwise((a, (a + b) // 2, b))]
        return sorted(found)

    def _scenario(self, cell: Cell, x: int | None = None) -> Scenario:
        info = self.comparison.results.chain_info[cell]
        if x is None:
            return scenario_for(cell, info.flights)
        if (index := _FLIGHT_BY_CHAIN_AXIS.get(self.axis)) is None:
            return scenario_for(cell.with_value(self.axis, x), info.flights)
        # The flight is taken to grow byte for byte, which leaves out the 22 bytes of each further TLS record.
        size_bytes = info.flights[index].size_bytes + x - (info.resolved_axis_value(cell, self.axis) or 0)
        return scenario_for(cell, info.flights).with_flight_size(index, max(1, size_bytes))

    def _times_ms(self, scenarios: Sequence[Scenario]) -> Floats:
        predictions = predict_times(self.comparison.results.sweep, scenarios)
        return np.array([prediction.time_ms(self.metric.quantity.name) for prediction in predictions])


def with_model_curves(chart: Chart, comparison: Comparison) -> Chart:
    """Returns a chart with a curve for each of its series that the model covers."""
    if (x := chart.numeric_x) is None or chart.figure.pool:
        return chart
    panels = {panel.name for panel in chart.panels}
    names_by_series: dict[tuple[str, tuple[tuple[Cell, ...], Metric]], list[str]] = {}
    for (panel, name), points in chart.points_by_panel_and_series.items():
        if panel in panels and name in chart.series:
            key = tuple(point.cell for point in points), replace(points[0].metric, percentile=None)
            names_by_series.setdefault((panel, key), []).append(name)
    curves: list[ModelCurve] = []
    for (panel, (cells, metric)), names in names_by_series.items():
        segments = max(_COST[c[axes.TRANSPORT]] * (c[axes.PAYLOAD] / c[axes.MTU] + 1) for c in cells)
        count = min(_CURVE_POINTS, int(_MAX_SIMULATED_SEGMENTS / len(names_by_series) / segments))
        if count < _MIN_CURVE_POINTS or not (series := _modelled_series(comparison, x, cells, metric)):
            continue
        xs = _dense_x_values(x, cells, count)
        cliffs = series.cliffs(xs) if x.axis in _FLIGHT_BY_CHAIN_AXIS else []
        xs = sorted({*xs, *cliffs, *(cliff - 1 for cliff in cliffs)})
        values = series.values_at(xs)
        marks = [cliff / x.unit_size for cliff in cliffs]
        curves.append(
            ModelCurve(panel, None if names[1:] else names[0], np.array(xs) / x.unit_size, values, marks)
        )
    return replace(chart, curves=curves)


def _modelled_series(
    comparison: Comparison, x: NumericX, cells: Sequence[Cell], metric: Metric
) -> _ModelledSeries | None:
    """Returns the model of a series, or None if the model cannot stand for it."""
    axis, is_chain = x.axis, x.axis in _FLIGHT_BY_CHAIN_AXIS
    baselines = [comparison.baselines[cell] for cell in cells] if metric.increase else []

    def differ_only_along_x(group: Sequence[Cell]) -> bool:
        return len({(cell.profile, cell.with_value(axis, None).values) for cell in group}) <= 1

    is_fixed = len(set(baselines)) == 1 and (is_chain or len(cells) > 1)
    is_moving = not is_fixed and all(
        old[axis] == new[axis] for old, new in zip(baselines, cells, strict=False)
    )
    # A resumed handshake sends no chain, and a compressed chain has no one size on the wire.
    has_no_chain_curve = is_chain and (
        cells[0][axes.HANDSHAKE] in RESUMED_HANDSHAKES or cells[0][axes.CERTIFICATE_COMPRESSION]
    )
    has_increases = not baselines or all(comparison.summaries[cell].cell_and_baseline for cell in cells)
    if not (metric.is_time and (is_chain or len(cells) > 1) and has_increases and (is_fixed or is_moving)):
        return None
    if has_no_chain_curve or not (differ_only_along_x(cells) and differ_only_along_x(baselines)):
        return None
    series = _ModelledSeries(comparison, axis, metric, max(cells, key=x.by_cell.__getitem__), is_moving)
    return series if series.agrees_with([*cells, *baselines]) else None


def _dense_x_values(x: NumericX, cells: Sequence[Cell], count: int) -> list[int]:
    """Returns evenly spread values of x, in the sweep axis's own unit, and those that were measured."""
    measured = [round(x.by_cell[cell] * x.unit_size) for cell in cells]
    low, high = min(measured), max(measured)
    if x.axis in _FLIGHT_BY_CHAIN_AXIS:
        window = axes.INITCWND if x.axis is axes.CHAIN else axes.CLIENT_INITCWND
        sizes = [value * x.unit_size for value in x.by_cell.values()]
        reach = (1 + _CHAIN_MARGIN) * max(*sizes, *(cell[window] * cell[axes.MTU] for cell in cells))
        low, high = min(sizes), min(MAX_CHAIN_BYTES, x.limits[1] * x.unit_size if x.limits[1] else reach)
    # A payload of 0 has no request, so the curve jumps between it and one byte.
    low = max(low, 1) if x.axis is axes.PAYLOAD else low
    if x.scale == "linear":
        spread = np.linspace(low, high, count)
    else:
        knee = min(value for value in measured if value)
        knee = knee if low <= 1 else low
        spread = np.r_[np.linspace(low, knee, count // 8), np.geomspace(knee, high, count)]
    return sorted({*map(round, spread.tolist()), *(value for value in measured if value >= low or not value)})
