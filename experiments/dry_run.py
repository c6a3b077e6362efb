"""What a run would measure and how long it would take, with nothing started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..testbed.hosts.cpus import usable_cpus
from .cells.cell import Cell
from .cells.chain_info import ChainInfo
from .scheduling.testbed_config import config_for
from .storage.folder import holds_results
from .storage.resume import find_resume_state
from .sweeps.sweep import Sweep
from .trials import cost_estimates
from .trials.programs import check_references_given
from .trials.sweep_chains import SweepChains
from .trials.timeouts import timeout_ns
from .values.axes import LOSS

# The pace that two cores keep clean on the published experiment.
_SHARE_A_CPU = 0.3
_START_UP_S = 3.0
# Under loss, the slowest of many samples takes about so many times the usual.
_STRAGGLING = 5


@dataclass(frozen=True)
class RunEstimate:
    samples: Mapping[Cell, int]
    """Still to be taken. With a precision, at most."""
    chain_info: Mapping[Cell, ChainInfo]
    serial_s: float
    """One connection at a time."""
    expected_s: float
    chain_notes: list[str]


def estimate_run(
    sweep: Sweep, folder: Path, *, backend: str, lanes: int | None, resume: bool, capture: int
) -> RunEstimate:
    check_references_given(sweep)
    sweep_chains = SweepChains(sweep)
    config = config_for(sweep, backend, lanes, capture, sweep_chains)
    chain_info = sweep_chains.chain_info()
    state = find_resume_state(folder, sweep, chain_info, resume=resume and holds_results(folder))
    samples = {cell: pending.count_before(pending.rounds) for cell, pending in state.pending_by_cell.items()}
    owing = [cell for cell, count in samples.items() if count]
    serial_s = sum(samples[cell] * cost_estimates.duration_s(sweep, cell) for cell in owing)
    paced_s = sum(samples[cell] * cost_estimates.cpu_s(cell) for cell in owing) / (
        _SHARE_A_CPU * usable_cpus()
    )
    longest_s = max((_slowest_s(sweep, cell) for cell in owing), default=0)
    expected_s = _START_UP_S + min(serial_s, max(paced_s, serial_s / config.lanes, longest_s))
    return RunEstimate(samples, chain_info, serial_s, expected_s, sweep_chains.notes())


def _slowest_s(sweep: Sweep, cell: Cell) -> float:
    return min(
        cost_estimates.duration_s(sweep, cell) * (_STRAGGLING if cell[LOSS] else 1),
        timeout_ns(sweep, cell) / 1e9,
    )
