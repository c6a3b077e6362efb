import heapq
from collections import Counter
from itertools import pairwise

from pqttlb.cli.progress import Pace
from pqttlb.experiments.scheduler import Scheduler, jobs_in_order
from pqttlb.experiments.sweep_file import load_sweep


def sweep(**overrides):
    return load_sweep("quick", overrides)


def simulate(jobs, lanes, takes_s):
    """Each job's lane, start and end, on a simulated clock."""
    scheduler, now_s, ends, history = Scheduler(iter(jobs), lanes), 0.0, [], []
    while not scheduler.finished:
        if started := scheduler.start(now_s):
            heapq.heappush(ends, (now_s + takes_s, started[0]))
            history.append((*started, now_s, now_s + takes_s))
        elif ends[0][0] <= now_s + scheduler.wait_s(now_s):
            now_s, lane = heapq.heappop(ends)
            scheduler.finish(lane)
        else:
            now_s += scheduler.wait_s(now_s) + 1e-9
    return history


def test_no_cell_gets_ahead_of_another():
    jobs = list(jobs_in_order(sweep(samples=5)))
    assert [job.sample for job in jobs] == [n for n in range(5) for _ in range(12)]
    assert len(set(jobs)) == 60


def test_the_order_follows_from_the_seed_and_favours_no_cell():
    jobs = list(jobs_in_order(sweep(samples=1200)))
    assert jobs == list(jobs_in_order(sweep(samples=1200)))
    assert jobs != list(jobs_in_order(sweep(samples=1200, seed=2)))
    firsts = Counter(job.cell for job in jobs[::12])
    # 100 each, with a standard deviation of 9.6.
    assert len(firsts) == 12
    assert all(60 < count < 140 for count in firsts.values())


def test_every_job_runs_once_and_a_lane_carries_one_at_a_time():
    jobs = list(jobs_in_order(sweep(samples=10)))
    history = simulate(jobs, lanes=8, takes_s=1.0)
    assert [job for _, job, _, _ in history] == jobs
    for lane in range(8):
        uses = [(start, end) for used, _, start, end in history if used == lane]
        assert len(uses) == 15
        assert all(before[1] <= after[0] for before, after in pairwise(uses))


def test_starts_are_staggered_and_more_so_after_a_large_payload():
    def gap_s(payload):
        history = simulate(jobs_in_order(sweep(samples=5, payload=payload)), lanes=20, takes_s=10.0)
        return min(after[2] - before[2] for before, after in pairwise(history))

    assert 0.005 < gap_s("0B") < gap_s("1MiB") / 5


def test_the_time_left_follows_the_rate_since_the_first_sample():
    pace = Pace(total=1201)
    assert pace.status(0, now_s=0) == "0 of 1,201 samples"
    pace.status(1, now_s=50)
    assert pace.status(101, now_s=60) == "101 of 1,201 samples, 0:01:50 left"
