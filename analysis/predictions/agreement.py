"""This module compares the model's times with the measured medians, for the report.

The model shares no code with the testbed, so their agreement is an independent check on the measurement.
"""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ...experiments.values.axes import PAYLOAD
from ..figures.styles import GREY
from ..figures.text_metrics import wrap_text
from ..figures.ticks import set_scale
from ..simulation.prediction import agrees_with_median, predict_times
from ..simulation.scenario import scenario_for
from ..summaries.cell_names import cell_name, varying_axes
from ..summaries.comparison import Comparison

_STAGE_TITLES = {"handshake": "Handshake", "ttlb": "TTLB"}
_AGREEING_AND_DISAGREEING_STYLES = (
    ("o", "#0072B2", "A cell that agrees"),
    ("X", "#D55E00", "A cell that differs"),
)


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
    rows = [(c.cell_name, c.stage, c.predicted_ms, *c.measured, c.disagrees) for c in checks]
    headings = ["cell", "time", "predicted_ms", "measured_ms", "95% low", "95% high", "parts"]
    return pd.DataFrame(rows, columns=headings).round(6)


def draw_agreement_figure(checks: Sequence[PredictedVsMeasured], warning: str) -> Figure:
    """Draws measured against predicted times on logarithmic axes, so that agreement is the diagonal."""
    has_payload = any(check.cell[PAYLOAD] for check in checks)
    titles = _STAGE_TITLES if has_payload else {"handshake": _STAGE_TITLES["handshake"]}
    width_inches = 7 if has_payload else 3.3
    figure = Figure(figsize=(width_inches, 3.1), layout="constrained")
    covered = f"Cells that the model covers: {len({check.cell for check in checks}):,}."
    figure.suptitle(wrap_text(f"{covered} {warning}".strip(), width_inches - 0.15))
    legend: dict[str, Line2D] = {}
    for index, (stage, title) in enumerate(titles.items()):
        axes, of_stage = (
            figure.add_subplot(1, len(titles), index + 1),
            [c for c in checks if c.stage == stage],
        )
        values = [value for check in of_stage for value in (check.predicted_ms, check.measured.value)]
        limits = min(values, default=1) / 1.3, max(values, default=1) * 1.3
        (legend["Equal times"],) = axes.plot(limits, limits, color=GREY, linewidth=0.6)
        for disagrees, (marker, color, label) in enumerate(_AGREEING_AND_DISAGREEING_STYLES):
            if points := [check for check in of_stage if check.disagrees == disagrees]:
                x, y = [point.predicted_ms for point in points], [point.measured.value for point in points]
                axes.vlines(x, [p.measured.lo for p in points], [p.measured.hi for p in points], color=color)
                (legend[label],) = axes.plot(x, y, marker, color=color)
        set_scale(axes, "x", "log", np.array(limits), 6, width_inches=2.7)
        set_scale(axes, "y", "log", np.array(limits), 6)
        axes.set(title=title, xlim=limits, ylim=limits, xlabel="Predicted (ms)", ylabel="Measured p50 (ms)")
    figure.legend(legend.values(), legend, ncols=1 + len(titles), loc="outside lower center")
    return figure
