"""What a run would measure and how long it would take, with nothing started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..testbed.hosts.cpus import usable_cpus
from .scheduling.planning import plan_for
from .storage.batches import find_outset
from .storage.folder import holds_results
from .sweeps import effort
from .sweeps.axes import LOSS
from .sweeps.minted import Minted
from .sweeps.minting import Minter
from .sweeps.programs import check_given
from .sweeps.sweep import Cell, Sweep
from .sweeps.timeouts import timeout_ns

# The pace that two cores keep clean on the published experiment.
_SHARE_A_CPU = 0.3
_START_UP_S = 3.0
# Under loss, the slowest of many samples takes about so many times the usual.
_STRAGGLING = 5


@dataclass(frozen=True)
class Forecast:
    samples: Mapping[Cell, int]
    """Still to be taken. With a precision, at most."""
    minted: Mapping[Cell, Minted]
    serial_s: float
    """One connection at a time."""
    expected_s: float
    chain_notes: list[str]


def forecast(
    sweep: Sweep, folder: Path, *, backend: str, lanes: int | None, resume: bool, capture: int
) -> Forecast:
    check_given(sweep)
    minter = Minter(sweep)
    plan = plan_for(sweep, backend, lanes, capture, minter)
    minted = minter.minted()
    outset = find_outset(folder, sweep, minted, resume=resume and holds_results(folder))
    samples = {cell: debt.owed_before(debt.rounds) for cell, debt in outset.debts.items()}
    owing = [cell for cell, count in samples.items() if count]
    serial_s = sum(samples[cell] * effort.duration_s(sweep, cell) for cell in owing)
    paced_s = sum(samples[cell] * effort.cpu_s(cell) for cell in owing) / (_SHARE_A_CPU * usable_cpus())
    longest_s = max((_slowest_s(sweep, cell) for cell in owing), default=0)
    expected_s = _START_UP_S + min(serial_s, max(paced_s, serial_s / plan.lanes, longest_s))
    return Forecast(samples, minted, serial_s, expected_s, minter.notes())


def _slowest_s(sweep: Sweep, cell: Cell) -> float:
    return min(
        effort.duration_s(sweep, cell) * (_STRAGGLING if cell[LOSS] else 1), timeout_ns(sweep, cell) / 1e9
    )
