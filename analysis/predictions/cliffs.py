"""The chain size at which a flight no longer fits its sender's first window."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil, nan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.sweep_chains import SweepChains
from ...experiments.values.axes import AXES, PAYLOAD
from ...testbed.chains import Flight
from ...testbed.errors import ProfileError
from ...testbed.profile import Profile
from ..simulation.prediction import Case, Prediction, case_of, predictions

# Each comes nearer, as the number of records settles.
_ROUNDS = 3


@dataclass(frozen=True)
class Cliff:
    """Where one sender's flight begins to wait for an ACK. A sender with no chain has nothing here."""

    cliff_bytes: int | None = None
    """The smallest chain that does not fit."""
    cliff_cost_ms: float = nan
    room_bytes: int | None = None
    """By how much the cell's chain can grow. Negative past the cliff."""
    least_initcwnd: int | None = None
    least_initrwnd: int | None = None
    """Given only where the peer's receive window is too small for the cell's chain."""
    set_by: str | None = None
    """The key of the window that sets the cliff."""
    outside_model: str = ""


@dataclass(frozen=True)
class Sender:
    """One end, as the sender of a chain."""

    flight: int
    """The place of the flight with its chain, from the end. The last flight has only tickets."""
    chain: str
    """The field of `Profile` and of `Minted` with that chain's size."""
    initcwnd: str
    receive_window: str
    payload_bytes: int
    """The client's flight delays only a request, which then takes a segment of the window too."""
    room_bytes: Callable[[Prediction], int]


SERVER = Sender(-3, "chain_bytes", "initcwnd", "client_initrwnd", 0, lambda own: own.server_room_bytes)
CLIENT = Sender(
    -2,
    "client_chain_bytes",
    "client_initcwnd",
    "the server's receive window",
    1,
    lambda own: own.client_room_bytes,
)


def without_payloads(cells: Sequence[Cell]) -> list[Cell]:
    """Cells that differ only in their payload have the same handshake, so one of them stands for all."""
    keys = {
        (cell.profile, cell.link_name, *(cell[a] for a in AXES if a is not PAYLOAD)): cell for cell in cells
    }
    return list(keys.values())


def cliffs(
    sweep: Sweep,
    sweep_chains: SweepChains,
    chain_info: dict[Cell, ChainInfo],
    cells: Sequence[Cell],
    sender: Sender,
) -> dict[Cell, Cliff]:
    """Of the cells in which that end has a chain."""
    cases = [
        replace(case_of(cell, chain_info[cell].flights), payload_bytes=sender.payload_bytes)
        for cell in cells
        if getattr(chain_info[cell], sender.chain)
    ]

    def played(sizes: Sequence[int]) -> list[Prediction]:
        return predictions(
            sweep, (_with_flight(c, sender, size) for c, size in zip(cases, sizes, strict=True))
        )

    rooms = [sender.room_bytes(own) for own in played([1] * len(cases))]
    fitting = [
        max(0, room - sender.payload_bytes * case.tcp.segment_bytes)
        for case, room in zip(cases, rooms, strict=True)
    ]
    free, waiting = played([max(1, size) for size in fitting]), played([size + 1 for size in fitting])
    found: dict[Cell, Cliff] = {}
    with sweep_chains.open_handshaker() as handshake_info:
        for case, room_bytes, fitting_bytes, slow, fast in zip(
            cases, rooms, fitting, waiting, free, strict=True
        ):
            profile, own, segment_bytes = (
                sweep_chains.profiles[case.cell],
                chain_info[case.cell],
                case.tcp.segment_bytes,
            )
            if why := "it sends no chain" if profile.tls.handshake == "resumed" else slow.outside_model:
                found[case.cell] = Cliff(outside_model=why)
                continue
            largest_bytes = _largest_chain(profile, own, sender, fitting_bytes, handshake_info)
            flight_bytes, initcwnd = own.flights[sender.flight].size_bytes, getattr(case.tcp, sender.initcwnd)
            segments, fits = (
                ceil(flight_bytes / segment_bytes) + sender.payload_bytes,
                flight_bytes <= fitting_bytes,
            )
            is_narrow = room_bytes < initcwnd * segment_bytes
            needs_wider = sender is SERVER and not fits and flight_bytes > case.tcp.client_window_bytes
            found[case.cell] = Cliff(
                cliff_bytes=max(0, largest_bytes + 1),
                cliff_cost_ms=round(slow.ttfb_ms - fast.ttfb_ms, 2),
                room_bytes=largest_bytes - getattr(own, sender.chain),
                # An earlier flight may have grown the window.
                least_initcwnd=min(segments, initcwnd) if fits else segments,
                least_initrwnd=ceil(flight_bytes / case.tcp.mss_bytes) if needs_wider else None,
                set_by=sender.receive_window if is_narrow else sender.initcwnd,
            )
    return found


def _with_flight(case: Case, sender: Sender, size_bytes: int) -> Case:
    if not case.flights:
        return case
    flights = list(case.flights)
    flights[sender.flight] = Flight(size_bytes, flights[sender.flight].cpu_ns)
    return replace(case, flights=flights)


def _largest_chain(
    profile: Profile,
    own: ChainInfo,
    sender: Sender,
    flight_bytes: int,
    handshake_info: Callable[[Profile], ChainInfo],
) -> int:
    """Beyond the sizes that can be minted, a flight is taken to grow byte for byte with its chain."""
    size_bytes = 0
    with suppress(ProfileError, IndexError):
        for _ in range(_ROUNDS):
            size_bytes = getattr(own, sender.chain) + flight_bytes - own.flights[sender.flight].size_bytes
            own = handshake_info(profile.with_chain_sizes(**{sender.chain: size_bytes}))
    return size_bytes
