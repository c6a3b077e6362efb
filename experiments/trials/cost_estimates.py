"""Roughly estimates a sample's CPU time and duration. Only the scheduler and `--dry-run` use the estimates,
and no result does.
"""

from collections.abc import Callable
from functools import partial
from math import log2, sqrt
from statistics import fmean

from ...testbed.profile import RESUMED_HANDSHAKES
from ..cells.cell import Cell
from ..sweeps.schemes import catalogue_entry
from ..sweeps.sweep import Sweep
from ..values import axes
from .timeouts import computing_s, timeout_ns

_CPU_S_PER_CONNECTION, _CPU_S_PER_FURTHER_CONNECTION, _CPU_S_PER_FURTHER_REQUEST = 2e-3, 1e-3, 1e-4
_CPU_S_PER_SEGMENT = {"tcp": 20e-6, "quic": 50e-6}
_CLIENTS_PER_ESTIMATE = 200
_TYPICAL_CHAIN_BYTES, _TYPICAL_COMPUTING_S = 4000, 3e-4
# TCP's set-up and the TLS handshake have about this many packets whose loss is recovered only by an RTO, of
# about a second.
_PACKETS_RECOVERED_BY_RTO = 6


def _mean_over_clients(estimate: Callable[[Cell], float], cell: Cell) -> float:
    return fmean(map(estimate, cell.sampled_cells(_CLIENTS_PER_ESTIMATE)))


def estimated_segments(cell: Cell) -> float:
    if cell.mixed:
        return _mean_over_clients(estimated_segments, cell)
    chain_bytes = (cell[axes.CHAIN] or _TYPICAL_CHAIN_BYTES) + (cell[axes.CLIENT_CHAIN] or 0)
    workload = cell.workload
    total_bytes = chain_bytes * workload.max_connections + workload.response_bytes + workload.upload_bytes
    return total_bytes / cell[axes.MTU]


def estimated_cpu_s(cell: Cell) -> float:
    if cell.mixed:
        return _mean_over_clients(estimated_cpu_s, cell)
    # A session ticket or a token needs an earlier connection.
    has_earlier = cell[axes.HANDSHAKE] in RESUMED_HANDSHAKES or cell[axes.ADDRESS_VALIDATION] == "token"
    connection_s = _CPU_S_PER_CONNECTION + sum(program.cpu_s for program in cell.programs())
    if cell[axes.SCHEMES] == axes.LIBOQS:
        entries = filter(None, map(catalogue_entry, cell.scheme_names))
        connection_s += sum(sum(entry.scheme.times_ns) for entry in entries) / 1e9
    connection_s += _CPU_S_PER_FURTHER_CONNECTION * (cell.workload.max_connections - 1)
    transfer_s = _CPU_S_PER_SEGMENT[cell[axes.TRANSPORT]] * estimated_segments(cell)
    return (
        (1 + has_earlier) * connection_s + transfer_s + _CPU_S_PER_FURTHER_REQUEST * (cell[axes.REQUESTS] - 1)
    )


def estimated_duration_s(sweep: Sweep, cell: Cell) -> float:
    """Adds up round trips, serialisation delay and RTOs. Under loss, the congestion window is about 1.2 /
    √loss segments (Mathis et al.).
    """
    if cell.mixed:
        return _mean_over_clients(partial(estimated_duration_s, sweep), cell)
    count, loss = estimated_segments(cell), cell[axes.LOSS]
    windows = max(log2(1 + count / cell[axes.INITCWND]), count * sqrt(loss) / 1.2)
    round_trips = (
        2 + (cell[axes.HANDSHAKE] == "retry") + max(0, cell.workload.requests_in_sequence - 0.5) + windows
    )
    wire_s = 8 * count * cell[axes.MTU] / cell[axes.BANDWIDTH]
    timers_s = _PACKETS_RECOVERED_BY_RTO * loss / max(1 - 2 * loss, 1e-9)
    return min(
        round_trips * cell[axes.RTT] / 1e9
        + wire_s
        + timers_s
        + computing_s(sweep, cell, _TYPICAL_COMPUTING_S),
        timeout_ns(sweep, cell) / 1e9,
    )
