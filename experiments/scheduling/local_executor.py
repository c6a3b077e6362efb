"""Runs rounds on this host's testbed, by the real clock."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

from ...testbed.errors import ProgramError
from ...testbed.hosts.cpus import LoadMeter, usable_cpus
from ...testbed.measurement import Measurement
from ...testbed.messages import AddLane, TestbedConfig, TrialResult
from ...testbed.testbed import Testbed, open_testbed
from ..errors import InputError
from ..storage.writer import CompletedSample
from ..sweeps.sweep import Sweep
from ..trials.from_cells import trial_of
from .active_run import ActiveRun
from .jobs import Job, Round
from .lane_scheduler import LaneScheduler
from .rate_controller import RateController

_MAX_WAIT_S = 0.25
_LOAD_INTERVAL_S = 1.0


class LocalExecutor:
    """Connects a `LaneScheduler` to a running testbed. A local run has one, and so has each worker of a
    cluster.
    """

    def __init__(self, sweep: Sweep, testbed: Testbed, config: TestbedConfig) -> None:
        self.host = testbed.host
        self.rate_controller = RateController(usable_cpus())
        self._sweep, self._testbed = sweep, testbed
        self._scheduler = LaneScheduler(
            self.rate_controller, testbed.host.lanes, allows_batching=config.allows_batching
        )
        self._captures = config.captures
        self._meter = LoadMeter(testbed.supervisor_pid)
        self._next_load_s = time.monotonic() + _LOAD_INTERVAL_S

    def start_and_collect_once(
        self, next_round: Callable[[float], Round | None]
    ) -> list[tuple[Job, Measurement]]:
        """Starts the jobs that are due, then waits briefly, and returns the samples that have finished."""
        scheduler, now_s = self._scheduler, time.monotonic()
        if now_s >= self._next_load_s:
            scheduler.record_load(self._meter.read(), _LOAD_INTERVAL_S, now_s)
            self._next_load_s = now_s + _LOAD_INTERVAL_S
        self._fetch_round_if_none_waiting(next_round, now_s)
        while start := scheduler.start_due_job(now_s):
            trial = trial_of(self._sweep, start.job.cell, start.job.sample, self._captures, start.gap_s)
            self._testbed.start_trial(start.lane, trial)
            self._fetch_round_if_none_waiting(next_round, now_s)
        while transport := scheduler.lane_to_add():
            self._testbed.add_lane(transport)

        if interval_s := scheduler.batch_interval_s:
            self._testbed.flush()
            time.sleep(interval_s)
        wait_s = min(scheduler.time_to_next_start_s(time.monotonic()), _MAX_WAIT_S)
        finished: list[tuple[Job, Measurement]] = []
        while result := self._testbed.wait_for_result(wait_s):
            match result:
                case AddLane(lane, transport):
                    scheduler.register_new_lane(lane, transport)
                case TrialResult(lane, measurement):
                    finished.append((scheduler.finish_job(lane, measurement, time.monotonic()), measurement))
            wait_s = 0
        return finished

    def _fetch_round_if_none_waiting(self, next_round: Callable[[float], Round | None], now_s: float) -> None:
        if not self._scheduler.waiting:
            self._scheduler.enqueue_jobs(next_round(now_s) or [])


@contextmanager
def open_local_executor(sweep: Sweep, config: TestbedConfig) -> Generator[LocalExecutor]:
    try:
        with open_testbed(config) as testbed:
            yield LocalExecutor(sweep, testbed, config)
    except ProgramError as error:
        raise InputError(error) from None


def run_locally(run: ActiveRun) -> Generator[list[CompletedSample]]:
    """Yields the newly completed samples several times a second, until the caller has recorded the last one
    in the queue.
    """
    with open_local_executor(run.sweep, run.config) as executor:
        host = run.register_host(executor.host)
        while run.queue.left:
            finished = executor.start_and_collect_once(run.queue.take_round)
            yield [job.to_completed_sample(measurement, host) for job, measurement in finished]
