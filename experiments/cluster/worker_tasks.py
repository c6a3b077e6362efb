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
from ...testbed.measurement import Measurement
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..scheduling.jobs import Job, Round
from ..scheduling.local_executor import open_local_executor
from ..scheduling.testbed_config import config_for
from ..sweeps.document import read_sweep
from ..values.table import Table

VISIT_S = 0.5
# Without a visit for so long, the client has gone.
_ABANDONED_S = 30.0

# A job as it travels: its cell's place in the sweep, and its number.
JobId = tuple[int, int]


@dataclass(frozen=True)
class WorkerConfig:
    sweep: dict[str, Any]
    folder: Path
    backend: str
    lanes: int
    capture: int
    chain_info: frozenset[ChainInfo]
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
    finished: list[tuple[JobId, Measurement]]


@dataclass
class _Outpost:
    rounds: deque[list[JobId]] = field(default_factory=deque[list[JobId]])
    finished: deque[tuple[JobId, Measurement]] = field(default_factory=deque[tuple[JobId, Measurement]])
    ends_s: float = field(default_factory=lambda: time.monotonic() + _ABANDONED_S)
    sharers: int = 1
    share: float = 0
    host: Host | None = None
    error: Exception | None = None

    def work(self, key: str, order: WorkerConfig) -> None:
        try:
            self._work(order)
        except Exception as error:
            # The client would take an OSError for the loss of this worker, and enlist it again.
            is_ours = isinstance(error, HostError | InputError | InstrumentError)
            self.error = error if is_ours else HostError(f"{type(error).__name__}: {error}")
            time.sleep(max(0, self.ends_s - time.monotonic()))
        finally:
            del _OUTPOSTS[key]

    def _work(self, order: WorkerConfig) -> None:
        sweep = read_sweep("", Table(order.sweep, ""), order.folder)
        places = {cell: place for place, cell in enumerate(sweep.cells)}

        def take(_now_s: float) -> Round | None:
            tickets = self.rounds.popleft() if self.rounds else []
            return [Job(sweep.cells[place], number) for place, number in tickets]

        config = config_for(sweep, order.backend, order.lanes, order.capture)
        if unlike := set(map(ChainInfo.of, config.chains.values())) - order.chain_info:
            raise InputError(f"its chain_file gives {unlike.pop()}: copy the client's file to it")
        with open_local_executor(sweep, config) as executor:
            self.host = executor.host
            while time.monotonic() < self.ends_s:
                executor.rate_controller.set_runs_on_machine(self.sharers)
                self.share = executor.rate_controller.share
                if finished := executor.step(take):
                    job, measurement = finished
                    self.finished.append(((places[job.cell], job.sample), measurement))


_OUTPOSTS: dict[str, _Outpost] = {}


def found(order: WorkerConfig) -> str:
    """Returns the key for later visits."""
    outpost = _OUTPOSTS[key := uuid.uuid4().hex] = _Outpost()
    threading.Thread(target=outpost.work, args=(key, order), daemon=True).start()
    return key


def visit(key: str, rounds: list[list[JobId]], sharers: int) -> Report | None:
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
