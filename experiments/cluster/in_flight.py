"""The rounds that one worker of a cluster has been dealt. A round counts only once all of it is back."""

import time
from collections import deque
from dataclasses import dataclass, field

from ...testbed.measurement import Measurement
from ..scheduling.jobs import Job, Round
from ..scheduling.round_queue import RoundQueue
from ..sweeps.sweep import Sweep
from ..trials import cost_estimates
from .worker_tasks import JobId


@dataclass(eq=False)
class _Entry:
    jobs: Round
    finished: list[tuple[Job, Measurement]] = field(default_factory=list[tuple[Job, Measurement]])


class InFlightRounds:
    def __init__(self, sweep: Sweep) -> None:
        self._places = {cell: place for place, cell in enumerate(sweep.cells)}
        self._entries: dict[_Entry, None] = {}
        self._awaited: dict[JobId, tuple[_Entry, Job]] = {}
        self._waiting_cpu_s: deque[float] = deque()

    def deal(self, round_queue: RoundQueue, waiting: int, cpu_s: float) -> list[list[JobId]]:
        """Takes rounds until those that wait at the worker come to so much guessed CPU time."""
        while len(self._waiting_cpu_s) > waiting:
            self._waiting_cpu_s.popleft()
        cpu_s -= sum(self._waiting_cpu_s)
        dealt: list[list[JobId]] = []
        while cpu_s > 0 and (jobs := round_queue.take(time.monotonic())):
            self._entries[entry := _Entry(jobs)] = None
            tickets = {(self._places[job.cell], job.sample): (entry, job) for job in jobs}
            self._awaited |= tickets
            dealt.append(list(tickets))
            self._waiting_cpu_s.append(sum(cost_estimates.cpu_s(job.cell) for job in jobs))
            cpu_s -= self._waiting_cpu_s[-1]
        return dealt

    def settle(self, finished: list[tuple[JobId, Measurement]]) -> list[tuple[Job, Measurement]]:
        """Returns the samples of the rounds that these complete."""
        whole: list[tuple[Job, Measurement]] = []
        for ticket, measurement in finished:
            entry, job = self._awaited.pop(ticket)
            entry.finished.append((job, measurement))
            if len(entry.finished) == len(entry.jobs):
                del self._entries[entry]
                whole += entry.finished
        return whole

    def requeue(self, round_queue: RoundQueue) -> None:
        for entry in self._entries:
            round_queue.requeue(entry.jobs)
