"""The client's side of one Dask worker's outpost: one task at a time, sent when the last has answered."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distributed import KilledWorker, fire_and_forget  # pyright: ignore[reportUnknownVariableType]

from ...testbed.errors import HostError, InstrumentError
from ...testbed.hosts.host import Host
from ..errors import InputError
from ..scheduling.round_queue import RoundQueue
from ..storage.writer import CompletedSample
from . import worker_tasks
from .in_flight import InFlightRounds

_PATIENCE_S = 60.0
_FETCH_S = 5
# A worker is dealt enough to last until the visit after the next.
_VISITS_AHEAD = 3


class WorkerLostError(Exception):
    """The worker has gone, or has forgotten the run."""


class WorkerUnusableError(Exception):
    """The worker cannot run the sweep."""


class WorkerProxy:
    def __init__(
        self, client: Any, worker: str, order: worker_tasks.WorkerConfig, in_flight: InFlightRounds
    ) -> None:  # noqa: ANN401
        self._client, self._worker, self._order = client, worker, order
        self._version: str | None = None
        self._key: str | None = None
        self.in_flight = in_flight
        self.host_name: str | None = None
        self.machine: str | None = None
        # By a function that any Python has, so that a lack of pqttlb is an answer too.
        self._ask(version, "pqttlb")

    def advance(
        self, round_queue: RoundQueue, join: Callable[[Host], str], sharers: int
    ) -> list[CompletedSample]:
        """If an answer has come, takes it and asks the next thing."""
        if not self._task.done():
            if time.monotonic() - self._asked_s > _PATIENCE_S:
                raise WorkerLostError("it does not answer")
        elif self._version is None:
            self._version = self._answer()
            if self._version != version("pqttlb"):
                raise WorkerUnusableError(f"it has pqttlb {self._version}: install {version('pqttlb')} there")
            self._ask(worker_tasks.found, self._order)
        elif self._key is None:
            self._key = self._answer()
            self._ask(worker_tasks.visit, self._key, [], sharers)
        else:
            report: worker_tasks.Report = self._answer()
            if report.host and not self.host_name:
                self.host_name = join(report.host)
            self.machine = report.machine
            rounds = self.in_flight.deal(
                round_queue, report.waiting, _VISITS_AHEAD * worker_tasks.VISIT_S * report.share
            )
            self._ask(worker_tasks.visit, self._key, rounds, sharers)
            return [
                job.completed(measured, self.host_name or "")
                for job, measured in self.in_flight.settle(report.finished)
            ]
        return []

    def leave(self) -> None:
        if self._key and self._client.status == "running":
            self._ask(worker_tasks.leave, self._key)
            fire_and_forget(self._task)

    def _ask(self, function: Callable[..., object], *arguments: object) -> None:
        self._asked_s = time.monotonic()
        # Inside a partial, Dask does not search the arguments for tasks of its own.
        self._task: Any = self._client.submit(
            partial(function, *arguments), workers=[self._worker], pure=False
        )

    def _answer(self) -> Any:  # noqa: ANN401
        try:
            answer = self._task.result(timeout=_FETCH_S)
        except PackageNotFoundError:
            raise WorkerUnusableError("it lacks pqttlb: install it there") from None
        except (HostError, InputError, InstrumentError) as error:
            raise WorkerUnusableError(str(error)) from None
        except (CancelledError, KilledWorker, OSError):
            raise WorkerLostError("it has gone") from None
        if answer is None:
            raise WorkerLostError("it has forgotten the run")
        return answer
