"""This module defines what the models of both transports are asked, and what they answer."""

import json
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.trials.from_cells import link_of, transport_of
from ...experiments.values import axes
from ...testbed.chains import Flight
from ...testbed.errors import InstrumentError
from ...testbed.trial import Link, Transport

# These flights carry the two chains. They count from the end, where the last flight holds only tickets.
SERVER_CHAIN_FLIGHT, CLIENT_CHAIN_FLIGHT = -3, -2


@dataclass(frozen=True)
class Scenario:
    """A `Scenario` is one connection for the model to simulate: a cell, with the flights of its handshake."""

    cell: Cell
    flights: Sequence[Flight]
    """The handshake's flights alternate between client and server, and the client's hello comes first."""
    link: Link
    transport: Transport
    payload_bytes: int

    def with_flight_size(self, index: int, size_bytes: int) -> "Scenario":
        if flights := list(self.flights):
            flights[index] = replace(flights[index], size_bytes=size_bytes)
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
    handshake_limits: frozenset[str] = frozenset()
    """Over QUIC, those of `amplification`, `window` and `pacing` that delayed the server's flight."""

    def time_ms(self, time: str) -> float:
        """Returns a time by its name in the summary, such as `ttlb`."""
        return getattr(self, f"{time}_ms")


def scenario_for(cell: Cell, flights: Sequence[Flight]) -> Scenario:
    slowed = flights
    if cell.is_slowed:
        slowed = [flight.stretched(cell.slowdowns[index % 2]) for index, flight in enumerate(flights)]
    return Scenario(cell, slowed, link_of(cell), transport_of(cell), cell[axes.PAYLOAD])


def ask_model(
    command: Sequence[str | Path], requests: Iterable[Mapping[str, object]]
) -> list[dict[str, Any]]:
    """Runs a program that answers each line of JSON with another."""
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run(command, input=lines, capture_output=True, text=True)
    if done.returncode != 0:
        raise InstrumentError(f"the model failed: {done.stderr.strip()}")
    return list(map(json.loads, done.stdout.splitlines()))
