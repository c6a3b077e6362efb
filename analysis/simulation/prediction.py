"""This module asks the TCP model for the times of a cell's connection.

The model is the Rust program in `analysis/model`, and knows nothing of TLS. This module describes a cell to
it as a link, TCP settings and the writes of each end, in one line of JSON, and gets one line of JSON back.
"""

import json
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import isnan, nan
from typing import NamedTuple

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.from_cells import link_of, tcp_settings_of
from ...experiments.values import axes
from ...testbed.binaries import installed_binaries
from ...testbed.chains import HOST_NAME, Flight
from ...testbed.errors import InstrumentError
from ...testbed.trial import Link, TcpSettings

# The model declines a cell that sets any axis but these, so a new axis is declined until it is listed here.
_SUPPORTED_AXES = (
    *(axes.RTT, axes.BANDWIDTH, axes.UPLINK, axes.QUEUE, axes.MTU, axes.PAYLOAD, axes.CONGESTION_CONTROL),
    *(axes.INITCWND, axes.CLIENT_INITCWND, axes.CLIENT_INITRWND),
    # The TLS axes act only through the sizes and CPU times of the flights, which come from a real handshake.
    *(axes.GROUP, axes.FALLBACK_GROUP, axes.HANDSHAKE, axes.STACK, axes.X25519, axes.CERTIFICATE_COMPRESSION),
    *(axes.SIGNATURE, axes.CHAIN, axes.ISSUERS, axes.CHAIN_FILE, axes.KEY_FILE),
    *(axes.CERTIFICATE, axes.PROOF_HASHES, axes.COSIGNERS, axes.SCTS, axes.OCSP, axes.INTERMEDIATES),
    *(axes.CLIENT_SIGNATURE, axes.CLIENT_CHAIN, axes.CLIENT_HELLO),
    # `why_outside_model` declines a user's server or endpoint separately, with a clearer reason.
    *(axes.SERVER_COMMAND, axes.ENDPOINT),
    # The shapes of loss and jitter have no effect on a link without loss or jitter.
    *(axes.LOSS_BURST, axes.JITTER_DISTRIBUTION),
)
_UNSUPPORTED_AXES = [axis for axis in axes.AXES if axis not in _SUPPORTED_AXES]
# These flights carry the two chains. They count from the end, where the last flight holds only tickets.
SERVER_CHAIN_FLIGHT, CLIENT_CHAIN_FLIGHT = -3, -2


@dataclass(frozen=True)
class Scenario:
    """A `Scenario` is one connection for the model to simulate: a cell, with the flights of its handshake."""

    cell: Cell
    flights: Sequence[Flight]
    """The handshake's flights alternate between client and server, and the client's hello comes first."""
    link: Link
    tcp: TcpSettings
    payload_bytes: int

    def with_flight_size(self, index: int, size_bytes: int) -> "Scenario":
        if flights := list(self.flights):
            flights[index] = Flight(size_bytes, flights[index].cpu_ns)
        return replace(self, flights=flights)


@dataclass(frozen=True)
class Prediction:
    """A `Prediction` holds the model's times for one connection, or the reason why the model gives none."""

    handshake_ms: float = nan
    ttfb_ms: float = nan
    ttlb_ms: float = nan
    outside_model: str = ""
    """`outside_model` says why the model declined the connection. It is empty if the times are given."""
    server_window_room_bytes: int = 0
    """The server could send this many bytes of the flight with its chain without waiting for an ACK."""
    client_window_room_bytes: int = 0
    """The client could send this many bytes of its last handshake flight without waiting for an ACK."""
    is_receive_window_limited: bool = False
    """The flag is set if the client's receive window ever stopped the server while its cwnd had room."""
    tls_handshake_ms: float = nan

    def time_ms(self, time: str) -> float:
        """Returns a time by its name in the summary, such as `ttlb`."""
        return getattr(self, f"{time}_ms")


class _SocketWrite(NamedTuple):
    """A `_SocketWrite` is one step of a simulated end, which waits for its peer, computes and then writes."""

    after_read_bytes: int
    """The step begins once the end has read this many bytes since the start of the connection."""
    cpu_ns: int
    size_bytes: int


@dataclass(frozen=True)
class _ModelRequest:
    """A `_ModelRequest` is one JSON line of the model's input. Each pair has the client's value first."""

    rtt_ns: int
    rate_bps: tuple[int, int]
    queue_packets: int
    segment_bytes: int
    initcwnd: tuple[int, int]
    receive_window_bytes: tuple[int, int]
    window_scale: int
    has_hystart: bool
    writes: tuple[list[_SocketWrite], list[_SocketWrite]]
    """These are the handshake's writes. The model adds the HTTP request and response itself."""
    host: str
    payload_bytes: int


@dataclass(frozen=True)
class _ModelReply:
    """A `_ModelReply` is one JSON line of the model's output. Its field names are the JSON keys."""

    outside_model: str | None
    """`outside_model` says why the model could not simulate the whole connection, or is None if it could."""
    client_write_times_ns: list[int]
    """The client made each of its writes at these times, in nanoseconds since `connect()`."""
    sendable_bytes: list[list[int]]
    """At each write of the client, and then of the server, this many bytes could leave without an ACK."""
    is_limited_by_client_window: bool


def scenario_for(cell: Cell, flights: Sequence[Flight]) -> Scenario:
    return Scenario(cell, flights, link_of(cell), tcp_settings_of(cell), cell[axes.PAYLOAD])


def predict_times(sweep: Sweep, scenarios: Iterable[Scenario]) -> list[Prediction]:
    """Returns a prediction for each scenario. A scenario outside the model gets only the reason."""
    reasons = [(scenario, why_outside_model(sweep, scenario)) for scenario in scenarios]
    simulated = iter(run_model([scenario for scenario, reason in reasons if not reason]))
    return [Prediction(outside_model=reason) if reason else next(simulated) for _, reason in reasons]


def run_model(scenarios: Sequence[Scenario]) -> list[Prediction]:
    """Simulates each scenario with the built-in server and no loss or jitter, whatever its cell asks for."""
    if not scenarios:
        return []
    requests = "".join(json.dumps(vars(_build_request(scenario))) + "\n" for scenario in scenarios)
    done = subprocess.run([installed_binaries().model], input=requests, capture_output=True, text=True)
    if done.returncode != 0:
        raise InstrumentError(f"the model failed: {done.stderr.strip()}")
    replies = (_ModelReply(**json.loads(line)) for line in done.stdout.splitlines())
    return list(map(_prediction_from_reply, replies, scenarios))


def tolerance_ms(measured_ms: float) -> float:
    """Returns how far a prediction may be from a measured time and still agree: 2%, but at least 2 ms."""
    return max(2.0, 0.02 * measured_ms)


def agrees_with_median(predicted_ms: float, median: Estimate) -> bool:
    """Returns whether a prediction is within the tolerance of a median's 95% interval."""
    low, high = (median.value if isnan(end) else end for end in (median.lo, median.hi))
    return low - tolerance_ms(median.value) <= predicted_ms <= high + tolerance_ms(median.value)


def why_outside_model(sweep: Sweep, scenario: Scenario) -> str:
    """Returns the reason why the model does not cover a scenario, or "" if the model can be tried."""
    cell, tcp = scenario.cell, scenario.tcp
    reasons = {
        **{f"it has {axis.key}": cell[axis] != axes.AXIS_DEFAULTS[axis] for axis in _UNSUPPORTED_AXES},
        "only cubic and reno are modelled": tcp.congestion_control not in ("cubic", "reno"),
        "netem is on the senders": sweep.placement == "sender",
        cell.server().outside_model: True,
        "it has another endpoint": cell[axes.ENDPOINT],
        "its handshake fails": not scenario.flights,
        "Linux sends smaller segments into a receive window of one": tcp.client_window_segments < 2,
    }
    return next((reason for reason, applies in reasons.items() if reason and applies), "")


def _build_request(scenario: Scenario) -> _ModelRequest:
    link, tcp = scenario.link, scenario.tcp
    return _ModelRequest(
        rtt_ns=link.rtt_ns,
        rate_bps=(link.rate_bps(is_up=True), link.rate_bps(is_up=False)),
        queue_packets=link.queue_packets,
        segment_bytes=tcp.segment_bytes,
        initcwnd=(tcp.client_initcwnd, tcp.initcwnd),
        receive_window_bytes=(tcp.client_window_bytes, tcp.server_window_bytes),
        window_scale=tcp.window_scale,
        has_hystart=tcp.congestion_control == "cubic",
        writes=_handshake_socket_writes(scenario.flights),
        host=HOST_NAME,
        payload_bytes=scenario.payload_bytes,
    )


def _handshake_socket_writes(flights: Sequence[Flight]) -> tuple[list[_SocketWrite], list[_SocketWrite]]:
    """Returns the client's and the server's writes during the handshake."""
    up, down = flights[::2], flights[1::2]
    read_by_server = list(accumulate(flight.size_bytes for flight in up))
    read_by_client = list(accumulate((flight.size_bytes for flight in down), initial=0))
    client = [_SocketWrite(read, f.cpu_ns, f.size_bytes) for read, f in zip(read_by_client, up, strict=False)]
    server = [
        _SocketWrite(read, f.cpu_ns, f.size_bytes) for read, f in zip(read_by_server, down, strict=True)
    ]
    return client, server


def _prediction_from_reply(reply: _ModelReply, scenario: Scenario) -> Prediction:
    is_limited = reply.is_limited_by_client_window
    if reply.outside_model:
        return Prediction(outside_model=reply.outside_model, is_receive_window_limited=is_limited)
    # The handshake ends at the client's last flight. The server's chain is in the flight before that.
    last = len(scenario.flights) // 2 - 1
    times_ms = [round(ns / 1e6, 2) for ns in reply.client_write_times_ns]
    ttfb_ms, ttlb_ms = times_ms[-2:] if scenario.payload_bytes else [times_ms[last]] * 2
    client_room, server_room = reply.sendable_bytes[0][last], reply.sendable_bytes[1][last - 1]
    connect_ms = times_ms[0] - scenario.flights[0].cpu_ns / 1e6
    return Prediction(
        times_ms[last],
        ttfb_ms,
        ttlb_ms,
        "",
        server_room,
        client_room,
        is_limited,
        times_ms[last] - connect_ms,
    )
