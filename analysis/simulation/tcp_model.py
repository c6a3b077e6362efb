"""This module asks the model of TCP for the times of connections.

The model is the Rust program in `analysis/model`, and knows nothing of TLS. This module describes a cell to
it as a link, TCP settings and the writes of each end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...testbed.binaries import installed_binaries
from ...testbed.chains import HOST_NAME, Flight
from ...testbed.transports.tcp import TcpSettings
from .scenario import Prediction, Scenario, ask_model


class _SocketWrite(NamedTuple):
    """A `_SocketWrite` is one step of a simulated end, which waits for its peer, computes and then writes."""

    after_read_bytes: int
    """The step begins once the end has read this many bytes since the start of the connection."""
    cpu_ns: int
    size_bytes: int
    early_steps: list[tuple[int, int]]
    """The end computes for each of these times before that, once it has read that many bytes."""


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


def simulate(scenarios: Sequence[Scenario]) -> list[Prediction]:
    replies = ask_model([installed_binaries().model], (vars(_build_request(s)) for s in scenarios))
    return [
        _prediction_from_reply(_ModelReply(**reply), s) for reply, s in zip(replies, scenarios, strict=True)
    ]


def _build_request(scenario: Scenario) -> _ModelRequest:
    link, tcp = scenario.link, scenario.transport
    assert isinstance(tcp, TcpSettings)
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
    writes: tuple[list[_SocketWrite], list[_SocketWrite]] = [], []
    for index, flight in enumerate(flights):
        *earlier, received = [0, *(f.size_bytes for f in flights[1 - index % 2 : index : 2])]
        *early_steps, last = (
            (sum(earlier) + read_bytes, ns) for read_bytes, ns in flight.steps_after(received)
        )
        writes[index % 2].append(_SocketWrite(*last, flight.size_bytes, early_steps))
    return writes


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
