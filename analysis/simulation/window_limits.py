"""Finds the cells in which a first receive window, and not the congestion window, sets the time.

Real clients and servers have such a window, so it stays in the measurement. The model plays each cell that
might be held by one twice: as it is, and with that window wide open.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo
from ...experiments.storage.caveats import Caveat
from ...experiments.trials.from_cells import tcp_of
from ...testbed.trial import DEFAULT_QUEUE_PACKETS
from .prediction import Case, case_of, play

RECEIVE_WINDOW = "the client's first receive window holds the server back"
# A window that costs less than this only changes which packets wait at the server, and which on the link.
_LEAST_COST_MS = 1.0
_DELAYED_ACK_NS = 40 * 10**6


def window_limits(chain_info: Mapping[Cell, ChainInfo]) -> dict[Cell, list[Caveat]]:
    # A receive window grows twice as fast as a congestion window, so only one that starts smaller can bind.
    cases = [
        _unqueued(case_of(cell, own.flights))
        for cell, own in chain_info.items()
        if own.flights and (tcp := tcp_of(cell)).initcwnd * tcp.segment_bytes > tcp.client_window_bytes
    ]
    wide = [replace(case, tcp=replace(case.tcp, client_initrwnd=2 * case.tcp.initcwnd)) for case in cases]
    found = {
        case.cell: [_of_client(case)]
        for case, held, free in zip(cases, play(cases), play(wide), strict=True)
        if held.is_held_by_client and _costs_time(case, held.ttlb_ms - free.ttlb_ms)
    }
    for cell, own in chain_info.items():
        if own.client_chain_bytes and (caveat := _of_server(cell, own)):
            found.setdefault(cell, []).append(caveat)
    return found


def _costs_time(case: Case, cost_ms: float) -> bool:
    """Where the model gives no time, a window costs some if the wire is through it before an ACK can come."""
    if not isnan(cost_ms):
        return cost_ms >= _LEAST_COST_MS
    wire_ns = 8 * case.tcp.client_window_bytes * 10**9 / case.link.bandwidth_bps
    return wire_ns < case.link.rtt_ns + _DELAYED_ACK_NS


def _unqueued(case: Case) -> Case:
    return replace(case, link=replace(case.link, queue_packets=DEFAULT_QUEUE_PACKETS))


def _of_client(case: Case) -> Caveat:
    return Caveat(
        RECEIVE_WINDOW,
        f"the client's first receive window of {case.tcp.client_window_segments} segments holds the server "
        f"back, so initcwnd {case.tcp.initcwnd} is not all used: client_initrwnd sets that window",
    )


def _of_server(cell: Cell, own: ChainInfo) -> Caveat | None:
    """The server's window is 64 KiB, which only the very largest flights of a client exceed."""
    tcp, flight_bytes = tcp_of(cell), max((flight.size_bytes for flight in own.flights[::2]), default=0)
    if (
        min(flight_bytes, tcp.client_initcwnd * tcp.segment_bytes)
        <= tcp.server_window_bytes + 2 * tcp.segment_bytes
    ):
        return None
    text = "the server's first receive window holds the client back"
    return Caveat(text, f"{text}, so client_initcwnd {tcp.client_initcwnd} is not all used")
