"""Tracks the rounds that one cluster worker has been given and has not yet completed."""

import time
from collections import deque
from dataclasses import dataclass, field

from ...testbed.measurement import Measurement
from ..scheduling.jobs import Job, Round
from ..scheduling.round_queue import RoundQueue
from ..sweeps.sweep import Sweep
from ..trials.cost_estimates import estimated_cpu_s
from .worker_tasks import JobId


@dataclass(eq=False)
class _RoundInFlight:
    """A round that a worker is measuring, with the samples that have come back so far."""

    jobs: Round
    finished: list[tuple[Job, Measurement]] = field(default_factory=list[tuple[Job, Measurement]])


class InFlightRounds:
    """The unfinished rounds of one worker.

    A round is stored only when all its samples are back. If the worker is lost, the whole round is repeated
    on another, so the profiles that are compared always run on the same host.
    """

    def __init__(self, sweep: Sweep) -> None:
        self._cell_indexes = {cell: index for index, cell in enumerate(sweep.cells)}
        self._rounds: dict[_RoundInFlight, None] = {}
        self._unfinished_jobs: dict[JobId, tuple[_RoundInFlight, Job]] = {}
        self._waiting_cpu_s: deque[float] = deque()

    def assign_rounds(self, round_queue: RoundQueue, waiting: int, cpu_s: float) -> list[list[JobId]]:
        """Takes rounds from the queue until the worker's backlog amounts to `cpu_s` of estimated CPU time.

        `waiting` is the number of rounds that the worker has not yet begun.
        """
        while len(self._waiting_cpu_s) > waiting:
            self._waiting_cpu_s.popleft()
        cpu_s -= sum(self._waiting_cpu_s)
        assigned: list[list[JobId]] = []
        while cpu_s > 0 and (jobs := round_queue.take_round(time.monotonic())):
            self._rounds[round_ := _RoundInFlight(jobs)] = None
            job_ids = {(self._cell_indexes[job.cell], job.sample): (round_, job) for job in jobs}
            self._unfinished_jobs |= job_ids
            assigned.append(list(job_ids))
            self._waiting_cpu_s.append(sum(estimated_cpu_s(job.cell) for job in jobs))
            cpu_s -= self._waiting_cpu_s[-1]
        return assigned

    def collect_finished_rounds(
        self, finished: list[tuple[JobId, Measurement]]
    ) -> list[tuple[Job, Measurement]]:
        """Records finished samples, and returns all samples of the rounds that are complete with them."""
        completed: list[tuple[Job, Measurement]] = []
        for job_id, measurement in finished:
            round_, job = self._unfinished_jobs.pop(job_id)
            round_.finished.append((job, measurement))
            if len(round_.finished) == len(round_.jobs):
                del self._rounds[round_]
                completed += round_.finished
        return completed

    def requeue(self, round_queue: RoundQueue) -> None:
        for round_ in self._rounds:
            round_queue.requeue(round_.jobs)
