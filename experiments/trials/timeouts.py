"""Computes how long one sample of a cell may take before it counts as a timeout."""

from math import ceil, log2, sqrt

from ...testbed.transports.tcp import TcpSettings
from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from ..values import axes

DEFAULT_TIMEOUT_NS = 60 * 10**9
# No handshake flight with an unpadded chain is much larger than this.
_LARGE_FLIGHT_BYTES = 2**15
_MIN_RTO_S = 0.2
_SAFETY_FACTOR = 4
# An end computes for about this long with the slowest algorithms that the TLS libraries have.
_LONG_COMPUTING_S = 0.005


def timeout_ns(sweep: Sweep, cell: Cell) -> int:
    """Returns the sweep's timeout, or else four times a pessimistic estimate of the cell's TTLB, in whole
    minutes.

    A resumed run computes the timeout again, so changing this formula changes the meaning of stored cells.
    """
    if sweep.timeout_ns is not None:
        return sweep.timeout_ns
    if cell.mixed and cell.draws:
        return max(timeout_ns(sweep, sampled) for sampled in set(cell.sampled_cells()))
    up_bytes = (cell[axes.CLIENT_CHAIN] or _LARGE_FLIGHT_BYTES) if cell[axes.CLIENT_SIGNATURE] else 0
    workload, connections = cell.workload, cell.workload.max_connections
    up_bytes = up_bytes * connections + workload.upload_bytes
    down_bytes = (cell[axes.CHAIN] or _LARGE_FLIGHT_BYTES) * connections + workload.response_bytes
    segments, loss = (up_bytes + down_bytes) / cell[axes.MTU], cell[axes.LOSS]
    # Under loss, the congestion window is about 1.2 / √loss segments (Mathis et al.), and each window may
    # wait for an RTO.
    round_trips = 4 + log2(1 + segments / cell[axes.INITCWND]) + segments * sqrt(loss) / 1.2
    round_trips += cell[axes.REQUESTS] - 1
    waiting_s = round_trips * (cell[axes.RTT] / 1e9 + _MIN_RTO_S * bool(loss))
    waiting_s += computing_s(sweep, cell, _LONG_COMPUTING_S)
    waiting_s += sum(named.contents.longest_gap_ms for a in axes.TRACE_AXES if (named := cell[a])) / 1000
    minutes = ceil(_SAFETY_FACTOR * (waiting_s + serialisation_s(cell, up_bytes, down_bytes)) / 60)
    return min(max(1, minutes) * DEFAULT_TIMEOUT_NS, axes.MAX_TIMEOUT_NS)


def computing_s(sweep: Sweep, cell: Cell, native_s: float) -> float:
    """Roughly estimates what schemes and slowdowns add to a connection, if each end also computes for
    `native_s` with the library's own algorithms.
    """
    verified = 3 + (cell[axes.SCTS] or 0) + (cell[axes.COSIGNERS] or 0) + len(cell[axes.ISSUERS] or ())
    client_ns = server_ns = 0
    for scheme in map(sweep.schemes.__getitem__, cell.scheme_names):
        first, second, *third = scheme.times_ns
        if scheme.is_kem:
            client_ns, server_ns = client_ns + first + sum(third), server_ns + second
            continue
        if scheme.name == cell[axes.CLIENT_SIGNATURE]:
            client_ns, server_ns = client_ns + first, server_ns + 3 * second
        client_ns += verified * second
        server_ns += first * (scheme.name == cell[axes.SIGNATURE])
    ends = zip((client_ns, server_ns), cell.slowdowns, strict=True)
    return sum(ns / 1e9 * factor + native_s * (factor - 1) for ns, factor in ends)


def serialisation_s(cell: Cell, up_bytes: int, down_bytes: int) -> float:
    """Returns the serialisation delay of this much data. On a narrow uplink, the ACKs may take longer than
    the data.
    """
    tcp, down_bps = TcpSettings(mtu=cell[axes.MTU]), cell[axes.BANDWIDTH]
    frame_bytes, up_bps = tcp.segment_bytes + tcp.header_bytes, cell[axes.UPLINK] or down_bps
    segment_down_s = 8 * max(frame_bytes / down_bps, tcp.header_bytes / 2 / up_bps)
    return (down_bytes * segment_down_s + up_bytes * 8 * frame_bytes / up_bps) / tcp.segment_bytes
