"""Implements `run --dry-run`: what a run would measure and how long it would take, without starting a
testbed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..testbed.hosts.cpus import usable_cpus
from .cells.cell import Cell
from .cells.chain_info import ChainInfo
from .scheduling.testbed_config import RunOptions, check_sweep_and_build_chains
from .storage.folder import holds_results
from .storage.resume import find_resume_state
from .sweeps.sweep import Sweep
from .trials.cost_estimates import estimated_cpu_s, estimated_duration_s
from .trials.timeouts import timeout_ns
from .values.axes import LOSS

# This is the start rate, in estimated CPU seconds per second and core, at which the `paper` sweep runs
# without distortion on two cores.
_START_RATE_PER_CPU = 0.3
_START_UP_S = 3.0
# On a lossy link, the slowest of many samples takes about this many times as long as a typical one.
_SLOWEST_UNDER_LOSS_FACTOR = 5


@dataclass(frozen=True)
class RunEstimate:
    """The samples that a run would take, and its expected duration on this host."""

    samples: Mapping[Cell, int]
    """The number of samples that each cell still needs. If the sweep has a `precision`, it is an upper limit.
    """
    chain_info: Mapping[Cell, ChainInfo]
    serial_s: float
    """How long the run would take with only one connection at a time."""
    expected_s: float
    chain_notes: list[str]


def estimate_run(sweep: Sweep, folder: Path, options: RunOptions) -> RunEstimate:
    sweep_chains, config = check_sweep_and_build_chains(sweep, options)
    chain_info = sweep_chains.chain_info()
    state = find_resume_state(folder, sweep, chain_info, resume=options.resume and holds_results(folder))
    samples = {
        cell: pending.count_before_round(pending.rounds) for cell, pending in state.pending_by_cell.items()
    }
    serial_s = sum(count * estimated_duration_s(sweep, cell) for cell, count in samples.items())
    cpu_s = sum(count * estimated_cpu_s(cell) for cell, count in samples.items())
    longest_s = max((_slowest_sample_s(sweep, cell) for cell, count in samples.items() if count), default=0)
    parallel_s = max(cpu_s / (_START_RATE_PER_CPU * usable_cpus()), serial_s / config.lanes, longest_s)
    return RunEstimate(
        samples,
        chain_info,
        serial_s,
        _START_UP_S + min(serial_s, parallel_s),
        sweep_chains.chain_file_notes(),
    )


def _slowest_sample_s(sweep: Sweep, cell: Cell) -> float:
    slowest_s = estimated_duration_s(sweep, cell) * (_SLOWEST_UNDER_LOSS_FACTOR if cell[LOSS] else 1)
    return min(slowest_s, timeout_ns(sweep, cell) / 1e9)
