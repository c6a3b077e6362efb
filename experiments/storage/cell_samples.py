"""Gives access to one cell's stored samples, and holds the rules for which samples count towards
which stage.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from ..cells.cell import Cell
from ..statistics.estimates import Estimate, percentile_allowing_for_distortion, share_percent
from ..statistics.pairing import ClientTimes
from ..statistics.stage_times import StageTimes, Times
from ..trials.from_cells import varies_by_chance
from ..values.axes import AXES
from ..values.metrics import DISTORTION_COLUMNS, HANDSHAKE_COUNTS, STAGE_BY_TIME, Quantity, QuantityKind
from .hosts import StoredHost
from .pending import find_pending_samples
from .results import Results

Mask = NDArray[np.bool_]

# A sample with one of these outcomes still counts for the stages that it reached. After any other failure,
# the recorded time belongs to a different handshake or response than was asked for, or to one that the server
# then refused.
_INTERRUPTED_OUTCOMES = ("timeout", "connection", "body_length")
_OUTCOMES_THAT_COUNT = {
    "handshake": ("ok", *_INTERRUPTED_OUTCOMES, "http"),
    "ttfb": ("ok", *_INTERRUPTED_OUTCOMES),
    "ttlb": ("ok",),
}


@dataclass(frozen=True)
class CellSamples:
    """The stored samples of one cell. `samples["ttlb_ms"]` gives a column, in the order of the samples'
    numbers.
    """

    cell: Cell
    hosts: list[StoredHost]
    owed: int
    """The number of samples that the run has still to take for this cell. If the sweep has a `precision`, it
    is an upper limit.
    """
    missing: int
    """The number of samples that are not stored, but may have been started."""
    _column: Callable[[str], NDArray[Any]]
    _rows: slice | NDArray[np.int64]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._column(name)[self._rows]

    def __len__(self) -> int:
        return len(self["sample"])

    @property
    def positions(self) -> NDArray[np.int64]:
        """The samples' rows in `Results.measured`."""
        rows = self._rows
        return np.arange(int(rows.start), int(rows.stop), dtype=np.int64) if isinstance(rows, slice) else rows

    def only_samples(self, is_kept: Mask | None) -> "CellSamples":
        """Keeps the samples whose numbers are set in a mask, or all if there is none."""
        return (
            self
            if is_kept is None
            else replace(self, _rows=self.positions[is_kept[self["sample"].astype(int)]])
        )

    def reached_stage_mask(self, stage: str) -> Mask:
        return self._column(f"reached {stage}")[self._rows]

    def times_and_distortions(self, time: str) -> tuple[Times, Times]:
        """Returns one time of each sample, infinite if it did not get that far, and its distortion."""
        return self[f"time {time}"], self[f"distortion {time}"]

    @cached_property
    def times(self) -> Mapping[str, StageTimes]:
        """The samples of each time. A redrawn sample replaced one that was probably slower, so it counts as
        missing.
        """
        redrawn = np.count_nonzero(self.redone_with_new_losses_mask)
        kept = replace(self, _rows=self.positions[~self.redone_with_new_losses_mask]) if redrawn else self
        return {
            time: StageTimes.from_samples(*kept.times_and_distortions(time), self.missing + int(redrawn))
            for time in STAGE_BY_TIME
        }

    def distribution(self, quantity: Quantity) -> StageTimes:
        """Returns the sorted samples of a time, a count or a CPU time.

        A count or a CPU time leaves out each sample that lacks it, or that did not finish its stage.
        """
        if quantity.kind is QuantityKind.TIME:
            return self.times[quantity.name]
        is_of_handshake = "handshake" in quantity.name or quantity.name in HANDSHAKE_COUNTS
        values = self[quantity.column][self.reached_stage_mask("handshake" if is_of_handshake else "ttlb")]
        ordered = np.sort(values[~np.isnan(values)])
        return StageTimes(ordered, ordered)

    @property
    def weighted_cells(self) -> Sequence[tuple["CellSamples", float]]:
        return [(self, 1)]

    def weighted_distributions(self, quantity: Quantity) -> list[tuple[StageTimes, float]]:
        return [(samples.distribution(quantity), weight) for samples, weight in self.weighted_cells]

    def percentile(self, quantity: Quantity, percent: int, tail: float) -> Estimate:
        if (key := (quantity.name, percent, tail)) not in self._percentiles:
            self._percentiles[key] = percentile_allowing_for_distortion(
                self.distribution(quantity), percent, tail
            )
        return self._percentiles[key]

    @cached_property
    def _percentiles(self) -> dict[tuple[str, int, float], Estimate]:
        return {}

    def is_distorted(self, time: str, percent: int) -> bool:
        return self.times[time].is_distorted(percent)

    def failure_percent(self, tail: float) -> Estimate:
        return share_percent(int((~self.reached_stage_mask("ttlb")).sum()), len(self), tail)

    def times_by_client(self, time: str) -> tuple[tuple[float, ...], ClientTimes] | None:
        """Returns the numbers and times of a population's samples, unless some are missing or redrawn."""
        cells = [samples for samples, _ in self.weighted_cells]
        numbers = {tuple(samples["sample"]) for samples in cells if self.cell.draws}
        if len(numbers) != 1 or any(samples.times[time].missing for samples in cells):
            return None
        measured, distortion = np.array([samples.times_and_distortions(time) for samples in cells]).transpose(
            1, 2, 0
        )
        weights = np.array([weight for _, weight in self.weighted_cells])
        values = {axis.key: [samples.cell[axis] for samples in cells] for axis in AXES}
        mixed_values = {key: each for key, each in values.items() if len(set(each)) > 1}
        undistorted = np.maximum(measured - distortion, 0)
        return numbers.pop(), ClientTimes(measured, undistorted, weights / weights.sum(), mixed_values)

    @cached_property
    def redone_with_new_losses_mask(self) -> Mask:
        """A mask of the samples that were redone after an interruption and met different losses, because
        netem took no seed.
        """
        return self["redone"] & (not self.is_seeded and varies_by_chance(self.cell))

    @property
    def is_seeded(self) -> bool:
        return all(host.seeded for host in self.hosts)

    @cached_property
    def batches(self) -> frozenset[int]:
        return frozenset(self._batch_first_due_by_sample.tolist())

    def in_batches(self, batches: Iterable[int]) -> "CellSamples":
        return replace(self, _rows=self.positions[np.isin(self._batch_first_due_by_sample, list(batches))])

    @property
    def _batch_first_due_by_sample(self) -> NDArray[np.float64]:
        """The batch in which each sample was first due.

        A sample that fills a hole counts for the batch that left the hole, which would otherwise lack its
        slowest samples.
        """
        return np.minimum.accumulate(self["batch"][::-1])[::-1]


class _Columns(dict[str, NDArray[Any]]):
    """The stored columns of all cells, and derived ones such as `time ttlb`. Each is made on first use."""

    def __init__(self, measured: pd.DataFrame) -> None:
        self._measured = measured

    def __missing__(self, name: str) -> NDArray[Any]:
        return self.setdefault(name, self._derived(name) if " " in name else self._stored(name))

    def _derived(self, name: str) -> NDArray[Any]:
        kind, time = name.split()
        stage = STAGE_BY_TIME[time]
        if kind == "reached":
            is_timed = self._measured[f"{stage}_ms"] > 0
            return (self._measured["outcome"].isin(_OUTCOMES_THAT_COUNT[stage]) & is_timed).to_numpy()
        if kind == "time":
            # QUIC has no set-up before its TLS handshake, and so no `connect_ms`.
            start_ms = 0 if time == stage else np.nan_to_num(self["connect_ms"])
            return np.where(self[f"reached {stage}"], self[f"{stage}_ms"] - start_ms, inf)
        # Format 1 has no distortion by stage, so that of the whole connection takes its place.
        partial, whole = (self[DISTORTION_COLUMNS[s]] for s in (stage, "ttlb"))
        return np.nan_to_num(np.where(np.isnan(partial), whole, partial))

    def _stored(self, name: str) -> NDArray[Any]:
        series = self._measured[name]
        if is_bool_dtype(series):
            return series.to_numpy(dtype=bool)
        if is_numeric_dtype(series):
            return series.to_numpy(dtype=np.float64, na_value=nan)
        # Equal texts share one object, and a missing one has the index -1.
        indexes, texts = series.factorize()
        return np.array([*texts, ""], dtype=object)[indexes]


def samples_by_cell(results: Results, cells: Iterable[Cell]) -> dict[Cell, CellSamples]:
    column = _Columns(results.measured).__getitem__
    pending_by_cell = find_pending_samples(results.sweep, results.manifest.batch, results, results.rows)
    has_stopped = results.manifest.finished and results.sweep.precision

    def samples_of(cell: Cell) -> CellSamples:
        rows, pending = results.rows[cell], pending_by_cell[cell]
        numbers, names = column("sample")[rows], set(column("host")[rows])
        holes = int(numbers.max(initial=-1)) + 1 - len(numbers)
        owed = holes if has_stopped and len(numbers) else pending.count_before_round(pending.rounds)
        hosts = [host for host in results.manifest.hosts if host.name in names]
        # The sample after the last stored one may have been in flight when the run ended, so it counts as
        # missing too.
        return CellSamples(cell, hosts, owed, holes + (owed > holes), column, rows)

    return {cell: samples_of(cell) for cell in cells}
