"""Rough guesses at what a sample takes. They space the starts and size a dry run, and reach no result."""

from math import log2, sqrt

from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from ..values import axes
from .timeouts import timeout_ns

_CPU_S_A_SAMPLE = 2e-3
_CPU_S_A_SEGMENT = 20e-6
_USUAL_CHAIN_BYTES = 4000
# Set-up and handshake have about so many packets whose loss only a timer mends, after about a second.
_LONE_PACKETS = 6


def segments(cell: Cell) -> float:
    chain_bytes = (cell[axes.CHAIN] or _USUAL_CHAIN_BYTES) + (cell[axes.CLIENT_CHAIN] or 0)
    return (chain_bytes + cell[axes.PAYLOAD]) / cell[axes.MTU]


def cpu_s(cell: Cell) -> float:
    # A ticket takes a connection of its own.
    connections = (1 + (cell[axes.HANDSHAKE] == "resumed")) * cell.server().connections_per_sample
    return _CPU_S_A_SAMPLE * connections + _CPU_S_A_SEGMENT * segments(cell)


def duration_s(sweep: Sweep, cell: Cell) -> float:
    """Round trips and time on the wire. Under loss, a window is about 1.2 / √loss segments."""
    count, loss = segments(cell), cell[axes.LOSS]
    windows = max(log2(1 + count / cell[axes.INITCWND]), count * sqrt(loss) / 1.2)
    round_trips = 2 + (cell[axes.HANDSHAKE] == "retry") + bool(cell[axes.PAYLOAD]) / 2 + windows
    wire_s = 8 * count * cell[axes.MTU] / cell[axes.BANDWIDTH]
    timers_s = _LONE_PACKETS * loss / max(1 - 2 * loss, 1e-9)
    return min(round_trips * cell[axes.RTT] / 1e9 + wire_s + timers_s, timeout_ns(sweep, cell) / 1e9)
