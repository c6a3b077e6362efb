"""Works out, from the stored samples, which samples a batch still has to measure.

A batch is one extension of a run: resuming with more samples or more cells begins a new one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
from numpy.typing import NDArray

from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from .results import Results


@dataclass(frozen=True)
class PendingSamples:
    """The samples that one cell still needs in the current batch. The cell has one sample in each of the
    first `rounds` rounds.
    """

    rounds: int
    skipped_sample_numbers: Sequence[int] = ()
    """The sample numbers that earlier batches left out. The first rounds of this batch measure them."""
    first_new: int = 0
    """The number of the first sample after the skipped ones have been measured."""
    next_round: int = 0
    """The round after the last one whose sample is stored."""
    interrupted_rounds: frozenset[int] = frozenset()
    """The rounds before `next_round` whose samples are not stored, because they were in flight when the run
    ended.
    """
    times: Sequence[float] = field(default=(), compare=False)
    """The stored TTLBs of all batches, with infinity for a failure. It is filled only if the sweep has a
    `precision`.
    """

    def is_pending(self, round_: int) -> bool:
        return round_ in self.interrupted_rounds or self.next_round <= round_ < self.rounds

    def count_before_round(self, round_: int) -> int:
        """Returns the number of pending samples in the rounds before this one."""
        interrupted = sum(earlier < round_ for earlier in self.interrupted_rounds)
        return interrupted + max(0, min(round_, self.rounds) - self.next_round)

    def sample_number_in_round(self, round_: int) -> int:
        """Returns the number of the sample that the cell takes in this round."""
        skipped = self.skipped_sample_numbers
        return skipped[round_] if round_ < len(skipped) else self.first_new + round_ - len(skipped)


def find_pending_samples(
    sweep: Sweep, batch: int, stored: Results | None, cells: Iterable[Cell] | None = None
) -> Mapping[Cell, PendingSamples]:
    """Returns each cell's pending samples. The rounds depend only on the sweep and on earlier batches, so
    every resume finds the same. If only some `cells` are given, they must include all of each comparison.
    """
    if stored is None:
        return dict.fromkeys(sweep.cells, PendingSamples(sweep.samples))
    stored_rows = {cell.resume_key: rows for cell, rows in stored.rows.items()}
    rows = {cell: stored_rows.get(cell.resume_key, slice(0)) for cell in cells or sweep.cells}
    numbers: NDArray[np.int64] = stored.measured["sample"].to_numpy()
    is_earlier = stored.measured["batch"].to_numpy() < batch
    times = stored.measured["ttlb_ms"].to_numpy(na_value=inf)
    rounds = _round_count_by_cell(sweep, {cell: int(is_earlier[rows[cell]].sum()) for cell in rows})

    def pending_of_cell(cell: Cell) -> PendingSamples:
        cell_numbers, earlier = numbers[rows[cell]], is_earlier[rows[cell]]
        first_new = int(cell_numbers[earlier].max(initial=-1)) + 1
        skipped: NDArray[np.int64] = _absent_below(first_new, cell_numbers[earlier])
        in_this_batch = cell_numbers[~earlier]
        # This is the inverse of `PendingSamples.sample_number_in_round`: the round in which each stored
        # sample was taken.
        stored_rounds: NDArray[np.int64] = skipped.searchsorted(in_this_batch) + np.maximum(
            in_this_batch - first_new, 0
        )
        next_round = int(stored_rounds.max(initial=-1)) + 1
        return PendingSamples(
            rounds=max(rounds[cell], len(skipped)),
            skipped_sample_numbers=skipped.tolist(),
            first_new=first_new,
            next_round=next_round,
            interrupted_rounds=frozenset(_absent_below(next_round, stored_rounds).tolist()),
            times=times[rows[cell]].tolist() if sweep.precision else (),
        )

    return {cell: pending_of_cell(cell) for cell in rows}


def _absent_below(limit: int, present: NDArray[np.int64]) -> NDArray[np.int64]:
    is_absent = np.ones(limit, dtype=bool)
    is_absent[present] = False
    return is_absent.nonzero()[0]


def _round_count_by_cell(sweep: Sweep, earlier: Mapping[Cell, int]) -> dict[Cell, int]:
    """Returns each cell's number of rounds: the samples that it lacks, and for a baseline as many as any cell
    that is compared with it.

    A cell and its baseline are then always measured side by side. With a population, a baseline has met
    every client already.
    """
    baselines = {cell: sweep.default_baselines.get(cell, cell) for cell in earlier}
    rounds = {
        cell: max(0, sweep.samples - earlier[cell]) if earlier[baseline] or cell.draws else sweep.samples
        for cell, baseline in baselines.items()
    }
    for cell, baseline in baselines.items():
        rounds[baseline] = max(rounds[baseline], 0 if cell.draws else rounds[cell])
    return rounds
