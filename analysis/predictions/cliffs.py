"""This module finds a cell's cliff: the smallest chain whose flight overflows its sender's first window.

Past the cliff, the end of the flight waits for an ACK, which usually costs the handshake a round trip.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil, nan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.sweep_chains import SweepChains
from ...experiments.values.axes import AXES, PAYLOAD, TRANSPORT
from ...testbed.errors import ProfileError
from ...testbed.profile import Profile
from ...testbed.transports.tcp import TcpSettings
from ..simulation.prediction import predict_times
from ..simulation.scenario import CLIENT_CHAIN_FLIGHT, SERVER_CHAIN_FLIGHT, Prediction, scenario_for

# A longer chain may need more TLS records, so the search for the chain that fills a flight takes a few steps.
_CHAIN_SEARCH_STEPS = 3
NO_CHAIN = "it sends no chain"


@dataclass(frozen=True)
class Cliff:
    """A `Cliff` says at which chain size one end's flight starts to wait for an ACK, and what the wait costs.

    Every field keeps its default for an end that sends no chain.
    """

    cliff_bytes: int | None = None
    """A chain of this size is the smallest whose flight does not fit in the first window."""
    cost_ms: float = nan
    room_bytes: int | None = None
    """The cell's chain can grow by this much and still fit. The number is negative past the cliff."""
    min_initcwnd: int | None = None
    """A congestion window of this many segments is the smallest that holds the cell's own flight."""
    min_initrwnd: int | None = None
    """The smallest sufficient receive window is given only if the peer's is too small for the chain."""
    limiting_window: str | None = None
    """The limiting window is the one that sets the cliff, such as `initcwnd` or `client_initrwnd`."""
    outside_model: str = ""


@dataclass(frozen=True)
class ChainSender:
    """A `ChainSender` describes the server or the client as the end that sends a certificate chain."""

    flight_index: int
    chain_size_field: str
    """The field of this name holds the chain's size, both in `ChainInfo` and in `Profile`."""
    initcwnd_key: str
    peer_window_name: str
    payload_bytes: int
    """The client's flight delays nothing but the request, so the client's cliff is simulated with a
    payload of one byte. The request then takes one segment of the client's window too.
    """


SERVER_SENDER = ChainSender(SERVER_CHAIN_FLIGHT, "chain_bytes", "initcwnd", "client_initrwnd", 0)
CLIENT_SENDER = ChainSender(
    CLIENT_CHAIN_FLIGHT, "client_chain_bytes", "client_initcwnd", "the server's receive window", 1
)


def one_cell_per_distinct_handshake(cells: Sequence[Cell]) -> list[Cell]:
    """Keeps one of each group of cells that differ only in their payload, as they share one handshake."""
    by_handshake = {(c.profile, c.link_name, *(c[a] for a in AXES if a is not PAYLOAD)): c for c in cells}
    return list(by_handshake.values())


def find_cliffs(
    sweep: Sweep, chains: SweepChains, chain_info: dict[Cell, ChainInfo], sender: ChainSender
) -> dict[Cell, Cliff]:
    """Returns the cliff of one end for each cell over TCP in which that end sends a chain.

    The model runs three times: with a tiny flight, to learn how much the window holds, then with the largest
    flight that fits, and then with one byte more. The difference between the last two is the cliff's cost.
    """
    scenarios = [
        replace(scenario_for(cell, info.flights), payload_bytes=sender.payload_bytes)
        for cell, info in chain_info.items()
        if getattr(info, sender.chain_size_field) and cell[TRANSPORT] == TcpSettings.name
    ]

    def predict_with_flight_sizes(sizes: Sequence[int]) -> list[Prediction]:
        resized = (
            s.with_flight_size(sender.flight_index, size) for s, size in zip(scenarios, sizes, strict=True)
        )
        return predict_times(sweep, resized)

    is_server, tiny = sender is SERVER_SENDER, predict_with_flight_sizes([1] * len(scenarios))
    windows = [p.server_window_room_bytes if is_server else p.client_window_room_bytes for p in tiny]
    max_flights = [
        max(0, window - sender.payload_bytes * scenario.transport.segment_bytes)
        for scenario, window in zip(scenarios, windows, strict=True)
    ]
    fitting = predict_with_flight_sizes([max(1, size) for size in max_flights])
    overflowing = predict_with_flight_sizes([size + 1 for size in max_flights])
    cliffs: dict[Cell, Cliff] = {}
    with chains.open_handshake_runner() as handshake:
        for index, scenario in enumerate(scenarios):
            cell, tcp, fast, slow = scenario.cell, scenario.transport, fitting[index], overflowing[index]
            assert isinstance(tcp, TcpSettings)
            profile, info = chains.profiles[cell], chain_info[cell]
            if reason := NO_CHAIN if profile.tls.resumes else slow.outside_model:
                cliffs[cell] = Cliff(outside_model=reason)
                continue
            max_chain_bytes = largest_chain_bytes(profile, info, sender, max_flights[index], handshake)
            flight_bytes = info.flights[sender.flight_index].size_bytes
            segments = ceil(flight_bytes / tcp.segment_bytes) + sender.payload_bytes
            initcwnd, fits = getattr(tcp, sender.initcwnd_key), flight_bytes <= max_flights[index]
            is_peer_limited = windows[index] < initcwnd * tcp.segment_bytes
            needs_wider_initrwnd = is_server and not fits and flight_bytes > tcp.client_window_bytes
            cliffs[cell] = Cliff(
                cliff_bytes=max(0, max_chain_bytes + 1),
                cost_ms=round(slow.ttfb_ms - fast.ttfb_ms, 2),
                room_bytes=max_chain_bytes - getattr(info, sender.chain_size_field),
                # A flight can fit with more segments than initcwnd if an earlier flight has grown the window.
                min_initcwnd=min(segments, initcwnd) if fits else segments,
                min_initrwnd=ceil(flight_bytes / tcp.mss_bytes) if needs_wider_initrwnd else None,
                limiting_window=sender.peer_window_name if is_peer_limited else sender.initcwnd_key,
            )
    return cliffs


def largest_chain_bytes(
    profile: Profile,
    info: ChainInfo,
    sender: ChainSender,
    flight_bytes: int,
    handshake: Callable[[Profile], ChainInfo],
) -> int:
    """Returns the size of the chain that gives a flight of `flight_bytes`, found by in-memory handshakes.

    If no chain of that size can be made, the flight is taken to grow byte for byte with its chain.
    """
    size_bytes, field = 0, sender.chain_size_field
    with suppress(ProfileError, IndexError):
        for _ in range(_CHAIN_SEARCH_STEPS):
            size_bytes = getattr(info, field) + flight_bytes - info.flights[sender.flight_index].size_bytes
            info = handshake(profile.with_chain_sizes(**{field: size_bytes}))
    return size_bytes
