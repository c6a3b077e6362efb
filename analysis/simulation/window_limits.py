"""This module warns about cells whose time is set by an initial receive window, not by the congestion window.

Real clients and servers have such a window too, so it stays in the measurement, and is only pointed out. The
model simulates each cell that might be limited twice: as it is, and with the receive window wide open.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo
from ...experiments.storage.caveats import Caveat
from ...experiments.trials.from_cells import transport_of
from ...testbed.transports.tcp import TcpSettings
from ...testbed.trial import DEFAULT_QUEUE_PACKETS
from .prediction import run_model
from .scenario import Scenario, scenario_for

CLIENT_WINDOW_WARNING = "the client's first receive window holds the server back"
_SERVER_WINDOW_WARNING = "the server's first receive window holds the client back"
# A receive window that costs less time than this only changes whether packets wait in the server or in the
# link's queue, so it gets no warning.
_MIN_WINDOW_COST_MS = 1.0
_DELAYED_ACK_NS = 40 * 10**6


def receive_window_caveats(chain_info: Mapping[Cell, ChainInfo]) -> dict[Cell, list[Caveat]]:
    """Returns each cell's warnings about a receive window that keeps an initcwnd from being used in full."""
    caveats = {cell: list[Caveat]() for cell in chain_info}
    # QUIC's flow control never binds, and a mixture has no one link to simulate.
    tcps = {
        cell: tcp
        for cell in chain_info
        if not cell.mixed and isinstance(tcp := transport_of(cell), TcpSettings)
    }
    # A receive window grows twice as fast as a congestion window, so it can limit the server only if it
    # starts out smaller than the congestion window.
    actual = [
        _with_deep_queue(scenario_for(cell, chain_info[cell].flights))
        for cell, tcp in tcps.items()
        if chain_info[cell].flights and tcp.initcwnd * tcp.segment_bytes > tcp.client_window_bytes
    ]
    wide_open = [
        replace(s, transport=replace(tcps[s.cell], client_initrwnd=2 * s.transport.initcwnd)) for s in actual
    ]
    for scenario, limited, free in zip(actual, run_model(actual), run_model(wide_open), strict=True):
        tcp, cost_ms = tcps[scenario.cell], limited.ttlb_ms - free.ttlb_ms
        if limited.is_receive_window_limited and _does_window_slow_transfer(scenario, tcp, cost_ms):
            caveats[scenario.cell].append(_client_window_caveat(tcp))
    for cell, tcp in tcps.items():
        caveats[cell] += _server_window_caveats(tcp, chain_info[cell])
    return caveats


def _does_window_slow_transfer(scenario: Scenario, tcp: TcpSettings, cost_ms: float) -> bool:
    """Returns whether the client's receive window delays the last byte, given the model's cost for it.

    If the model gave no cost, the window is taken to cost time when its serialisation delay is shorter than
    the wait for a delayed ACK, because the link then falls idle.
    """
    if not isnan(cost_ms):
        return cost_ms >= _MIN_WINDOW_COST_MS
    serialisation_ns = 8 * tcp.client_window_bytes * 10**9 / scenario.link.bandwidth_bps
    return serialisation_ns < scenario.link.rtt_ns + _DELAYED_ACK_NS


def _with_deep_queue(scenario: Scenario) -> Scenario:
    """Gives the link the default queue, because the model declines a connection that overflows its queue."""
    return replace(scenario, link=replace(scenario.link, queue_packets=DEFAULT_QUEUE_PACKETS))


def _client_window_caveat(tcp: TcpSettings) -> Caveat:
    return Caveat(
        CLIENT_WINDOW_WARNING,
        f"the client's first receive window of {tcp.client_window_segments} segments holds the server "
        f"back, so initcwnd {tcp.initcwnd} is not all used: client_initrwnd sets that window",
    )


def _server_window_caveats(tcp: TcpSettings, info: ChainInfo) -> Iterator[Caveat]:
    """Yields a warning if a client's chain overflows the server's initial receive window of 64 KiB."""
    if not info.client_chain_bytes:
        return
    flight_bytes = max((flight.size_bytes for flight in info.flights[::2]), default=0)
    burst_bytes = min(flight_bytes, tcp.client_initcwnd * tcp.segment_bytes)
    if burst_bytes > tcp.server_window_bytes + 2 * tcp.segment_bytes:
        text = f"{_SERVER_WINDOW_WARNING}, so client_initcwnd {tcp.client_initcwnd} is not all used"
        yield Caveat(_SERVER_WINDOW_WARNING, text)
