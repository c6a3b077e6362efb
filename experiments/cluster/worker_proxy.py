"""Represents one Dask worker on the client's side of a cluster run."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distributed import KilledWorker, fire_and_forget  # pyright: ignore[reportUnknownVariableType]

from ...testbed.errors import HostError, InstrumentError
from ..errors import InputError
from ..scheduling.active_run import ActiveRun
from ..storage.writer import CompletedSample
from . import worker_tasks
from .in_flight import InFlightRounds

_TASK_TIMEOUT_S = 60.0
_RESULT_TIMEOUT_S = 5
# A worker is given enough rounds to stay busy for this many polls, so that it never runs dry between two.
_POLLS_AHEAD = 3


class WorkerLostError(Exception):
    """The worker has left the cluster, or has restarted and forgotten the run."""


class WorkerUnusableError(Exception):
    """The worker cannot run the sweep, so it is not tried again."""


class WorkerProxy:
    """The client's handle on one worker. It has one Dask task outstanding at a time, and never blocks on it.

    The first task checks the worker's version of pqttlb, the second starts its testbed, and all later ones
    poll.
    """

    def __init__(self, client: Any, worker: str, run: ActiveRun, in_flight: InFlightRounds) -> None:  # noqa: ANN401
        self._client, self._worker, self._run = client, worker, run
        self._version: str | None = None
        self._key: str | None = None
        self.in_flight = in_flight
        self.host_name: str | None = None
        self.machine: str | None = None
        # The version is fetched by a function of the standard library, which also runs on a worker that lacks
        # pqttlb.
        self._submit(version, "pqttlb")

    def poll(self, runs_on_machine: int) -> list[CompletedSample]:
        """If the outstanding task has finished, takes its result and submits the next task. Returns any newly
        completed samples.
        """
        if not self._task.done():
            if time.monotonic() - self._submitted_s > _TASK_TIMEOUT_S:
                raise WorkerLostError("it does not answer")
        elif self._version is None:
            self._version = self._task_result()
            if self._version != version("pqttlb"):
                raise WorkerUnusableError(f"it has pqttlb {self._version}: install {version('pqttlb')} there")
            self._submit(worker_tasks.start_worker_thread, worker_tasks.WorkerConfig.from_run(self._run))
        elif self._key is None:
            self._key = self._task_result()
            self._submit(worker_tasks.exchange_rounds_for_samples, self._key, [], runs_on_machine)
        else:
            status: worker_tasks.WorkerStatus = self._task_result()
            if status.host and not self.host_name:
                self.host_name = self._run.register_host(status.host)
            self.machine = status.machine
            backlog_cpu_s = _POLLS_AHEAD * worker_tasks.POLL_DURATION_S * status.start_rate
            rounds = self.in_flight.assign_rounds(self._run.queue, status.waiting, backlog_cpu_s)
            self._submit(worker_tasks.exchange_rounds_for_samples, self._key, rounds, runs_on_machine)
            finished = self.in_flight.collect_finished_rounds(status.finished)
            return [
                job.to_completed_sample(measurement, self.host_name or "") for job, measurement in finished
            ]
        return []

    def stop(self) -> None:
        if self._key and self._client.status == "running":
            self._submit(worker_tasks.stop_worker_thread, self._key)
            fire_and_forget(self._task)

    def _submit(self, function: Callable[..., object], *arguments: object) -> None:
        self._submitted_s = time.monotonic()
        # Dask searches a task's arguments for nested tasks, but not when they are wrapped in a `partial`.
        self._task: Any = self._client.submit(
            partial(function, *arguments), workers=[self._worker], pure=False
        )

    def _task_result(self) -> Any:  # noqa: ANN401
        try:
            result = self._task.result(timeout=_RESULT_TIMEOUT_S)
        except PackageNotFoundError:
            raise WorkerUnusableError("it lacks pqttlb: install it there") from None
        except (HostError, InputError, InstrumentError) as error:
            raise WorkerUnusableError(str(error)) from None
        except (CancelledError, KilledWorker, OSError):
            raise WorkerLostError("it has gone") from None
        if result is None:
            raise WorkerLostError("it has forgotten the run")
        return result
