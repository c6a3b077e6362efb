"""This module compares the model's times with the measured medians, for the report.

The model shares no code with the testbed, so their agreement is an independent check on the measurement.
"""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ..figures.text_metrics import wrap_text
from ..figures.ticks import format_tick
from ..simulation.prediction import agrees_with_median, predict_times, scenario_for
from ..summaries.cell_names import cell_name, varying_axes
from ..summaries.comparison import Comparison

_STAGE_TITLES = {"handshake": "Handshake", "ttlb": "TTLB"}
_AGREEING_AND_DISAGREEING_STYLES = ("o", "#0072B2", "a cell"), ("X", "#D55E00", "parts from it")


@dataclass(frozen=True)
class PredictedVsMeasured:
    """A `PredictedVsMeasured` puts a cell's measured median handshake or TTLB beside the model's."""

    cell: Cell
    cell_name: str
    stage: str
    measured: Estimate
    predicted_ms: float

    @property
    def disagrees(self) -> bool:
        return not agrees_with_median(self.predicted_ms, self.measured)

    def __str__(self) -> str:
        return (
            f"{self.cell_name}: {_STAGE_TITLES[self.stage]} p50 is {self.measured.value:,.1f} ms, "
            f"and the model gives {self.predicted_ms:,.1f} ms"
        )


def compare_with_model(comparison: Comparison) -> list[PredictedVsMeasured]:
    """Checks the handshake time and the TTLB of each cell that the model covers and that has a median."""
    results, cells, axes = comparison.results, comparison.cells, varying_axes(comparison.results.sweep.cells)
    scenarios = (scenario_for(cell, results.chain_info[cell].flights) for cell in cells)
    checks = (
        PredictedVsMeasured(cell, cell_name(cell, axes), stage, comparison.time_ms(cell, stage), predicted_ms)
        for cell, prediction in zip(cells, predict_times(results.sweep, scenarios), strict=True)
        for stage, predicted_ms in (("handshake", prediction.handshake_ms), ("ttlb", prediction.ttlb_ms))
    )
    return [check for check in checks if not isnan(check.measured.value + check.predicted_ms)]


def agreement_frame(checks: Sequence[PredictedVsMeasured]) -> pd.DataFrame:
    """Returns the numbers behind the figure of predicted against measured times, for `figures/model.csv`."""
    rows = [(c.cell_name, c.stage, c.predicted_ms, *vars(c.measured).values(), c.disagrees) for c in checks]
    headings = ["cell", "time", "predicted_ms", "measured_ms", "95% low", "95% high", "parts"]
    return pd.DataFrame(rows, columns=headings).round(6)


def draw_agreement_figure(checks: Sequence[PredictedVsMeasured], warning: str) -> Figure:
    """Draws measured against predicted times on logarithmic axes, so that agreement is the diagonal."""
    figure = Figure(figsize=(7, 2.9), layout="constrained")
    if warning:
        figure.suptitle(wrap_text(warning, 6.85))
    for index, (stage, title) in enumerate(_STAGE_TITLES.items()):
        axes, of_stage = figure.add_subplot(1, 2, index + 1), [c for c in checks if c.stage == stage]
        values = [value for check in of_stage for value in (check.predicted_ms, check.measured.value)]
        limits = min(values, default=1) / 1.3, max(values, default=1) * 1.3
        axes.plot(limits, limits, color="#666666", linewidth=0.6, label="the prediction")
        for disagrees, (marker, color, label) in enumerate(_AGREEING_AND_DISAGREEING_STYLES):
            points = [check for check in of_stage if check.disagrees == disagrees]
            x, y = [point.predicted_ms for point in points], [point.measured.value for point in points]
            axes.vlines(x, [p.measured.lo for p in points], [p.measured.hi for p in points], color=color)
            axes.plot(x, y, marker, color=color, label=label)
        axes.set(title=title, xscale="log", yscale="log", xlim=limits, ylim=limits)
        axes.set(xlabel="Predicted (ms)", ylabel="Measured p50 (ms)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] < 300 * limits[0] else (1,)))
            axis.set_major_formatter(format_tick)
            axis.set_minor_formatter(NullFormatter())
    figure.legend(*figure.axes[0].get_legend_handles_labels(), ncols=3, loc="outside lower center")
    return figure
