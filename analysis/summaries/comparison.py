"""This module pairs the selected cells of a run with their baselines, and computes times and increases.

Every table, figure, finding and verdict is made from the `Comparison` that `read_comparison` returns.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import inf, isnan, nan
from typing import NamedTuple

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import emulation_notes
from ...experiments.cells.selection import select_cells
from ...experiments.statistics import estimates
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.order_statistics import TAIL
from ...experiments.statistics.pairing import PairedTimes
from ...experiments.storage.caveats import DISTORTED, Caveat, caveats_of, distorted_percentiles
from ...experiments.storage.cell_samples import CellSamples, samples_by_cell
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.storage.hosts import describe_hosts
from ...experiments.storage.results import Results, read_results
from ...experiments.sweep_loader import load_weights
from ...experiments.values.axes import (
    AXES,
    AXIS_BY_KEY,
    CLIENT_COMMAND,
    CLIENT_SIGNATURE,
    PAYLOAD,
    SERVER_COMMAND,
    SORT,
)
from ...experiments.values.metrics import (
    CHOICES,
    MEDIANS,
    MEDIANS_WITH_INTERVALS,
    QUANTITIES,
    STAGE_BY_TIME,
    TIME_SUFFIXES,
    Metric,
    QuantityKind,
    parse_metric,
    summary_percentiles,
)
from ...experiments.values.table import UnparsedValue
from ..simulation.window_limits import receive_window_caveats
from .baseline import AmbiguousBaselineError, find_baselines
from .cell_names import warnings_with_cell_names
from .overall import OverallResults, overall_results
from .summary_row import SummaryRow, exact_estimate, round_estimate

# A cell filter is the value of `--where` or `--baseline`: sweep keys, each with the values that it may have.
CellFilter = Mapping[str, object]
_MEDIAN_METRICS = {name: parse_metric(name) for name in (*MEDIANS, *MEDIANS_WITH_INTERVALS)}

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


def lacks_ttfb(cell: Cell) -> bool:
    """Returns whether the cell's client is timed from packets that do not show the first byte."""
    return bool(cell[CLIENT_COMMAND] and cell[SERVER_COMMAND] and cell[PAYLOAD])


@dataclass(frozen=True)
class CellSummary:
    """A `CellSummary` holds one cell's samples, the warnings about them, and its baseline's samples."""

    samples: CellSamples
    caveats: list[Caveat]
    cell_and_baseline: tuple[CellSamples, CellSamples] | None
    """An increase is computed from these two sets of samples. The pair is None if the cell has none."""
    _paired: dict[str, PairedTimes | None] = field(default_factory=dict[str, PairedTimes | None])

    def paired_times(self, time: str) -> PairedTimes | None:
        """Returns the times of the cell and its baseline, if both have met the same clients."""
        if time not in self._paired:
            new, old = (
                (s.times_by_client(time) for s in self.cell_and_baseline)
                if self.cell_and_baseline
                else (None, None)
            )
            self._paired[time] = (
                PairedTimes(new[1], old[1]) if new and old and new[0] == old[0] != () else None
            )
        return self._paired[time]

    @property
    def n(self) -> int:
        """Returns the number of samples in the cell, including the failed ones."""
        return len(self.samples)

    @property
    def failures(self) -> int:
        return int((~self.samples.reached_stage_mask("ttlb")).sum())

    @property
    def caveats_besides_distortion(self) -> list[Caveat]:
        """Leaves out the warning about distortion, which may concern only percentiles that are not shown."""
        return [caveat for caveat in self.caveats if caveat.label != DISTORTED]

    def chosen(self, column: str) -> list[str]:
        """Returns the values that the samples have in one of the columns `CHOICES`."""
        return sorted(filter(None, set(self.samples[column])))


@dataclass(frozen=True)
class Comparison:
    """A `Comparison` holds the selected cells of one run, each with the baseline that it is compared with.

    The `stage` that some methods take is the name of a time, such as `handshake` or `ttlb`.
    """

    results: Results
    cells: list[Cell]
    baselines: Mapping[Cell, Cell]
    """A baseline cell maps to itself, and a cell that has no baseline is absent from this mapping."""
    summaries: Mapping[Cell, CellSummary]
    """Every selected cell has a summary, and so does its baseline, even if `--where` did not select that."""
    baseline_filter: CellFilter
    _overall: dict[str | None, "Comparison"] = field(
        default_factory=dict[str | None, "Comparison"], init=False
    )

    def overall(self, by: str | None = None) -> "Comparison":
        """Returns the comparison of the selected cells' overall numbers, which `--by` may split."""
        if by not in self._overall:
            mixed = overall_results(self.results, self.cells, by)
            self._overall[by] = compare_cells(mixed, mixed.shown, self.baseline_filter, "--baseline")
        return self._overall[by]

    def baseline_or_self(self, cell: Cell) -> Cell:
        return self.baselines.get(cell, cell)

    @property
    def compared_cells(self) -> list[Cell]:
        """Returns the selected cells that have a baseline other than themselves."""
        return [cell for cell in self.cells if self.baseline_or_self(cell) != cell]

    def ranked(self, metric: Metric | None = None) -> "Comparison":
        """Orders the cells that differ only in their profile by a metric, which is the sweep's `sort` by
        default. A cell whose value is not known comes last.
        """
        if (metric := metric or self.results.sweep.sort) is None:
            return self
        groups = {cell.key_without_profile: place for place, cell in enumerate(self.cells)}
        values = {cell: self.estimate(cell, metric).value for cell in self.cells}
        keys = {
            cell: (groups[cell.key_without_profile], inf if isnan(v) else v) for cell, v in values.items()
        }
        return replace(self, cells=sorted(self.cells, key=keys.__getitem__))

    def time_ms(self, cell: Cell, stage: str) -> Estimate:
        """Returns the median of a time."""
        return self.estimate(cell, Metric(QUANTITIES[stage], 50))

    def estimate(self, cell: Cell, metric: Metric, tail: float = TAIL) -> Estimate:
        """Returns any metric of a cell. Each end of its interval is wrong with a probability of `tail`."""
        summary, name = self.summaries[cell], metric.quantity.name
        if metric.increase:
            return self.increases_in(cell, metric, tail)[metric.increase == "pct"]
        if metric.quantity.kind is not QuantityKind.PER_CELL:
            return _percentile_of(summary.samples, metric, tail)
        if name == "failures_pct":
            return summary.samples.failure_percent(tail)
        counts = {"n": summary.n, "failures": summary.failures, "missing": summary.samples.owed}
        if AXIS_BY_KEY.get(name.removesuffix("_bytes")) in cell.mixed:
            return UNKNOWN
        return exact_estimate(
            counts[name] if name in counts else getattr(self.results.chain_info[cell], name) or nan
        )

    def increases_in(self, cell: Cell, metric: Metric, tail: float = TAIL) -> tuple[Estimate, Estimate]:
        """Returns a metric's increase over the cell's baseline, in the metric's unit and in percent."""
        if (pair := self.summaries[cell].cell_and_baseline) is None:
            return UNKNOWN, UNKNOWN
        new, old = _percentile_of(pair[0], metric, tail), _percentile_of(pair[1], metric, tail)
        if pair[0] is pair[1] and not isnan(new.value):
            return exact_estimate(0.0), exact_estimate(0.0)
        absolute, percent = estimates.increase(new, old), estimates.increase_percent(new, old)
        if metric.is_time and (paired := self.summaries[cell].paired_times(metric.quantity.name)):
            narrowed = partial(paired.narrowed, percent=metric.percentile or 50, tail=tail)
            return narrowed(absolute, in_percent=False), narrowed(percent, in_percent=True)
        return absolute, percent

    def is_distorted(self, cell: Cell, metric: Metric) -> bool:
        """Returns whether a metric is withheld because of distortion, in the cell or else in its baseline."""
        sides = (cell, self.baseline_or_self(cell)) if metric.increase else (cell,)
        samples = (self.summaries[side].samples for side in sides)
        return metric.is_time and any(
            s.is_distorted(metric.quantity.name, metric.percentile or 50) for s in samples
        )

    def median_increase_pct(self, cell: Cell, stage: str = "ttlb") -> Estimate:
        return self.increases_in(cell, Metric(QUANTITIES[stage], 50))[1]

    def why_unknown(self, cell: Cell, metric: Metric) -> str:
        """Returns the reason why a percentile of a time, or its increase over the baseline, is null."""
        both = [self.summaries[side].samples for side in (cell, self.baseline_or_self(cell))]
        if any(self.is_distorted(samples.cell, metric) for samples in both):
            return "the testbed's own lateness is over a tenth of it"
        if metric.quantity.name == "ttfb" and any(lacks_ttfb(samples.cell) for samples in both):
            return "the packets of a client_command do not show it"
        if not any(isnan(_percentile_of(samples, metric, TAIL).value) for samples in both):
            return "the clock stops before the client's chain has left"
        return "the run is unfinished" if any(samples.owed for samples in both) else "it falls among failures"

    @property
    def warnings(self) -> list[str]:
        """Returns the warnings about the selected cells, and about their baselines too."""
        return self.warnings_about([*self.cells, *self.baselines.values()])

    def warnings_about(self, cells: Iterable[Cell]) -> list[str]:
        return warnings_with_cell_names(self.results.sweep, {c: self.summaries[c].caveats for c in cells})

    def figure_warning(self, cells: Iterable[Cell], extra_labels: Iterable[str] = ()) -> str:
        """Returns the line that a figure of these cells must have, with its warnings and what is emulated."""
        cells = list(cells)
        caveats = (caveat for cell in cells for caveat in self.summaries[cell].caveats_besides_distortion)
        text = "; ".join([*dict.fromkeys(caveat.label for caveat in caveats), *extra_labels])
        return " ".join([*emulation_notes(cells), *[f"Warning: {text}."] * bool(text)])

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Returns the summary as a data frame, with one row for each selected cell."""
        chain_info = self.results.chain_info
        rows = [
            cell_columns(c, chain_info[c]) | self.group_columns(c) | self.summary_row(c).measured_columns
            for c in self.cells
        ]
        return pd.DataFrame(rows).astype({**OPTIONAL_CELL_COUNTS, "instrument_version": "Int64"})

    def group_columns(self, cell: Cell) -> dict[str, object]:
        """Returns the columns that `--by` adds: a row's value in the population's column, and its share."""
        return dict(self.results.group_columns[cell]) if isinstance(self.results, OverallResults) else {}

    @property
    def link_heading(self) -> str:
        """Returns the name of the column that `--by` has put in the place of the links, or else "link"."""
        return next((name for name in self.group_columns(self.cells[0]) if name != "share"), "link")

    @cached_property
    def _time_metrics(self) -> list[tuple[Metric, list[str]]]:
        """Returns each percentile of each time in the summary, with the names of its three columns."""
        return [
            (Metric(QUANTITIES[time], percentile), [f"{time}_p{percentile}_{end}" for end in TIME_SUFFIXES])
            for time in STAGE_BY_TIME
            for percentile in summary_percentiles(self.results.sweep.percentiles)
        ]

    def summary_row(self, cell: Cell) -> SummaryRow:
        """Returns a cell's statistics, rounded as in the JSON output, so that both give the same verdicts."""
        summary, chain_info = self.summaries[cell], self.results.chain_info[cell]
        versions = {host.instrument_version for host in summary.samples.hosts}
        metrics = {name: self.estimate(cell, metric) for name, metric in _MEDIAN_METRICS.items()}
        for metric, names in self._time_metrics:
            values = self.estimate(cell, metric), *self.increases_in(cell, metric)
            metrics.update(zip(names, values, strict=True))
        return SummaryRow(
            *(cell.id, cell.profile, cell.variant, cell.link),
            axis_values={
                axis: cell.to_column(axis, chain_info.resolved_axis_value(cell, axis)) for axis in AXES
            },
            n=summary.n,
            failures=summary.failures,
            missing=summary.samples.owed,
            warnings="; ".join(caveat.text for caveat in summary.caveats),
            distorted=distorted_percentiles(summary.samples, self.results.sweep),
            measured_on=describe_hosts(summary.samples.hosts, self.results.sweep.placement),
            instrument_version=versions.pop() if len(versions) == 1 else None,
            choices={name: " or ".join(summary.chosen(name)) or None for name in CHOICES},
            metrics={name: round_estimate(estimate) for name, estimate in metrics.items()},
        )


def _percentile_of(samples: CellSamples, metric: Metric, tail: float) -> Estimate:
    estimate = samples.percentile(metric.quantity, metric.percentile or 50, tail)
    return exact_estimate(estimate.value) if metric.is_exact else estimate


class Weighting(NamedTuple):
    """The flags `--overall`, `--weights` and `--by`. Each of the last two implies the first."""

    is_overall: bool = False
    weights_file: str | os.PathLike[str] | None = None
    by: str | None = None

    def apply(self, comparison: Comparison) -> Comparison:
        return comparison.overall(self.by) if self != NOT_OVERALL else comparison


NOT_OVERALL = Weighting()


def read_comparison(
    folder: str | os.PathLike[str],
    where: CellFilter | None = None,
    baseline: CellFilter | None = None,
    sort: str | None = None,
    weighting: Weighting = NOT_OVERALL,
) -> Comparison:
    """Reads a results folder, and compares the cells that `where` selects with their baselines."""
    metric = None if sort is None else UnparsedValue(sort, SORT.flag).parse_single_value(SORT.value_type)
    return weighting.apply(read_cells(folder, where, baseline, weighting)).ranked(metric)


def read_cells(
    folder: str | os.PathLike[str],
    where: CellFilter | None,
    baseline: CellFilter | None,
    weighting: Weighting,
) -> Comparison:
    """Compares the cells as they were measured, in results that have the weights of any `--weights`."""
    results = read_results(folder)
    if weighting.weights_file is not None:
        weights = load_weights(weighting.weights_file, results.sweep.cells)
        results = replace(results, sweep=replace(results.sweep, weights=weights))
    cells = select_cells(results.chain_info, where or {})
    try:
        return compare_cells(results, cells, baseline or {}, "--baseline")
    except AmbiguousBaselineError:
        # A profile that is a mix is a baseline only as a whole.
        if weighting == NOT_OVERALL:
            raise
        return replace(compare_cells(results, cells, {}, ""), baseline_filter=baseline or {})


def compare_cells(results: Results, cells: list[Cell], baseline: CellFilter, flag: str) -> Comparison:
    """Compares the given cells with their baselines. Error messages call the `baseline` argument `flag`."""
    baselines = find_baselines(results, cells, baseline, flag)
    wanted = {*cells, *baselines.values()}
    in_order = [cell for cell in results.sweep.cells if cell in wanted]
    if isinstance(results, OverallResults):
        samples = {cell: results.samples[cell] for cell in in_order}
    else:
        samples = samples_by_cell(results, in_order)
    window_caveats = receive_window_caveats({cell: results.chain_info[cell] for cell in samples})

    def summarise(cell: Cell) -> CellSummary:
        new, old = samples[cell], samples[baselines[cell]] if cell in baselines else None
        caveats = caveats_of(results.sweep, new, old) + window_caveats[cell]
        if has_untimed_client_chain(cell) or has_untimed_client_chain(baselines.get(cell, cell)):
            return CellSummary(new, [*caveats, UNTIMED_CLIENT_CHAIN], None)
        return CellSummary(new, caveats, None if old is None else _samples_in_shared_batches(new, old))

    return Comparison(results, cells, baselines, {cell: summarise(cell) for cell in samples}, baseline)


def _samples_in_shared_batches(new: CellSamples, old: CellSamples) -> tuple[CellSamples, CellSamples]:
    """Returns the samples of a cell and its baseline from the batches of the run that measured both.

    A host drifts between batches, so only shared batches compare fairly. If the two cells share no batch,
    all their samples are used, and `caveats_of` gives the cell a warning. A population's samples are all
    kept, since they are paired by client.
    """
    if new.cell.draws or new.batches == old.batches or not (shared := new.batches & old.batches):
        return new, old
    return new.in_batches(shared), old.in_batches(shared)
