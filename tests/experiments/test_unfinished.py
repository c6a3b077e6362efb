"""A run that is cut short lacks its slowest samples. By simulation, its intervals hold the truth even so."""

import numpy as np
import pytest
from command import pqttlb
from made_up import HOST, measurement, pretend_run, sizes_of, sweep_of
from test_coverage import covers

from pqttlb.analysis import export, summary
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.statistics.estimates import Estimate, percentile
from pqttlb.experiments.storage.writer import write_results

RUNS, SAMPLES = 500, 300
# 95%, less three standard errors of so many runs.
LEAST = 0.92


def lossy(shares):
    """As under 10% loss: a step for a tail loss probe, and one for each lost SYN."""
    return 70 + np.array([0, 250, 1000, 3000])[np.searchsorted([0.6, 0.72, 0.95], shares)] + 20 * shares


def heavy(shares):
    return 100 * (1 - shares) ** (-1 / 1.5)


@pytest.mark.parametrize("shape", [lossy, heavy])
def test_the_intervals_of_a_run_that_is_cut_at_a_random_moment_keep_their_coverage(tmp_path, shape):
    """Each initcwnd stands for a run of its own, with a pace of its own. Its second profile is 20% slower."""
    draws = np.random.default_rng(4)
    sweep = sweep_of(tmp_path, f"samples = {SAMPLES}\ninitcwnd = {[*range(1, RUNS + 1)]}")
    with write_results(tmp_path / "out", sweep, sizes_of(sweep)) as writer:
        host = writer.add_host(HOST)
        for cells in zip(sweep.cells[::2], sweep.cells[1::2], strict=True):
            starts_ms = np.arange(SAMPLES) * draws.choice([3, 10, 50])
            cut_ms = draws.uniform(200, starts_ms[-1] + 1000)
            for cell, factor in zip(cells, (1, 1.2), strict=True):
                times = factor * shape(draws.random(SAMPLES))
                for number in np.flatnonzero(starts_ms + times < cut_ms).tolist():
                    writer.add(Job(cell, number).completed(measurement(times[number]), host))
    rows = summary(tmp_path / "out")
    old, new = (rows[rows["profile"] == name] for name in ("classical", "pq"))

    def coverage(rows, name, truth):
        ends = rows[[name, f"{name}_lo", f"{name}_hi"]].to_numpy()
        return np.mean([covers(Estimate(*own), truth) for own in ends])

    for percent in (50, 75, 90):
        truth, name = float(shape(np.array(percent / 100))), f"ttlb_p{percent}"
        assert coverage(old, f"{name}_ms", truth) > LEAST
        assert coverage(new, f"{name}_increase_ms", 0.2 * truth) > LEAST
        assert coverage(new, f"{name}_increase_pct", 20) > LEAST
    # They do not hold it by saying nothing, and those of the stored samples alone would not hold it.
    assert old[["ttlb_p50_ms_lo", "ttlb_p50_ms_hi"]].notna().all(axis=1).mean() > 0.6
    stored = export(tmp_path / "out", where={"profile": "classical"}).groupby("initcwnd")["ttlb_ms"]
    naive = [covers(percentile(np.sort(times), 75), float(shape(np.array(0.75)))) for _, times in stored]
    assert np.mean(naive) < LEAST - 0.03


def test_a_budget_is_neither_met_nor_missed_until_the_run_is_finished(tmp_path):
    text = 'samples = 300\nloss = "10%"\n[tls.a]\n[[budget]]\nmetric = "ttlb_p90_ms"\nmax = "600ms"'

    def ttlb_ms(job):
        return 1087 if job.sample % 5 == 0 else 71

    pretend_run(tmp_path, text, ttlb_ms, lose=lambda job: job.sample > 150 or ttlb_ms(job) > 1000)
    assert "the run is unfinished" in pqttlb("check", tmp_path / "results", status=4).stdout
    pretend_run(tmp_path, text, ttlb_ms)
    assert "ttlb_p90_ms is 1,087" in pqttlb("check", tmp_path / "results", status=1).stdout
