"""When each job starts on one host, and on which lane. It is told the time, and reads no clock."""

from collections import deque
from math import inf

from ...testbed.measurement import Measurement
from ...testbed.trial import Tcp
from ..cells.cell import Cell
from ..trials import cost_estimates
from ..trials.from_cells import tcp_of
from .jobs import Job, Round
from .rate_controller import RateController


class LaneScheduler:
    """Starts are spaced by their CPU time, so bursts do not collide. Lanes are added as that needs them."""

    def __init__(self, rate_controller: RateController, max_lanes: int) -> None:
        self.rate_controller = rate_controller
        self.waiting: deque[Job] = deque()
        self._most_lanes = max_lanes
        # A testbed starts with one lane.
        self._lanes = 1
        self._free: dict[Tcp | None, deque[int]] = {None: deque([0])}
        self._adding = False
        self._running: dict[int, tuple[Job, float]] = {}
        self._next_start_s = -inf
        self._held_back = False
        self._further_cpu_s: dict[tuple[str, str], float] = {}
        """By profile and variant: how far the ends' CPU time has lately exceeded the guess at it."""

    def add(self, jobs: Round) -> None:
        self.waiting.extend(jobs)

    def wait_s(self, now_s: float) -> float:
        """How long until a job can start. Infinite if that takes a lane, or a job."""
        if not self.waiting or not self._free:
            return inf
        return max(0.0, self._next_start_s - now_s) if self._running else 0.0

    def start(self, now_s: float) -> tuple[int, Job] | None:
        """The lane and the job to start now, if there is one."""
        if (wait_s := self.wait_s(now_s)) > 0:
            self._held_back |= wait_s < inf
            return None
        job = self.waiting.popleft()
        # Changing a lane's routes costs more than all else that Python does for a sample.
        tcp = tcp if (tcp := tcp_of(job.cell)) in self._free else max(self._free, key=self._count_free)
        lane = self._free[tcp].popleft()
        if not self._free[tcp]:
            del self._free[tcp]
        self._running[lane] = job, now_s
        self._next_start_s = now_s + self._cpu_s(job.cell) / self.rate_controller.share
        return lane, job

    def finish(self, lane: int, measurement: Measurement, now_s: float) -> Job:
        job, started_s = self._running.pop(lane)
        self.rate_controller.record_sample(measurement, started_s, now_s)
        self._learn_cpu(job.cell, measurement)
        self._free.setdefault(tcp_of(job.cell), deque()).append(lane)
        return job

    def lane_to_add(self) -> Tcp | None:
        """The settings of a lane to add now, if one is needed. One is built at a time."""
        if self._adding or self._free or not self.waiting or self._lanes >= self._most_lanes:
            return None
        self._adding = True
        return tcp_of(self.waiting[0].cell)

    def lane_added(self, lane: int, tcp: Tcp) -> None:
        self._adding = False
        self._lanes += 1
        self._free.setdefault(tcp, deque()).append(lane)

    def record_load(self, load: float, now_s: float) -> None:
        self.rate_controller.record_load(load, self._held_back and bool(self._free), now_s)
        self._held_back = False

    def _cpu_s(self, cell: Cell) -> float:
        return cost_estimates.cpu_s(cell) + self._further_cpu_s.get((cell.profile, cell.variant), 0)

    def _learn_cpu(self, cell: Cell, measurement: Measurement) -> None:
        """A server that computes for long would otherwise wait for the CPU behind copies of itself."""
        spent_s = (measurement.client_cpu_ns + (measurement.server_cpu_ns or 0)) / 1e9
        further_s, key = max(0, spent_s - cost_estimates.cpu_s(cell)), (cell.profile, cell.variant)
        self._further_cpu_s[key] = (self._further_cpu_s.get(key, further_s) + further_s) / 2

    def _count_free(self, tcp: Tcp | None) -> int:
        return len(self._free[tcp])
