"""This module pairs the selected cells of a run with their baselines, and computes times and increases.

Every table, figure, finding and verdict is made from the `Comparison` that `read_comparison` returns.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np
import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import select_cells
from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.stage_times import StageTimes
from ...experiments.storage.caveats import DISTORTED, Caveat, caveats_of, distorted_percentiles
from ...experiments.storage.cell_samples import CellSamples, samples_by_cell
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.storage.hosts import describe_hosts
from ...experiments.storage.results import Results, read_results
from ...experiments.values.axes import AXES, CLIENT_SIGNATURE, PAYLOAD
from ...experiments.values.metrics import MEDIANS, MEDIANS_WITH_INTERVALS, PERCENTILES, STAGES, TIME_SUFFIXES
from ..simulation.window_limits import receive_window_caveats
from .baseline import find_baselines
from .cell_names import warnings_with_cell_names
from .summary_row import SummaryRow, exact_estimate, round_estimate

# A cell filter is the value of `--where` or `--baseline`: sweep keys, each with the values that it may have.
CellFilter = Mapping[str, object]
_TimesByStage = Mapping[str, StageTimes]

UNTIMED_CLIENT_CHAIN = Caveat(
    "no time includes the client's chain",
    "with no payload the clock stops before the client's chain has left, so no time includes that and no "
    "increase is given: use a payload of 1B",
)


def has_untimed_client_chain(cell: Cell) -> bool:
    """Returns whether the cell uses mutual TLS with no payload.

    The clock then stops as soon as the client may send, before its certificate chain has crossed the link.
    """
    return bool(cell[CLIENT_SIGNATURE]) and not cell[PAYLOAD]


@dataclass(frozen=True)
class CellSummary:
    """A `CellSummary` holds one cell's samples, the warnings about them, and its baseline's times."""

    samples: CellSamples
    caveats: list[Caveat]
    cell_and_baseline_times: tuple[_TimesByStage, _TimesByStage] | None
    """An increase is computed from these two sets of times. The pair is None if the cell has no increase."""

    @property
    def n(self) -> int:
        """Returns the number of samples in the cell, including the failed ones."""
        return len(self.samples)

    @property
    def failures(self) -> int:
        return int((~self.samples.reached_stage_mask("ttlb")).sum())

    @property
    def cipher_suites(self) -> list[str]:
        return sorted(filter(None, set(self.samples["cipher_suite"])))

    def median(self, column: str) -> Estimate:
        """Returns the median of a per-sample column, such as a byte count or a CPU time.

        A sample counts only if it has a value there, and finished the stage that the column is about.
        """
        values = self.samples[column][
            self.samples.reached_stage_mask("handshake" if "handshake" in column else "ttlb")
        ]
        return estimates.percentile(np.sort(values[~np.isnan(values)]), 50)


@dataclass(frozen=True)
class Comparison:
    """A `Comparison` holds the selected cells of one run, each with the baseline that it is compared with.

    The `stage` that the methods take is `handshake`, `ttfb` or `ttlb`.
    """

    results: Results
    cells: list[Cell]
    baselines: Mapping[Cell, Cell]
    """A baseline cell maps to itself, and a cell that has no baseline is absent from this mapping."""
    summaries: Mapping[Cell, CellSummary]
    """Every selected cell has a summary, and so does its baseline, even if `--where` did not select that."""

    def baseline_or_self(self, cell: Cell) -> Cell:
        return self.baselines.get(cell, cell)

    @property
    def compared_cells(self) -> list[Cell]:
        """Returns the selected cells that have a baseline other than themselves."""
        return [cell for cell in self.cells if self.baseline_or_self(cell) != cell]

    def time_ms(self, cell: Cell, stage: str, percentile: int = 50) -> Estimate:
        return estimates.percentile_allowing_for_distortion(
            self.summaries[cell].samples.times[stage], percentile
        )

    def increases(self, cell: Cell, stage: str, percentile: int = 50) -> tuple[Estimate, Estimate]:
        """Returns a percentile's increase over the cell's baseline, in milliseconds and in percent."""
        if (pair := self.summaries[cell].cell_and_baseline_times) is None:
            return UNKNOWN, UNKNOWN
        new, old = (estimates.percentile_allowing_for_distortion(times[stage], percentile) for times in pair)
        if self.baselines[cell] == cell and not isnan(new.value):
            return exact_estimate(0.0), exact_estimate(0.0)
        return estimates.increase(new, old), estimates.increase_percent(new, old)

    def median_increase_pct(self, cell: Cell, stage: str = "ttlb") -> Estimate:
        return self.increases(cell, stage)[1]

    def why_median_is_unknown(self, cell: Cell, stage: str) -> str:
        """Returns the reason why a median time, or its increase over the baseline, is null."""
        both = [self.summaries[side].samples for side in (cell, self.baseline_or_self(cell))]
        if any(samples.times[stage].is_distorted(50) for samples in both):
            return "the testbed's own lateness is over a tenth of it"
        if not any(isnan(self.time_ms(samples.cell, stage).value) for samples in both):
            return "the clock stops before the client's chain has left"
        return "the run is unfinished" if any(samples.owed for samples in both) else "it falls among failures"

    @property
    def warnings(self) -> list[str]:
        """Returns the warnings about the selected cells, and about their baselines too."""
        return self.warnings_about([*self.cells, *self.baselines.values()])

    def warnings_about(self, cells: Iterable[Cell]) -> list[str]:
        return warnings_with_cell_names(self.results.sweep, {c: self.summaries[c].caveats for c in cells})

    def figure_warning(self, cells: Iterable[Cell], extra_labels: Iterable[str] = ()) -> str:
        """Returns the line of warnings to print in a figure of the given cells, or "" if they have none.

        The warning about distortion is left out, because it may concern only percentiles that are not drawn.
        """
        labels = dict.fromkeys(caveat.label for cell in cells for caveat in self.summaries[cell].caveats)
        text = "; ".join(label for label in (*labels, *extra_labels) if label != DISTORTED)
        return text and f"Warning: {text}."

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Returns the summary as a data frame, with one row for each selected cell."""
        chain_info = self.results.chain_info
        rows = [cell_columns(c, chain_info[c]) | self.summary_row(c).measured_columns for c in self.cells]
        return pd.DataFrame(rows).astype({**OPTIONAL_CELL_COUNTS, "instrument_version": "Int64"})

    def summary_row(self, cell: Cell) -> SummaryRow:
        """Returns a cell's statistics, rounded as in the JSON output, so that both give the same verdicts."""
        summary, chain_info = self.summaries[cell], self.results.chain_info[cell]
        versions = {host.instrument_version for host in summary.samples.hosts}
        metrics = {name: exact_estimate(summary.median(name).value) for name in MEDIANS}
        metrics |= {name: summary.median(name) for name in MEDIANS_WITH_INTERVALS}
        for stage in STAGES:
            for percentile in PERCENTILES:
                names = (f"{stage}_p{percentile}_{suffix}" for suffix in TIME_SUFFIXES)
                values = self.time_ms(cell, stage, percentile), *self.increases(cell, stage, percentile)
                metrics |= zip(names, values, strict=True)
        return SummaryRow(
            *(cell.id, cell.profile, cell.variant, cell.link),
            axis_values={axis: axis.to_column(chain_info.resolved_axis_value(cell, axis)) for axis in AXES},
            n=summary.n,
            failures=summary.failures,
            missing=summary.samples.owed,
            warnings="; ".join(caveat.text for caveat in summary.caveats),
            distorted=distorted_percentiles(summary.samples),
            measured_on=describe_hosts(summary.samples.hosts, self.results.sweep.placement),
            instrument_version=versions.pop() if len(versions) == 1 else None,
            cipher_suite=" or ".join(summary.cipher_suites) or None,
            metrics={name: round_estimate(estimate) for name, estimate in metrics.items()},
        )


def read_comparison(
    folder: str | os.PathLike[str], where: CellFilter | None = None, baseline: CellFilter | None = None
) -> Comparison:
    """Reads a results folder, and compares the cells that `where` selects with their baselines."""
    results = read_results(folder)
    return compare_cells(results, select_cells(results.chain_info, where or {}), baseline or {}, "--baseline")


def compare_cells(results: Results, cells: list[Cell], baseline: CellFilter, flag: str) -> Comparison:
    """Compares the given cells with their baselines. Error messages call the `baseline` argument `flag`."""
    baselines = find_baselines(results, cells, baseline, flag)
    wanted = {*cells, *baselines.values()}
    samples = samples_by_cell(results, (cell for cell in results.sweep.cells if cell in wanted))
    window_caveats = receive_window_caveats({cell: results.chain_info[cell] for cell in samples})

    def summarise(cell: Cell) -> CellSummary:
        new, old = samples[cell], samples[baselines[cell]] if cell in baselines else None
        caveats = caveats_of(results.sweep, new, old) + window_caveats[cell]
        if has_untimed_client_chain(cell) or has_untimed_client_chain(baselines.get(cell, cell)):
            return CellSummary(new, [*caveats, UNTIMED_CLIENT_CHAIN], None)
        return CellSummary(new, caveats, None if old is None else _times_in_shared_batches(new, old))

    return Comparison(results, cells, baselines, {cell: summarise(cell) for cell in samples})


def _times_in_shared_batches(new: CellSamples, old: CellSamples) -> tuple[_TimesByStage, _TimesByStage]:
    """Returns the times of a cell and its baseline from the batches of the run that measured both.

    A host drifts between batches, so only shared batches compare fairly. If the two cells share no batch,
    all their samples are used, and `caveats_of` gives the cell a warning.
    """
    if new.batches == old.batches or not (shared := new.batches & old.batches):
        return new.times, old.times
    return new.in_batches(shared).times, old.in_batches(shared).times
