"""Which samples a batch still owes, from what is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
from numpy.typing import NDArray

from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from .results import Results


@dataclass(frozen=True)
class PendingSamples:
    """One cell's part in a batch: a sample in each of the first so many rounds."""

    rounds: int
    holes: Sequence[int] = ()
    """The numbers that earlier batches left out. The first rounds fill them."""
    first_new: int = 0
    reached: int = 0
    """From this round on, none is stored."""
    gaps: frozenset[int] = frozenset()
    """The rounds before it that are not stored either."""
    times: Sequence[float] = field(default=(), compare=False)
    """The stored TTLBs of all batches, if the sweep has a precision. A failure is infinite."""

    def is_pending(self, round_: int) -> bool:
        return round_ in self.gaps or self.reached <= round_ < self.rounds

    def count_before(self, round_: int) -> int:
        return sum(gap < round_ for gap in self.gaps) + max(0, min(round_, self.rounds) - self.reached)

    def number(self, round_: int) -> int:
        return self.holes[round_] if round_ < len(self.holes) else self.first_new + round_ - len(self.holes)


def find_pending(sweep: Sweep, batch: int, stored: Results | None) -> Mapping[Cell, PendingSamples]:
    """A batch's rounds follow from the sweep and the earlier batches, so every resumption finds the same."""
    if stored is None:
        return dict.fromkeys(sweep.cells, PendingSamples(sweep.samples))
    by_meaning = {cell.resume_key: rows for cell, rows in stored.rows.items()}
    rows = {cell: by_meaning.get(cell.resume_key, slice(0)) for cell in sweep.cells}
    numbers: NDArray[np.int64] = stored.measured["sample"].to_numpy()
    is_earlier = stored.measured["batch"].to_numpy() < batch
    times = stored.measured["ttlb_ms"].to_numpy(na_value=inf)
    rounds = _rounds(sweep, {cell: int(is_earlier[rows[cell]].sum()) for cell in sweep.cells})

    def pending(cell: Cell) -> PendingSamples:
        own, earlier = numbers[rows[cell]], is_earlier[rows[cell]]
        first_new = int(own[earlier].max(initial=-1)) + 1
        holes: NDArray[np.int64] = np.setdiff1d(np.arange(first_new), own[earlier])
        now = own[~earlier]
        # The round in which each was taken: the inverse of `Debt.number`.
        done: NDArray[np.int64] = holes.searchsorted(now) + np.maximum(now - first_new, 0)
        reached = int(done.max(initial=-1)) + 1
        return PendingSamples(
            rounds=max(rounds[cell], len(holes)),
            holes=holes.tolist(),
            first_new=first_new,
            reached=reached,
            gaps=frozenset(np.setdiff1d(np.arange(reached), done).tolist()),
            times=times[rows[cell]].tolist() if sweep.precision else (),
        )

    return {cell: pending(cell) for cell in sweep.cells}


def _rounds(sweep: Sweep, earlier: Mapping[Cell, int]) -> dict[Cell, int]:
    """What each cell lacks, and enough more that it and its baseline are sampled side by side."""
    baselines = {cell: sweep.default_baselines.get(cell, cell) for cell in sweep.cells}
    rounds = {
        cell: max(0, sweep.samples - earlier[cell]) if earlier[baseline] else sweep.samples
        for cell, baseline in baselines.items()
    }
    for cell, baseline in baselines.items():
        rounds[baseline] = max(rounds[baseline], rounds[cell])
    return rounds
