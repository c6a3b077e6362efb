"""Which sample starts when, and on which lane. It is told the time, and reads no clock."""

import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from .axes import MTU, PAYLOAD
from .sweep import Cell, Sweep

DEFAULT_LANES = 32
MOST_LANES = 1000

# Starts are spaced by a generous guess at each sample's CPU time, over this share of one core. That
# staggers the lanes, and keeps short connections from filling the processor however many lanes there are.
_CPU_SHARE = 0.3
_CPU_S_A_SAMPLE = 3e-3
_CPU_S_A_SEGMENT = 30e-6


@dataclass(frozen=True)
class Job:
    cell: Cell
    sample: int


def jobs_in_order(sweep: Sweep) -> Iterator[Job]:
    """Round by round: sample 0 of every cell in random order, then sample 1 in another, and so on.

    Whatever the host does over time then falls on all cells alike.
    """
    order, cells = random.Random(sweep.seed), list(sweep.cells)
    for sample in range(sweep.samples):
        order.shuffle(cells)
        yield from (Job(cell, sample) for cell in cells)


class Scheduler:
    def __init__(self, jobs: Iterator[Job], lanes: int) -> None:
        self._jobs = jobs
        self._next = next(jobs, None)
        self._free = deque(range(lanes))
        self._running: dict[int, Job] = {}
        self._next_start_s = -float("inf")

    @property
    def finished(self) -> bool:
        return self._next is None and not self._running

    def wait_s(self, now_s: float) -> float:
        """How long until a job can start. Infinite if that takes a lane to finish, or none is left."""
        if self._next is None or not self._free:
            return float("inf")
        return max(0.0, self._next_start_s - now_s) if self._running else 0.0

    def start(self, now_s: float) -> tuple[int, Job] | None:
        """The lane and the job to start now, if there is one."""
        if self._next is None or self.wait_s(now_s) > 0:
            return None
        lane, job, self._next = self._free.popleft(), self._next, next(self._jobs, None)
        self._running[lane] = job
        cpu_s = _CPU_S_A_SAMPLE + _CPU_S_A_SEGMENT * job.cell[PAYLOAD] / job.cell[MTU]
        self._next_start_s = now_s + cpu_s / _CPU_SHARE
        return lane, job

    def finish(self, lane: int) -> Job:
        self._free.append(lane)
        return self._running.pop(lane)
