"""Simulates runs that are cut short, whose intervals must hold the true value although the slowest samples
lack.
"""

import numpy as np
import pyarrow as pa
import pytest
from command import pqttlb_in_process
from made_up import pretend_run, results_of
from test_coverage import covers, heavy

from pqttlb.analysis import export, summary
from pqttlb.experiments.statistics.estimates import Estimate, percentile
from pqttlb.experiments.storage.stored_file import encode_table, read_table

RUNS, SAMPLES = 500, 300
# The required coverage is 95%, less three standard errors of this many runs.
MIN_COVERAGE = 0.92


def lossy(shares):
    """This quantile function is like that under 10% loss, with a step for a TLP and one for each lost SYN."""
    return 70 + np.array([0, 250, 1000, 3000])[np.searchsorted([0.6, 0.72, 0.95], shares)] + 20 * shares


def interrupted_runs(shape, draws):
    """Yields the numbers and the TTLBs of the samples that had finished, for each cell in turn."""
    for _ in range(RUNS):
        starts_ms = np.arange(SAMPLES) * draws.choice([3, 10, 50])
        cut_ms = draws.uniform(200, starts_ms[-1] + 1000)
        for factor in (1, 1.2):
            times = factor * shape(draws.random(SAMPLES))
            numbers = np.flatnonzero(starts_ms + times < cut_ms)
            yield numbers, times[numbers]


def store_samples(folder, sweep_text, samples_by_cell):
    """Stores the samples as scaled copies of one row a cell, which is far faster than writing each row."""
    results = results_of(folder, sweep_text, lambda cell: [1])
    part, (numbers, times) = results / "samples/part-000000.parquet", zip(*samples_by_cell, strict=True)
    table = read_table(part, has_checksum=True).take(np.repeat(range(len(numbers)), [*map(len, numbers)]))
    columns = {"sample": np.concatenate(numbers)}
    for name in ("connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms"):
        columns[name] = table[name].to_numpy() * np.concatenate(times)
    for name, values in columns.items():
        table = table.set_column(
            table.column_names.index(name), table.field(name), pa.array(values, table[name].type)
        )
    part.write_bytes(encode_table(table))
    return results


@pytest.mark.slow
@pytest.mark.parametrize("shape", [lossy, heavy])
def test_the_intervals_of_a_run_that_is_cut_at_a_random_moment_keep_their_coverage(tmp_path, shape):
    """Each initcwnd stands for a separate run with its own start rate. The second profile is 20% slower."""
    text = f"samples = {SAMPLES}\ninitcwnd = {[*range(1, RUNS + 1)]}"
    folder = store_samples(tmp_path, text, interrupted_runs(shape, np.random.default_rng(4)))
    rows = summary(folder)
    old, new = (rows[rows["profile"] == name] for name in ("classical", "pq"))

    def coverage(rows, name, truth):
        ends = rows[[name, f"{name}_lo", f"{name}_hi"]].to_numpy()
        return np.mean([covers(Estimate(*row), truth) for row in ends])

    for percent in (50, 75, 90):
        truth, name = float(shape(np.array(percent / 100))), f"ttlb_p{percent}"
        assert coverage(old, f"{name}_ms", truth) > MIN_COVERAGE
        assert coverage(new, f"{name}_increase_ms", 0.2 * truth) > MIN_COVERAGE
        assert coverage(new, f"{name}_increase_pct", 20) > MIN_COVERAGE
    # Most intervals are bounded, so they do not cover by saying nothing. Intervals from the stored samples
    # alone would not cover.
    assert old[["ttlb_p50_ms_lo", "ttlb_p50_ms_hi"]].notna().all(axis=1).mean() > 0.6
    stored = export(folder, where={"profile": "classical"}).groupby("initcwnd")["ttlb_ms"]
    naive = [covers(percentile(np.sort(times), 75), float(shape(np.array(0.75)))) for _, times in stored]
    assert np.mean(naive) < MIN_COVERAGE - 0.03


def test_a_budget_is_neither_met_nor_missed_until_the_run_is_finished(tmp_path):
    text = 'samples = 300\nloss = "10%"\n[tls.a]\n[[budget]]\nmetric = "ttlb_p90_ms"\nmax = "600ms"'

    def ttlb_ms(job):
        return 1087 if job.sample % 5 == 0 else 71

    pretend_run(tmp_path, text, ttlb_ms, lose=lambda job: job.sample > 150 or ttlb_ms(job) > 1000)
    assert "the run is unfinished" in pqttlb_in_process("check", tmp_path / "results", status=4).stdout
    pretend_run(tmp_path, text, ttlb_ms)
    assert "ttlb_p90_ms is 1,087" in pqttlb_in_process("check", tmp_path / "results", status=1).stdout
