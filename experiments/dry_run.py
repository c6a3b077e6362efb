"""Implements `run --dry-run`: what a run would measure and how long it would take, without starting a
testbed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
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
from .values.axes import LOSS, LOSS_BURST, TRANSPORT

# The following numbers are fitted to the built-in sweeps on two cores, by `scripts/study estimates`.
# A run of long connections settles at this start rate, in estimated CPU seconds per second and core.
_START_RATE_PER_CPU = 0.42
# Connections that compute for much of their time are the first to be distorted, and lower the start rate by
# this many times that share.
_DISTORTION_FACTOR = 12
# QUIC's ends must have a CPU for every datagram and every timer, so they are distorted at a lower load.
_WEIGHT_BY_TRANSPORT = {"tcp": 1, "quic": 2.7}
_START_UP_S = 3.0
# While the lanes are built and the start rate rises, a run goes at half its speed, and loses this much.
_RAMP_S = 8.0
# On a lossy link, the slowest of many samples takes about this many times as long as a typical one.
_SLOWEST_UNDER_LOSS_FACTOR = 5
# The slowest sample is expected to start after this share of the others.
_SLOWEST_START_SHARE = 0.7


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
    serial_s = sum(n * estimated_duration_s(sweep, cell) for cell, n in samples.items())
    weighted_cpu_s = sum(n * _weighted_cpu_s(sweep, cell) for cell, n in samples.items())
    starting_s = max(weighted_cpu_s / (_START_RATE_PER_CPU * usable_cpus()), serial_s / config.lanes)
    starting_s += min(_RAMP_S, starting_s)
    slowest_s = max((_slowest_sample_s(sweep, cell, n) for cell, n in samples.items() if n), default=0)
    parallel_s = max(starting_s, _SLOWEST_START_SHARE * starting_s + slowest_s)
    return RunEstimate(
        samples,
        chain_info,
        serial_s,
        _START_UP_S + min(serial_s, parallel_s),
        sweep_chains.chain_file_notes(),
    )


def _weighted_cpu_s(sweep: Sweep, cell: Cell) -> float:
    """Returns a sample's CPU time, times the factor by which its distortion lowers the start rate."""
    cpu_s = estimated_cpu_s(cell)
    computing_share = cpu_s / max(estimated_duration_s(sweep, cell), cpu_s)
    return cpu_s * _WEIGHT_BY_TRANSPORT[cell[TRANSPORT]] * (1 + _DISTORTION_FACTOR * computing_share)


def _slowest_sample_s(sweep: Sweep, cell: Cell, count: int) -> float:
    slowest_s = estimated_duration_s(sweep, cell)
    if (loss := cell[LOSS]) * count > 1:
        # Each time that a handshake's packet is lost again, its timeout doubles from about a second.
        again = min(max(2 * loss, 1 - 1 / cell[LOSS_BURST]), 0.99)
        slowest_s = max(
            _SLOWEST_UNDER_LOSS_FACTOR * slowest_s, 2 ** min(1 + log(loss * count, 1 / again), 12)
        )
    return min(slowest_s, timeout_ns(sweep, cell) / 1e9)
