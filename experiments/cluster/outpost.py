"""A cluster run's part in a Dask worker: a testbed, kept at work between the client's visits."""

import os
import threading
import time
import uuid
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...testbed.errors import HostError, InstrumentError
from ...testbed.hosts.host import Host, boot_id
from ...testbed.trial import Measurement
from ..errors import InputError
from ..scheduling.agenda import Round
from ..scheduling.planning import plan_for
from ..scheduling.station import open_station
from ..storage.debts import Job
from ..sweeps.document import read_sweep
from ..sweeps.minted import Minted
from ..sweeps.table import Table

VISIT_S = 0.5
# Without a visit for so long, the client has gone.
_ABANDONED_S = 30.0

# A job as it travels: its cell's place in the sweep, and its number.
Ticket = tuple[int, int]


@dataclass(frozen=True)
class Order:
    sweep: dict[str, Any]
    folder: Path
    backend: str
    lanes: int
    capture: int
    minted: frozenset[Minted]
    """A worker reads its own chain files, which must give the same."""


@dataclass(frozen=True)
class Report:
    host: Host | None
    """None until the testbed stands."""
    machine: str
    """The same for workers that use the same CPUs."""
    share: float
    """Its pace."""
    waiting: int
    """Rounds that it has not begun."""
    finished: list[tuple[Ticket, Measurement]]


@dataclass
class _Outpost:
    rounds: deque[list[Ticket]] = field(default_factory=deque[list[Ticket]])
    finished: deque[tuple[Ticket, Measurement]] = field(default_factory=deque[tuple[Ticket, Measurement]])
    ends_s: float = field(default_factory=lambda: time.monotonic() + _ABANDONED_S)
    sharers: int = 1
    share: float = 0
    host: Host | None = None
    error: Exception | None = None

    def work(self, key: str, order: Order) -> None:
        try:
            self._work(order)
        except Exception as error:
            # The client would take an OSError for the loss of this worker, and enlist it again.
            is_ours = isinstance(error, HostError | InputError | InstrumentError)
            self.error = error if is_ours else HostError(f"{type(error).__name__}: {error}")
            time.sleep(max(0, self.ends_s - time.monotonic()))
        finally:
            del _OUTPOSTS[key]

    def _work(self, order: Order) -> None:
        sweep = read_sweep("", Table(order.sweep, ""), order.folder)
        places = {cell: place for place, cell in enumerate(sweep.cells)}

        def take(_now_s: float) -> Round | None:
            tickets = self.rounds.popleft() if self.rounds else []
            return [Job(sweep.cells[place], number) for place, number in tickets]

        plan = plan_for(sweep, order.backend, order.lanes, order.capture)
        if unlike := set(map(Minted.of, plan.chains.values())) - order.minted:
            raise InputError(f"its chain_file gives {unlike.pop()}: copy the client's file to it")
        with open_station(sweep, plan) as station:
            self.host = station.host
            while time.monotonic() < self.ends_s:
                station.pace.share_with(self.sharers)
                self.share = station.pace.share
                if finished := station.step(take):
                    job, measurement = finished
                    self.finished.append(((places[job.cell], job.sample), measurement))


_OUTPOSTS: dict[str, _Outpost] = {}


def found(order: Order) -> str:
    """Returns the key for later visits."""
    outpost = _OUTPOSTS[key := uuid.uuid4().hex] = _Outpost()
    threading.Thread(target=outpost.work, args=(key, order), daemon=True).start()
    return key


def visit(key: str, rounds: list[list[Ticket]], sharers: int) -> Report | None:
    """Leaves more rounds, stays a moment, and takes what has finished. None if the outpost is gone."""
    if (outpost := _OUTPOSTS.get(key)) is None:
        return None
    outpost.ends_s, outpost.sharers = time.monotonic() + _ABANDONED_S, sharers
    outpost.rounds.extend(rounds)
    time.sleep(VISIT_S)
    if outpost.error:
        raise outpost.error
    return Report(
        outpost.host,
        machine=f"{boot_id()} {sorted(os.sched_getaffinity(0))}",
        share=outpost.share,
        waiting=len(outpost.rounds),
        finished=[outpost.finished.popleft() for _ in range(len(outpost.finished))],
    )


def leave(key: str) -> None:
    if outpost := _OUTPOSTS.get(key):
        outpost.ends_s = 0
