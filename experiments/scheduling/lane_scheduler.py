"""Decides when each job starts on one host, and on which lane. It is given the time, and reads no clock."""

from collections import deque
from math import inf

from ...testbed.measurement import Measurement
from ...testbed.trial import Transport
from ..cells.cell import Cell
from ..trials.cost_estimates import estimated_cpu_s
from ..trials.from_cells import transport_of
from .jobs import Job, Round
from .rate_controller import RateController


class LaneScheduler:
    """Starts the waiting jobs in order, each on a free lane.

    Two starts are separated by the first job's estimated CPU time divided by the start rate, so that their
    bursts of computation do not collide. A lane is added whenever a job is waiting and none is free.
    """

    def __init__(self, rate_controller: RateController, max_lanes: int) -> None:
        self.rate_controller = rate_controller
        self.waiting: deque[Job] = deque()
        self._max_lanes = max_lanes
        # A testbed starts with one lane.
        self._lanes = 1
        self._free_lanes: dict[Transport | None, deque[int]] = {None: deque([0])}
        self._is_adding_lane = False
        self._running: dict[int, tuple[Job, float]] = {}
        self._next_start_s = -inf
        self._was_rate_limited = False
        self._extra_cpu_s: dict[tuple[str, str], float] = {}
        """For each profile variant, a moving average of the CPU time that exceeded the estimate."""

    def enqueue_jobs(self, jobs: Round) -> None:
        self.waiting.extend(jobs)

    def time_to_next_start_s(self, now_s: float) -> float:
        """Returns the time until the next job can start, which is infinite if there is no job or no free
        lane.
        """
        if not self.waiting or not self._free_lanes:
            return inf
        return max(0.0, self._next_start_s - now_s) if self._running else 0.0

    def start_due_job(self, now_s: float) -> tuple[int, Job] | None:
        """Returns the lane and the job that are to start now, or None if nothing can start yet."""
        if (wait_s := self.time_to_next_start_s(now_s)) > 0:
            self._was_rate_limited |= wait_s < inf
            return None
        job = self.waiting.popleft()
        # A lane that already has the job's transport settings is preferred, because changing its routes costs
        # more CPU time than everything else that Python does for a sample.
        if (transport := transport_of(job.sampled_cell)) not in self._free_lanes:
            transport = max(self._free_lanes, key=lambda other: len(self._free_lanes[other]))
        lane = self._free_lanes[transport].popleft()
        if not self._free_lanes[transport]:
            del self._free_lanes[transport]
        self._running[lane] = job, now_s
        self._next_start_s = now_s + self._estimated_cpu_s(job.sampled_cell) / self.rate_controller.start_rate
        return lane, job

    def finish_job(self, lane: int, measurement: Measurement, now_s: float) -> Job:
        job, started_s = self._running.pop(lane)
        self.rate_controller.record_sample(measurement, started_s, now_s)
        self._update_cpu_estimate(job.sampled_cell, measurement)
        self._free_lanes.setdefault(transport_of(job.sampled_cell), deque()).append(lane)
        return job

    def lane_to_add(self) -> Transport | None:
        """Returns the transport settings of a lane that should be added now, or None. Only one lane is built
        at a time.
        """
        if self._is_adding_lane or self._free_lanes or not self.waiting or self._lanes >= self._max_lanes:
            return None
        self._is_adding_lane = True
        return transport_of(self.waiting[0].sampled_cell)

    def register_new_lane(self, lane: int, transport: Transport) -> None:
        self._is_adding_lane = False
        self._lanes += 1
        self._free_lanes.setdefault(transport, deque()).append(lane)

    def record_load(self, load: float, now_s: float) -> None:
        self.rate_controller.record_load(load, self._was_rate_limited and bool(self._free_lanes), now_s)
        self._was_rate_limited = False

    def _estimated_cpu_s(self, cell: Cell) -> float:
        return estimated_cpu_s(cell) + self._extra_cpu_s.get((cell.profile, cell.variant), 0)

    def _update_cpu_estimate(self, cell: Cell, measurement: Measurement) -> None:
        """Learns how much CPU time a profile really takes.

        Otherwise the samples of a slow server would start too close together, and wait for the CPU behind
        each other.
        """
        spent_s = (measurement.client_cpu_ns + (measurement.server_cpu_ns or 0) - measurement.slept_ns) / 1e9
        extra_s, key = max(0, spent_s - estimated_cpu_s(cell)), (cell.profile, cell.variant)
        self._extra_cpu_s[key] = (self._extra_cpu_s.get(key, extra_s) + extra_s) / 2
