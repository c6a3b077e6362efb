"""One cell's stored samples, with the rules for which of them count towards what."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import inf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from ..cells.cell import Cell
from ..statistics.stage_times import StageTimes, Times
from ..trials.from_cells import is_random
from ..values.metrics import DISTORTION_COLUMNS, STAGES
from .hosts import StoredHost
from .pending import find_pending
from .results import Results

Mask = NDArray[np.bool_]

# With any other outcome, the time that the client noted is that of another handshake or another response
# than the one that was asked for, or of one that the server then refused.
_CUT_SHORT = ("timeout", "connection", "body_length")
_OUTCOMES_THAT_COUNT = {
    "handshake": ("ok", *_CUT_SHORT, "http"),
    "ttfb": ("ok", *_CUT_SHORT),
    "ttlb": ("ok",),
}


@dataclass(frozen=True)
class CellSamples:
    """Indexing it by a column's name gives that column, in the order of the samples' numbers."""

    cell: Cell
    hosts: list[StoredHost]
    owed: int
    """How many samples the run has still to take. With a precision, at most."""
    missing: int
    """How many of those may have been started."""
    _column: Callable[[str], NDArray[Any]]
    _rows: slice | NDArray[np.int64]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._column(name)[self._rows]

    def __len__(self) -> int:
        return len(self["sample"])

    def reached(self, stage: str) -> Mask:
        return self._column(f"reached {stage}")[self._rows]

    def times_by_number(self, stage: str) -> tuple[Times, Times]:
        """Each sample's time, infinite if it did not reach the stage, and its distortion until then."""
        # Where a stage's own is not stored, that of the whole connection takes its place.
        own = self[DISTORTION_COLUMNS[stage]]
        distortion = np.nan_to_num(np.where(np.isnan(own), self[DISTORTION_COLUMNS["ttlb"]], own))
        return np.where(self.reached(stage), self[f"{stage}_ms"], inf), distortion

    @cached_property
    def times(self) -> Mapping[str, StageTimes]:
        """By stage. A sample that was redrawn stands for a slower one, whose time is missing."""
        kept, missing = ~self.redrawn, self.missing + int(self.redrawn.sum())
        by_number = {stage: self.times_by_number(stage) for stage in STAGES}
        return {s: StageTimes.of(times[kept], late[kept], missing) for s, (times, late) in by_number.items()}

    @cached_property
    def redrawn(self) -> Mask:
        """Those that were taken again after an interruption, and then met other loss and jitter."""
        return self["redone"] & (not self.is_seeded and is_random(self.cell))

    @property
    def is_seeded(self) -> bool:
        return all(host.seeded for host in self.hosts)

    @cached_property
    def batches(self) -> frozenset[int]:
        return frozenset(np.unique(self._first_batches).tolist())

    def in_batches(self, batches: Iterable[int]) -> "CellSamples":
        numbers = np.arange(len(self._column("sample")))[self._rows]
        return replace(self, _rows=numbers[np.isin(self._first_batches, list(batches))])

    @property
    def _first_batches(self) -> NDArray[np.float64]:
        """A sample that filled a hole belongs to the batch that left it, which would else be too fast."""
        return np.minimum.accumulate(self["batch"][::-1])[::-1]


def samples_by_cell(results: Results, cells: Iterable[Cell]) -> dict[Cell, CellSamples]:
    @cache
    def column(name: str) -> NDArray[Any]:
        if (stage := name.removeprefix("reached ")) != name:
            is_timed = results.measured[f"{stage}_ms"] > 0
            return (results.measured["outcome"].isin(_OUTCOMES_THAT_COUNT[stage]) & is_timed).to_numpy()
        series = results.measured[name]
        if is_numeric_dtype(series) and not is_bool_dtype(series):
            return series.to_numpy(dtype=np.float64, na_value=nan)
        return series.to_numpy(dtype=bool) if is_bool_dtype(series) else series.fillna("").to_numpy(object)

    pending_by_cell = find_pending(results.sweep, results.manifest.batch, results)
    has_stopped = results.manifest.finished and results.sweep.precision

    def samples_of(cell: Cell) -> CellSamples:
        rows, pending = results.rows[cell], pending_by_cell[cell]
        numbers, names = column("sample")[rows], set(column("host")[rows])
        holes = int(numbers.max(initial=-1)) + 1 - len(numbers)
        owed = holes if has_stopped and len(numbers) else pending.count_before(pending.rounds)
        hosts = [host for host in results.manifest.hosts if host.name in names]
        # The highest number is that of a sample that finished. The next one did not, and may have been slow.
        return CellSamples(cell, hosts, owed, holes + (owed > holes), column, rows)

    return {cell: samples_of(cell) for cell in cells}
