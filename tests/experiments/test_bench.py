"""Tests `pqttlb bench`, with made-up rates and with real ones."""

import itertools

import pytest
from command import csv_of, pqttlb_in_process
from loopback import GROUPS

from pqttlb.analysis.summaries.benchmark_table import benchmark_table
from pqttlb.analysis.summaries.formats import format_frame_or_table
from pqttlb.experiments.benchmark import measure_interleaved, summarise_rates
from pqttlb.testbed.peers.crypto_benchmark import BenchmarkCase

SPEEDUPS = {
    ("x25519", "key generation"): 1,
    ("x25519", "shared secret"): 2,
    ("Ed25519", "sign"): 2,
    ("Ed25519", "verify"): 4,
    ("x25519", "handshake"): 1.5,
}


def made_up_frame():
    """Returns the rows for a machine whose speed doubles after each pair of bursts, in cycles of seven."""
    cases = [BenchmarkCase(*operation, code) for operation in SPEEDUPS for code in ("aws-lc", "fast")]
    bursts = itertools.count()

    def rate(case):
        speed = SPEEDUPS[case.algorithm, case.operation] if case.implementation == "fast" else 1
        return speed * 2 ** (next(bursts) // 2 % 7)

    return summarise_rates(measure_interleaved(cases, 11, rate))


def test_the_machines_drift_cancels_out_of_the_ratios():
    ours = made_up_frame().query("implementation == 'fast'")
    for column in ("ratio", "ratio_lo", "ratio_hi"):
        assert list(ours[column]) == pytest.approx([*SPEEDUPS.values(), 2])
    assert (ours.per_second_hi[:5] > 4 * ours.per_second_lo[:5]).all()


def test_the_table_names_the_chosen_back_end_and_leaves_unknowns_blank():
    frame = made_up_frame()
    table = format_frame_or_table("table", lambda: frame, lambda: benchmark_table(frame))
    assert "the core uses fast" in table
    assert "4.00×" in table
    assert "nan" not in table


def test_bench_times_every_back_end_primitive_and_group():
    rows = csv_of("bench", "--rounds", 6, "--format", "csv")
    timed = rows[rows.operation != "geometric mean"]
    assert ((timed.per_second_lo > 0) & (timed.per_second_lo <= timed.per_second_hi)).all()
    assert list(rows.ratio.isna()) == list(rows.implementation == "aws-lc")
    assert {"ML-KEM-768", "ML-DSA-65", "secp256r1", "ECDSA-P256", "RSA-2048"} <= set(rows.algorithm)
    assert {"aws-lc", "portable"} <= set(rows[rows.operation == "shared secret"].implementation)
    handshakes = rows[rows.operation == "handshake"]
    assert list(handshakes[~handshakes.chosen].algorithm) == GROUPS
    assert list(handshakes[handshakes.chosen].algorithm) == ["x25519", "X25519MLKEM768"]


def test_too_few_rounds_for_an_interval_are_refused():
    assert "from 6" in pqttlb_in_process("bench", "--rounds", 5, status=2).stderr
