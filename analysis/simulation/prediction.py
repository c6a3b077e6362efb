"""The model's times for a cell. This turns a cell into writes and a link; `model/` plays them through."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import nan
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.from_cells import link_of, tcp_of
from ...experiments.values import axes
from ...testbed.binaries import installed_binaries
from ...testbed.chains import HOST_NAME, Flight
from ...testbed.errors import InstrumentError
from ...testbed.trial import Link, Tcp

# By those that are, so that a new axis is outside the model until it has been put in.
_NOT_MODELLED = [
    axis
    for axis in axes.AXES
    if axis
    not in (
        *(axes.RTT, axes.BANDWIDTH, axes.UPLINK, axes.QUEUE, axes.MTU, axes.PAYLOAD, axes.CONGESTION_CONTROL),
        *(axes.INITCWND, axes.CLIENT_INITCWND, axes.CLIENT_INITRWND),
        # These act only through the sizes and CPU times of the flights, which come from a real handshake.
        *(
            axes.GROUP,
            axes.FALLBACK_GROUP,
            axes.HANDSHAKE,
            axes.STACK,
            axes.X25519,
            axes.CERTIFICATE_COMPRESSION,
        ),
        *(axes.SIGNATURE, axes.CHAIN, axes.ISSUERS, axes.CHAIN_FILE, axes.KEY_FILE),
        *(axes.CLIENT_SIGNATURE, axes.CLIENT_CHAIN),
        # These are declined below, in words of their own.
        *(axes.SERVER_COMMAND, axes.ENDPOINT),
        # These do nothing without loss or jitter.
        *(axes.LOSS_BURST, axes.JITTER_DISTRIBUTION),
    )
]


@dataclass(frozen=True)
class Prediction:
    handshake_ms: float = nan
    ttfb_ms: float = nan
    ttlb_ms: float = nan
    outside_model: str = ""
    """Why there are no times."""
    server_room_bytes: int = 0
    """How much of the flight with the server's chain could leave at once."""
    client_room_bytes: int = 0
    """The same for the client's last flight."""
    is_held_by_client: bool = False
    """Whether the client's receive window ever stopped the server while its congestion window had room."""


@dataclass(frozen=True)
class Case:
    cell: Cell
    flights: Sequence[Flight]
    link: Link
    tcp: Tcp
    payload_bytes: int


def case_of(cell: Cell, flights: Sequence[Flight]) -> Case:
    return Case(cell, flights, link_of(cell), tcp_of(cell), cell[axes.PAYLOAD])


def predictions(sweep: Sweep, cases: Iterable[Case]) -> list[Prediction]:
    judged = [(case, objection_to(sweep, case)) for case in cases]
    played = iter(play([case for case, objection in judged if not objection]))
    return [Prediction(outside_model=why) if why else next(played) for _, why in judged]


def play(cases: Sequence[Case]) -> list[Prediction]:
    """What each would take with our own server, and no loss or jitter, whatever its cell has."""
    if not cases:
        return []
    requests = "".join(json.dumps(_request(case)) + "\n" for case in cases)
    done = subprocess.run([installed_binaries().model], input=requests, capture_output=True, text=True)
    if done.returncode != 0:
        raise InstrumentError(f"the model failed: {done.stderr.strip()}")
    return list(map(_read, map(json.loads, done.stdout.splitlines()), cases))


def objection_to(sweep: Sweep, case: Case) -> str:
    """Why the model is not tried for a case. Empty if it is."""
    cell = case.cell
    objections = {
        **{f"it has {axis.key}": cell[axis] != axes.AXIS_DEFAULTS[axis] for axis in _NOT_MODELLED},
        "only cubic and reno are modelled": case.tcp.congestion_control not in ("cubic", "reno"),
        "netem is on the senders": sweep.placement == "sender",
        cell.server().outside_model: True,
        "it has another endpoint": cell[axes.ENDPOINT],
        "its handshake fails": not case.flights,
        "Linux sends smaller segments into a receive window of one": case.tcp.client_window_segments < 2,
    }
    return next((why for why, holds in objections.items() if why and holds), "")


def _request(case: Case) -> dict[str, object]:
    link, tcp = case.link, case.tcp
    return {
        "rtt_ns": link.rtt_ns,
        "rate_bps": (link.rate_bps(is_up=True), link.rate_bps(is_up=False)),
        "queue_packets": link.queue_packets,
        "segment_bytes": tcp.segment_bytes,
        "initcwnd": (tcp.client_initcwnd, tcp.initcwnd),
        "receive_window_bytes": (tcp.client_window_bytes, tcp.server_window_bytes),
        "window_scale": tcp.window_scale,
        "has_hystart": tcp.congestion_control == "cubic",
        "writes": _writes(case.flights),
        "host": HOST_NAME,
        "payload_bytes": case.payload_bytes,
    }


def _writes(flights: Sequence[Flight]) -> list[list[tuple[int, int, int]]]:
    """For each end: once it has read so many bytes, it computes for so long, and writes so many."""
    up, down = flights[::2], flights[1::2]
    read_by_server = list(accumulate(flight.size_bytes for flight in up))
    read_by_client = list(accumulate((flight.size_bytes for flight in down), initial=0))
    client = [(read, own.cpu_ns, own.size_bytes) for read, own in zip(read_by_client, up, strict=False)]
    server = [(read, own.cpu_ns, own.size_bytes) for read, own in zip(read_by_server, down, strict=True)]
    return [client, server]


def _read(reply: dict[str, Any], case: Case) -> Prediction:
    is_held, turns = reply["is_limited_by_client_window"], len(case.flights) // 2
    if reply["outside_model"]:
        return Prediction(outside_model=reply["outside_model"], is_held_by_client=is_held)
    times_ms = [round(ns / 1e6, 2) for ns in reply["client_write_times_ns"]]
    handshake_ms = times_ms[turns - 1]
    ttfb_ms, ttlb_ms = times_ms[-2:] if case.payload_bytes else [handshake_ms] * 2
    client_rooms, server_rooms = reply["sendable_bytes"]
    return Prediction(
        handshake_ms, ttfb_ms, ttlb_ms, "", server_rooms[turns - 2], client_rooms[turns - 1], is_held
    )
