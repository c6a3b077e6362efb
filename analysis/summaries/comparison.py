"""The chosen cells beside their baselines: all that summaries, tables and figures are made from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np
import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import select
from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.stage_times import StageTimes
from ...experiments.storage.caveats import DISTORTED, Caveat, caveats_of, distorted_percentiles
from ...experiments.storage.cell_samples import CellSamples, samples_by_cell
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, describe_cell
from ...experiments.storage.hosts import describe_hosts
from ...experiments.storage.results import Results
from ...experiments.values.axes import CLIENT_SIGNATURE, PAYLOAD
from ...experiments.values.metrics import MEDIANS, MEDIANS_WITH_INTERVALS, PERCENTILES, STAGES, TIME_SUFFIXES
from ..simulation.window_limits import window_limits
from .baseline import find_baselines

UNTIMED_CLIENT_CHAIN = Caveat(
    "no time includes the client's chain",
    "with no payload the clock stops before the client's chain has left, so no time includes that and no "
    "increase is given: use a payload of 1B",
)


def has_untimed_client_chain(cell: Cell) -> bool:
    return bool(cell[CLIENT_SIGNATURE]) and not cell[PAYLOAD]


@dataclass(frozen=True)
class CellSummary:
    """One cell's samples, with what a reader must know of them and what they are compared with."""

    samples: CellSamples
    caveats: list[Caveat]
    beside_baseline: tuple[Mapping[str, StageTimes], Mapping[str, StageTimes]] | None
    """The cell's times and its baseline's, from the batches that they share. None if it has no increase."""

    @property
    def n(self) -> int:
        return len(self.samples)

    @property
    def failures(self) -> int:
        return int((~self.samples.reached("ttlb")).sum())

    @property
    def times(self) -> Mapping[str, StageTimes]:
        return self.samples.times

    @property
    def cipher_suites(self) -> list[str]:
        return sorted(filter(None, set(self.samples["cipher_suite"])))

    def median(self, name: str) -> Estimate:
        """Of the samples that have the number, and that reached the stage that it is about."""
        values = self.samples[name][self.samples.reached("handshake" if "handshake" in name else "ttlb")]
        return estimates.percentile(np.sort(values[~np.isnan(values)]), 50)


@dataclass(frozen=True)
class Comparison:
    results: Results
    cells: list[Cell]
    baselines: Mapping[Cell, Cell]
    summaries: Mapping[Cell, CellSummary]

    def time_ms(self, cell: Cell, metric: str, percent: int) -> Estimate:
        return estimates.time_percentile(self.summaries[cell].times[metric], percent)

    def increases(self, cell: Cell, metric: str, percent: int) -> tuple[Estimate, Estimate]:
        """In milliseconds, and in percent."""
        if (pair := self.summaries[cell].beside_baseline) is None:
            return UNKNOWN, UNKNOWN
        new, old = (estimates.time_percentile(times[metric], percent) for times in pair)
        if self.baselines[cell] == cell and not isnan(new.value):
            return Estimate(0.0, 0.0, 0.0), Estimate(0.0, 0.0, 0.0)
        return estimates.increase(new, old), estimates.increase_percent(new, old)

    def warning_labels(self, cells: Iterable[Cell]) -> list[str]:
        """For a figure of these cells. Distortion is left out, since it may spare all that is shown."""
        labels = (caveat.label for cell in cells for caveat in self.summaries[cell].caveats)
        return [label for label in dict.fromkeys(labels) if label != DISTORTED]

    def why_unknown(self, cell: Cell, metric: str, percent: int) -> str:
        """The reason for a time or an increase that is null."""
        both = [self.summaries[one] for one in (cell, self.baselines.get(cell, cell))]
        if any(summary.times[metric].is_distorted(percent) for summary in both):
            return "the testbed's own lateness is over a tenth of it"
        if not any(isnan(self.time_ms(summary.samples.cell, metric, percent).value) for summary in both):
            return "the clock stops before the client's chain has left"
        if any(summary.samples.owed for summary in both):
            return "the run is unfinished"
        return "it falls among failures"

    @cached_property
    def frame(self) -> pd.DataFrame:
        counts = {**OPTIONAL_CELL_COUNTS, "instrument_version": "Int64"}
        return pd.DataFrame([self._row(cell) for cell in self.cells]).astype(counts)

    def _row(self, cell: Cell) -> dict[str, object]:
        summary = self.summaries[cell]
        samples, versions = summary.samples, {host.instrument_version for host in summary.samples.hosts}
        row = describe_cell(cell, self.results.chain_info[cell]) | {
            "n": summary.n,
            "failures": summary.failures,
            "missing": samples.owed,
            "warnings": "; ".join(caveat.text for caveat in summary.caveats),
            "distorted": " ".join(distorted_percentiles(samples)),
            "measured_on": describe_hosts(samples.hosts, self.results.sweep.placement),
            "instrument_version": versions.pop() if len(versions) == 1 else None,
            "cipher_suite": " or ".join(summary.cipher_suites) or None,
        }
        row |= {name: round(summary.median(name).value, 6) for name in MEDIANS}
        for name in MEDIANS_WITH_INTERVALS:
            row |= with_interval(name, summary.median(name))
        for metric in STAGES:
            for percent in PERCENTILES:
                estimates = (self.time_ms(cell, metric, percent), *self.increases(cell, metric, percent))
                for suffix, estimate in zip(TIME_SUFFIXES, estimates, strict=True):
                    row |= with_interval(f"{metric}_p{percent}_{suffix}", estimate)
        return row


def with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    """To the clock's nanosecond: more digits would be the arithmetic's."""
    ends = {name: estimate.value, f"{name}_lo": estimate.lo, f"{name}_hi": estimate.hi}
    return {column: round(value, 6) for column, value in ends.items()}


def compare(results: Results, where: Mapping[str, object], baseline: Mapping[str, object]) -> Comparison:
    """A baseline serves whether `where` picks it or not."""
    return compare_cells(results, select(results.chain_info, where), baseline, "--baseline")


def compare_cells(
    results: Results, cells: list[Cell], baseline: Mapping[str, object], flag: str
) -> Comparison:
    baselines = find_baselines(results, cells, baseline, flag)
    wanted = {*cells, *baselines.values()}
    samples = samples_by_cell(results, (cell for cell in results.sweep.cells if cell in wanted))
    limits = window_limits({cell: results.chain_info[cell] for cell in samples})

    def summarise(cell: Cell) -> CellSummary:
        ours, theirs = samples[cell], samples[baselines[cell]] if cell in baselines else None
        caveats = caveats_of(results.sweep, ours, theirs) + limits.get(cell, [])
        if has_untimed_client_chain(cell) or has_untimed_client_chain(baselines.get(cell, cell)):
            return CellSummary(ours, [*caveats, UNTIMED_CLIENT_CHAIN], None)
        return CellSummary(ours, caveats, None if theirs is None else _side_by_side(ours, theirs))

    return Comparison(results, cells, baselines, {cell: summarise(cell) for cell in samples})


def _side_by_side(
    ours: CellSamples, theirs: CellSamples
) -> tuple[Mapping[str, StageTimes], Mapping[str, StageTimes]]:
    """With no batch in common, all samples serve, and the cell has a warning."""
    if ours.batches == theirs.batches or not (shared := ours.batches & theirs.batches):
        return ours.times, theirs.times
    return ours.in_batches(shared).times, theirs.in_batches(shared).times
