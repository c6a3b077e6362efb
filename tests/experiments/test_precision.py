"""Tests how a sweep's `precision` stops a link early, with made-up samples."""

import random
from math import inf

from hypothesis import given
from hypothesis import strategies as st
from made_up import measurement, pretend_run, sweep_of

from pqttlb.analysis import export, summary
from pqttlb.experiments.scheduling.round_queue import RoundQueue
from pqttlb.experiments.statistics.precision import can_still_reach_precision, next_precision_checkpoint
from pqttlb.experiments.storage.pending import find_pending_samples
from pqttlb.experiments.values.axes import LOSS

SWEEP = 'samples = 1000\nprecision = "2%"\nloss = ["0%", "1%", "9%"]'


def ttlb_ms(job):
    """Returns a made-up TTLB. Only pq's times vary: a little at 1% loss, and beyond any precision at 9%."""
    spread = {0: 0, 0.01: 15, 0.09: 1000}[job.cell[LOSS]] * (job.cell.profile == "pq")
    return 100 + spread * random.Random(job.sample).random()


def test_checkpoints_double_from_80():
    assert [next_precision_checkpoint(n) for n in (0, 79, 80, 159, 160, 320)] == [80, 80, 160, 160, 320, 640]


def test_a_links_profiles_stop_together_once_all_are_precise(tmp_path):
    pretend_run(tmp_path, SWEEP, ttlb_ms)
    cells = summary(tmp_path / "results")
    steady, _, middling, *_ = cells["n"]
    assert cells["n"].tolist() == [80, 80, middling, middling, 1000, 1000]
    assert steady < middling < 1000
    for name in ("ttlb_p50_ms", "ttlb_p75_ms", "ttlb_p90_ms"):
        assert all((cells[name + end] / cells[name] - 1).abs()[:5].max() <= 0.02 for end in ("_lo", "_hi"))
    assert cells["warnings"].tolist() == [""] * 5 + [
        "1000 samples did not give a precision of 2%: allow more"
    ]


def test_an_interrupted_run_stops_where_an_unbroken_one_does(tmp_path):
    (whole := tmp_path / "whole").mkdir()
    pretend_run(whole, SWEEP, ttlb_ms)
    for lost in (7, 70, 140):
        pretend_run(tmp_path, SWEEP, ttlb_ms, lose=lambda job, lost=lost: job.sample % lost == lost - 1)
        assert summary(tmp_path / "results")["warnings"].str.contains("not finished").any()
    pretend_run(tmp_path, SWEEP, ttlb_ms)
    ours, theirs = (export(folder / "results").drop(columns="redone") for folder in (tmp_path, whole))
    assert ours.equals(theirs)
    assert pretend_run(tmp_path, SWEEP, ttlb_ms) == []


def test_a_higher_cap_goes_only_to_the_links_that_need_it(tmp_path):
    pretend_run(tmp_path, SWEEP, ttlb_ms)
    more = pretend_run(tmp_path, SWEEP.replace("1000", "1100"), ttlb_ms)
    assert (len(more), {job.cell[LOSS] for job in more}) == (200, {0.09})


def test_a_link_waits_for_a_straggler_only_if_that_could_decide(tmp_path):
    sweep = sweep_of(tmp_path, 'precision = "2%"\n[tls.a]')

    def releases_more_rounds(ttlb_ms):
        round_queue = RoundQueue(sweep, find_pending_samples(sweep, 0, None))
        _straggler, *rest = [job for jobs in iter(lambda: round_queue.take_round(0), None) for job in jobs]
        for job in rest:
            round_queue.record_sample(job.cell, measurement(ttlb_ms(job)))
        return round_queue.take_round(0) is not None

    assert releases_more_rounds(lambda job: 100 + job.sample)
    assert not releases_more_rounds(lambda job: 100)


@given(st.lists(st.sampled_from([97, 100, 100, 100, 101, 103, inf]), max_size=12), st.integers(0, 12))
def test_no_straggler_overturns_a_decision_to_go_on(outliers, outstanding):
    times = [100] * (120 - len(outliers)) + outliers
    if can_still_reach_precision(times, 0, 0.02):
        assert can_still_reach_precision(times[: len(times) - outstanding], outstanding, 0.02)
        assert can_still_reach_precision(times[outstanding:], outstanding, 0.02)
