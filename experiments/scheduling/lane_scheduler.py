"""Decides when each job starts on one host, and on which lane. It is given the time, and reads no clock."""

from collections import deque
from functools import lru_cache
from math import inf
from typing import NamedTuple

from ...testbed.measurement import Measurement
from ...testbed.processes.batching import batch_interval_s
from ...testbed.trial import Transport
from ..cells.cell import Cell
from ..trials.cost_estimates import estimated_cpu_s
from ..trials.from_cells import transport_of
from .jobs import Job, Round
from .rate_controller import RateController

# The client spaces a batch of starts by this share of their gaps, so that it catches up after a delay.
_CLIENT_GAP_SHARE = 0.85
# The start rate counts as what limits a run if the gaps between the starts fill this share of the time.
_RATE_LIMITED_SHARE = 0.85
# One spare lane is kept for this many running samples, and no more than this many are being added at once.
_RUNNING_PER_SPARE_LANE, _MAX_LANES_BEING_ADDED = 32, 6


class Start(NamedTuple):
    """A job that is to start now, with its lane, and the gap that the client must leave after it."""

    lane: int
    job: Job
    gap_s: float


class LaneScheduler:
    """Starts the waiting jobs in order, each on a free lane.

    Two starts are separated by the first job's estimated CPU time divided by the start rate, so that their
    bursts of computation do not collide. A lane is added whenever a job is waiting and few are free.
    """

    def __init__(self, rate_controller: RateController, max_lanes: int, *, allows_batching: bool) -> None:
        self.rate_controller = rate_controller
        self.waiting: deque[Job] = deque()
        self._max_lanes, self._allows_batching = max_lanes, allows_batching
        # A testbed starts with one lane.
        self._lanes = 1
        self._free_lanes: dict[Transport | None, deque[int]] = {None: deque([0])}
        self._lanes_being_added = 0
        self._running: dict[int, tuple[Job, float]] = {}
        self._next_start_s = -inf
        self._gaps_s = 0.0
        """The sum of the gaps after the starts since the load was last recorded."""
        self._usual_cpu_s = lru_cache(maxsize=4096)(estimated_cpu_s)
        self._extra_cpu_s: dict[tuple[str, str], float] = {}
        """For each profile variant, a moving average of the CPU time that exceeded the estimate."""

    @property
    def batch_interval_s(self) -> float:
        """How long the caller may sleep through due starts and finished samples."""
        return batch_interval_s(len(self._running)) * self._allows_batching

    def enqueue_jobs(self, jobs: Round) -> None:
        self.waiting.extend(jobs)

    def time_to_next_start_s(self, now_s: float) -> float:
        """Returns the time until the next job can start, which is infinite if there is no job or no free
        lane.
        """
        if not self.waiting or not self._free_lanes:
            return inf
        return max(0.0, self._next_start_s - now_s) if self._running else 0.0

    def start_due_job(self, now_s: float) -> Start | None:
        if self.time_to_next_start_s(now_s) > 0:
            return None
        job = self.waiting.popleft()
        # A lane that already has the job's transport settings is preferred, because changing its routes costs
        # more CPU time than everything else that Python does for a sample.
        if (transport := transport_of(job.sampled_cell)) not in self._free_lanes:
            transport = max(self._free_lanes, key=lambda other: len(self._free_lanes[other]))
        # The lane that was used last has the most of its memory in the CPU's caches.
        lane = self._free_lanes[transport].pop()
        if not self._free_lanes[transport]:
            del self._free_lanes[transport]
        gap_s = self._estimated_cpu_s(job.sampled_cell) / self.rate_controller.start_rate
        self._gaps_s += gap_s * bool(self._running)
        # The starts that fell due while the caller slept keep their places, so batching lowers no rate.
        catch_up_s = 4 * self.batch_interval_s
        self._next_start_s = min(max(self._next_start_s, now_s - catch_up_s), now_s) + gap_s
        self._running[lane] = job, now_s
        return Start(lane, job, min(_CLIENT_GAP_SHARE * gap_s, catch_up_s))

    def finish_job(self, lane: int, measurement: Measurement, now_s: float) -> Job:
        job, started_s = self._running.pop(lane)
        self.rate_controller.record_sample(measurement, started_s, now_s)
        self._update_cpu_estimate(job.sampled_cell, measurement)
        self._free_lanes.setdefault(transport_of(job.sampled_cell), deque()).append(lane)
        return job

    def lane_to_add(self) -> Transport | None:
        """Returns the transport settings of a lane that should be added now, or None."""
        spare_lanes = self._lanes - len(self._running)
        if (
            not self.waiting
            or spare_lanes > len(self._running) // _RUNNING_PER_SPARE_LANE
            or self._lanes >= self._max_lanes
            or self._lanes_being_added >= _MAX_LANES_BEING_ADDED
        ):
            return None
        self._lanes += 1
        self._lanes_being_added += 1
        return transport_of(self.waiting[0].sampled_cell)

    def register_new_lane(self, lane: int, transport: Transport) -> None:
        self._lanes_being_added -= 1
        self._free_lanes.setdefault(transport, deque()).append(lane)

    def record_load(self, load: float, interval_s: float, now_s: float) -> None:
        self.rate_controller.record_load(load, self._gaps_s > _RATE_LIMITED_SHARE * interval_s, now_s)
        self._gaps_s = 0

    def _estimated_cpu_s(self, cell: Cell) -> float:
        return self._usual_cpu_s(cell) + self._extra_cpu_s.get((cell.profile, cell.variant), 0)

    def _update_cpu_estimate(self, cell: Cell, measurement: Measurement) -> None:
        """Learns how much CPU time a profile really takes.

        Otherwise the samples of a slow server would start too close together, and wait for the CPU behind
        each other.
        """
        spent_s = (measurement.client_cpu_ns + (measurement.server_cpu_ns or 0) - measurement.slept_ns) / 1e9
        extra_s, key = max(0, spent_s - self._usual_cpu_s(cell)), (cell.profile, cell.variant)
        self._extra_cpu_s[key] = (self._extra_cpu_s.get(key, extra_s) + extra_s) / 2
