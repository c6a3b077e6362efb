"""The model's times beside the measured medians: a check on the instrument that shares no code with it."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ..figures.lettering import wrapped
from ..figures.marks import plain
from ..simulation.prediction import case_of, predictions
from ..summaries.comparison import Comparison
from ..summaries.labels import warning_line
from ..summaries.naming import cell_text, varying_axes

_SHARE, _LEAST_MS = 0.02, 2.0
_TIMES = {"handshake": "Handshake", "ttlb": "TTLB"}


def tolerance_ms(measured_ms: float) -> float:
    return max(_LEAST_MS, _SHARE * measured_ms)


@dataclass(frozen=True)
class Pairing:
    cell: Cell
    name: str
    time: str
    measured: Estimate
    predicted_ms: float

    @property
    def parts(self) -> bool:
        """Whether the prediction is beyond the tolerance from all of the median's interval."""
        median, allowed_ms = self.measured, tolerance_ms(self.measured.value)
        low, high = (median.value if isnan(end) else end for end in (median.lo, median.hi))
        return not low - allowed_ms <= self.predicted_ms <= high + allowed_ms

    def __str__(self) -> str:
        return (
            f"{self.name}: {_TIMES[self.time]} p50 is {self.measured.value:,.1f} ms, "
            f"and the model gives {self.predicted_ms:,.1f} ms"
        )


def pairings(comparison: Comparison) -> list[Pairing]:
    """For each cell that the model covers and that has a median."""
    results, axes = comparison.results, varying_axes(comparison.results.sweep.cells)
    predicted = predictions(
        results.sweep, (case_of(c, results.chain_info[c].flights) for c in comparison.cells)
    )
    found = (
        Pairing(
            cell, cell_text(cell, axes), time, comparison.time_ms(cell, time, 50), getattr(own, f"{time}_ms")
        )
        for cell, own in zip(comparison.cells, predicted, strict=True)
        for time in _TIMES
    )
    return [pair for pair in found if not isnan(pair.measured.value + pair.predicted_ms)]


def agreement_table(pairs: Sequence[Pairing]) -> pd.DataFrame:
    rows = [
        (p.name, p.time, p.predicted_ms, p.measured.value, p.measured.lo, p.measured.hi, p.parts)
        for p in pairs
    ]
    headings = ["cell", "time", "predicted_ms", "measured_ms", "95% low", "95% high", "parts"]
    return pd.DataFrame(rows, columns=headings).round(6)


def agreement_figure(pairs: Sequence[Pairing], warning_labels: Sequence[str]) -> Figure:
    figure = Figure(figsize=(7, 2.9), layout="constrained")
    if warning_labels:
        figure.suptitle(wrapped(warning_line(warning_labels), 6.85))
    for index, (time, title) in enumerate(_TIMES.items()):
        axes, own = figure.add_subplot(1, 2, index + 1), [pair for pair in pairs if pair.time == time]
        values = [value for pair in own for value in (pair.predicted_ms, pair.measured.value)]
        ends = min(values, default=1) / 1.3, max(values, default=1) * 1.3
        axes.plot(ends, ends, color="#666666", linewidth=0.6, label="the prediction")
        for parts, marker, color, label in (
            (False, "o", "#0072B2", "a cell"),
            (True, "X", "#D55E00", "parts from it"),
        ):
            points = [pair for pair in own if pair.parts == parts]
            x, y = [pair.predicted_ms for pair in points], [pair.measured.value for pair in points]
            axes.vlines(x, [p.measured.lo for p in points], [p.measured.hi for p in points], color=color)
            axes.plot(x, y, marker, color=color, label=label)
        axes.set(title=title, xscale="log", yscale="log", xlim=ends, ylim=ends)
        axes.set(xlabel="Predicted (ms)", ylabel="Measured p50 (ms)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ends[1] < 300 * ends[0] else (1,)))
            axis.set_major_formatter(FuncFormatter(plain))
            axis.set_minor_formatter(NullFormatter())
    figure.legend(*figure.axes[0].get_legend_handles_labels(), ncols=3, loc="outside lower center")
    return figure
