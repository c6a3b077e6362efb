"""Tests the round queue, the rate controller and the lane scheduler together, on a simulated clock."""

import heapq
import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import pytest
from made_up import measurement

from pqttlb.cli.progress import EtaEstimator
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.scheduling.lane_scheduler import LaneScheduler
from pqttlb.experiments.scheduling.rate_controller import RateController
from pqttlb.experiments.scheduling.round_queue import RoundQueue
from pqttlb.experiments.storage.pending import find_pending_samples
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.cost_estimates import estimated_cpu_s
from pqttlb.experiments.values.axes import INITCWND


@dataclass
class LaneUse:
    """A `LaneUse` records one job's time on a lane, and the start rate when it began."""

    lane: int
    job: Job
    gap_s: float
    start_s: float
    end_s: float
    start_rate: float


def sweep(**overrides):
    return load_sweep("quick", {"payload": [0, "50KiB", "150KiB"], **overrides})


def all_jobs(sweep):
    round_queue = RoundQueue(sweep, find_pending_samples(sweep, 0, None))
    return [job for jobs in iter(lambda: round_queue.take_round(0), None) for job in jobs]


def simulate(
    sweep,
    lanes=1000,
    duration_s=lambda job: 1.0,
    distortion_ms=lambda use: 0,
    load=lambda start_rate, now_s: 0,
    batches=False,
):
    """Runs a sweep on a simulated host, and returns every use of a lane in the order of their starts."""
    round_queue, rate_controller = (
        RoundQueue(sweep, find_pending_samples(sweep, 0, None)),
        RateController(cpus=2),
    )
    scheduler, now_s, next_load_s, ends, history, lane_count = (
        LaneScheduler(rate_controller, lanes, allows_batching=batches),
        0.0,
        1.0,
        [],
        [],
        1,
    )
    while round_queue.left:
        if not scheduler.waiting:
            scheduler.enqueue_jobs(round_queue.take_round(now_s) or [])
        if tcp := scheduler.lane_to_add():
            scheduler.register_new_lane(lane_count, tcp)
            lane_count += 1
        if started := scheduler.start_due_job(now_s):
            history.append(
                LaneUse(*started, now_s, now_s + duration_s(started.job), rate_controller.start_rate)
            )
            heapq.heappush(ends, (history[-1].end_s, len(history) - 1))
            continue
        wait_s = max(scheduler.time_to_next_start_s(now_s), scheduler.batch_interval_s)
        now_s = max(now_s + scheduler.batch_interval_s, min(ends[0][0], next_load_s, now_s + wait_s + 1e-9))
        if now_s >= next_load_s:
            scheduler.record_load(load(rate_controller.start_rate, now_s), 1, now_s)
            next_load_s += 1
        while ends and now_s >= ends[0][0]:
            use = history[heapq.heappop(ends)[1]]
            measured = measurement(1000 * (use.end_s - use.start_s), distortion_ns=1e6 * distortion_ms(use))
            round_queue.record_sample(scheduler.finish_job(use.lane, measured, now_s).cell, measured)
    return history


def duration_by_link(slow_s, fast_s=0.1):
    return lambda job: slow_s if job.cell.link == "slow" else fast_s


def test_no_cell_gets_ahead_of_another_on_its_link():
    jobs = all_jobs(sweep(samples=5))
    for link in ("fast", "slow"):
        assert [job.sample for job in jobs if job.cell.link == link] == [
            n for n in range(5) for _ in range(6)
        ]
    assert len(set(jobs)) == 60


def test_the_order_follows_from_the_seed_and_favours_no_cell():
    jobs = all_jobs(sweep(samples=600))
    assert jobs == all_jobs(sweep(samples=600))
    assert jobs != all_jobs(sweep(samples=600, seed=2))
    firsts = Counter(job.cell for job in jobs[::6])
    # Each cell should come first in 100 rounds, with a standard deviation of 9.1.
    assert len(firsts) == 12
    assert all(60 < count < 140 for count in firsts.values())


def test_every_job_runs_once_and_a_lane_carries_one_at_a_time():
    history = simulate(sweep(samples=10), lanes=8)
    assert Counter(use.job for use in history) == Counter(all_jobs(sweep(samples=10)))
    assert {use.lane for use in history} == set(range(8))
    for lane in range(8):
        uses = [use for use in history if use.lane == lane]
        assert all(before.end_s <= after.start_s for before, after in pairwise(uses))


def test_slow_samples_get_hundreds_of_lanes_and_fast_ones_a_few():
    slow, fast = (simulate(sweep(samples=100), duration_s=lambda job, s=s: s) for s in (5, 0.05))
    assert len({use.lane for use in slow}) > 300
    assert len({use.lane for use in fast}) < 30


def test_a_lane_mostly_keeps_its_routes():
    draws = random.Random(1)
    history = simulate(sweep(samples=200, initcwnd=[10, 20]), duration_s=lambda job: draws.uniform(0.1, 2))
    ordered = sorted(history, key=lambda use: use.lane)
    changes = sum(
        a.job.cell[INITCWND] != b.job.cell[INITCWND] for a, b in pairwise(ordered) if a.lane == b.lane
    )
    # If lanes were chosen at random, half of all samples would change their lane's routes.
    assert changes < len(history) / 5


def test_starts_are_staggered_and_more_so_after_a_large_payload():
    def gap_s(payload):
        history = simulate(sweep(samples=5, payload=payload), duration_s=lambda job: 10.0)
        return min(after.start_s - before.start_s for before, after in pairwise(history))

    assert 0.002 < gap_s("0B") < gap_s("1MiB") / 5


def test_batches_keep_the_start_rate_and_leave_the_spacing_to_the_client():
    single, batched = (
        simulate(sweep(samples=500), load=lambda start_rate, now_s: 0.9, batches=on) for on in (False, True)
    )
    assert batched[-1].start_s == pytest.approx(single[-1].start_s, rel=0.05)
    assert len({use.start_s for use in batched}) < len(batched) / 2
    assert not any(use.gap_s for use in single)
    assert 0.75 < sum(use.gap_s for use in batched) / batched[-1].start_s < 1


def test_slow_and_fast_links_mix_and_the_slow_one_leaves_no_tail():
    history = simulate(
        sweep(samples=1500), duration_s=duration_by_link(8), load=lambda start_rate, now_s: start_rate
    )
    ends = {use.job.cell.link: use.end_s for use in history}
    # Were both spread evenly, the slow link would end 8 s later.
    assert ends["slow"] < ends["fast"] + 4
    first_half = history[: len(history) // 2]
    assert all(len({use.job.cell.link for use in first_half[at : at + 60]}) == 2 for at in range(0, 8000, 60))


def test_the_start_rate_settles_where_the_short_samples_begin_to_be_distorted():
    """Half of all samples are on the slow link, where 2 ms of distortion are harmless."""
    history = simulate(
        sweep(samples=1500),
        duration_s=duration_by_link(2),
        distortion_ms=lambda use: 2 if use.start_rate > 0.8 else 0.1,
    )
    assert 0.65 < median(use.start_rate for use in history[len(history) // 2 :]) < 0.8


def test_rare_distortion_does_not_slow_a_run():
    draws = random.Random(1)
    history = simulate(
        sweep(samples=1500),
        duration_s=duration_by_link(2),
        distortion_ms=lambda use: 5 * (draws.random() < 0.02),
    )
    assert history[-1].start_rate > 3 * history[0].start_rate


def test_the_start_rate_backs_off_while_the_host_is_busy_and_recovers():
    history = simulate(
        sweep(samples=1500), load=lambda start_rate, now_s: 1 if 10 < now_s < 30 else start_rate / 2
    )
    before, during, after = (next(use.start_rate for use in history if use.start_s > s) for s in (10, 29, 60))
    assert during < before / 4
    assert after > 0.9 * before


def test_a_host_that_distorts_at_any_start_rate_still_finishes():
    history = simulate(sweep(samples=200), distortion_ms=lambda use: 100, load=lambda start_rate, now_s: 1)
    assert history[-1].end_s < 21 * sum(estimated_cpu_s(use.job.cell) for use in history)


def test_the_start_rate_does_not_wind_up_while_lanes_are_the_limit():
    history = simulate(sweep(samples=50), lanes=1)
    assert history[-1].start_rate == history[0].start_rate


def test_runs_that_share_a_machine_share_its_start_rate():
    alone, sharing = RateController(cpus=8), RateController(cpus=8)
    sharing.set_concurrent_run_count(4)
    assert sharing.start_rate == alone.start_rate / 4


def test_the_time_left_follows_the_rate_since_the_first_sample():
    countdown = EtaEstimator()
    assert countdown.progress_text(0, 1201, now_s=0) == "0 of 1,201 samples"
    countdown.progress_text(1, 1200, now_s=50)
    assert countdown.progress_text(101, 1100, now_s=60) == "101 of 1,201 samples, 0:01:50 left"
