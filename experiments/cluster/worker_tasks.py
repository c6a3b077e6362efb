"""These functions run inside a Dask worker. They start a testbed in a background thread, poll it, and stop
it.
"""

import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...testbed.errors import HostError, InstrumentError
from ...testbed.hosts.host import Host, boot_id
from ...testbed.measurement import Measurement
from ..cells.cell import ChainKey
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..scheduling.active_run import ActiveRun
from ..scheduling.jobs import Job, Round
from ..scheduling.local_executor import open_local_executor
from ..scheduling.testbed_config import build_testbed_config
from ..sweeps.document import read_sweep, sweep_to_document
from ..values.table import Table

POLL_DURATION_S = 0.5
# A worker that has not been polled for this long assumes that the client has gone, and shuts its testbed
# down.
_CLIENT_TIMEOUT_S = 30.0

# A job travels between client and worker as its cell's index in the sweep and its sample number.
JobId = tuple[int, int]


@dataclass(frozen=True)
class WorkerConfig:
    """Everything that a worker needs to build its own testbed for the client's sweep."""

    sweep: dict[str, Any]
    folder: Path
    backend: str
    lanes: int
    capture: int
    chain_info: frozenset[ChainInfo]
    """The chains that the client built. A worker reads its own copies of the chain files, which must give the
    same chains.
    """
    stored_chains: Mapping[ChainKey, ChainInfo]
    """What a worker needs to rebuild the stand-ins of a sweep that comes from stored results."""

    @classmethod
    def from_run(cls, run: ActiveRun) -> Self:
        sweep, config = sweep_to_document(run.sweep, is_public=False), run.config
        chain_info = frozenset(map(ChainInfo.from_chains, config.chains.values()))
        folder, stored_chains = run.sweep.folder, run.sweep.stored_chains
        return cls(sweep, folder, config.backend, config.lanes, config.captures, chain_info, stored_chains)


@dataclass(frozen=True)
class WorkerStatus:
    """A worker's answer to one poll."""

    host: Host | None
    """The worker's host, or None while its testbed is still starting."""
    machine: str
    """An identifier that is the same for all workers that run on the same CPUs."""
    start_rate: float
    """The worker's current start rate, in estimated CPU seconds per second."""
    waiting: int
    """The number of rounds that the worker has been given and has not yet begun."""
    finished: list[tuple[JobId, Measurement]]


@dataclass
class _WorkerThread:
    """The background thread that runs a worker's testbed, and the state that it shares with
    `exchange_rounds_for_samples`.
    """

    rounds: deque[list[JobId]] = field(default_factory=deque[list[JobId]])
    finished: deque[tuple[JobId, Measurement]] = field(default_factory=deque[tuple[JobId, Measurement]])
    deadline_s: float = field(default_factory=lambda: time.monotonic() + _CLIENT_TIMEOUT_S)
    runs_on_machine: int = 1
    start_rate: float = 0
    host: Host | None = None
    error: Exception | None = None

    def run(self, key: str, worker_config: WorkerConfig) -> None:
        try:
            self._run_testbed(worker_config)
        except Exception as error:
            # The client would mistake an OSError for a lost connection, and would try this worker again and
            # again.
            is_ours = isinstance(error, HostError | InputError | InstrumentError)
            self.error = error if is_ours else HostError(f"{type(error).__name__}: {error}")
            time.sleep(max(0, self.deadline_s - time.monotonic()))
        finally:
            del _THREADS[key]

    def _run_testbed(self, worker_config: WorkerConfig) -> None:
        sweep = read_sweep("", Table(worker_config.sweep, ""), worker_config.folder)
        sweep = replace(sweep, stored_chains=worker_config.stored_chains)
        cell_indexes = {cell: index for index, cell in enumerate(sweep.cells)}

        def next_round(_now_s: float) -> Round | None:
            job_ids = self.rounds.popleft() if self.rounds else []
            return [Job(sweep.cells[index], number) for index, number in job_ids]

        config = build_testbed_config(
            sweep, worker_config.backend, worker_config.lanes, worker_config.capture
        )
        if different := set(map(ChainInfo.from_chains, config.chains.values())) - worker_config.chain_info:
            raise InputError(f"its chain_file gives {different.pop()}: copy the client's file to it")
        with open_local_executor(sweep, config) as executor:
            self.host = executor.host
            while time.monotonic() < self.deadline_s:
                executor.rate_controller.set_concurrent_run_count(self.runs_on_machine)
                self.start_rate = executor.rate_controller.start_rate
                for job, measurement in executor.start_and_collect_once(next_round):
                    self.finished.append(((cell_indexes[job.cell], job.sample), measurement))


_THREADS: dict[str, _WorkerThread] = {}


def start_worker_thread(worker_config: WorkerConfig) -> str:
    """Starts the background thread, and returns the key by which later tasks find it."""
    thread = _THREADS[key := uuid.uuid4().hex] = _WorkerThread()
    threading.Thread(target=thread.run, args=(key, worker_config), daemon=True).start()
    return key


def exchange_rounds_for_samples(
    key: str, rounds: list[list[JobId]], runs_on_machine: int
) -> WorkerStatus | None:
    """Queues more rounds, waits briefly, and returns the samples that have finished. Returns None if the
    thread no longer exists.
    """
    if (thread := _THREADS.get(key)) is None:
        return None
    thread.deadline_s, thread.runs_on_machine = time.monotonic() + _CLIENT_TIMEOUT_S, runs_on_machine
    thread.rounds.extend(rounds)
    time.sleep(POLL_DURATION_S)
    if thread.error:
        raise thread.error
    return WorkerStatus(
        thread.host,
        machine=f"{boot_id()} {sorted(os.sched_getaffinity(0))}",
        start_rate=thread.start_rate,
        waiting=len(thread.rounds),
        finished=[thread.finished.popleft() for _ in range(len(thread.finished))],
    )


def stop_worker_thread(key: str) -> None:
    if thread := _THREADS.get(key):
        thread.deadline_s = 0
