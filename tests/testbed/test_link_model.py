"""Tests the parts of a link that are worked out before a packet moves."""

from math import sqrt
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from command import pqttlb_in_process
from made_up import results_of
from needs import need

from pqttlb.analysis import export, summary
from pqttlb.experiments import InputError
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.lanes import jitter
from pqttlb.testbed.lanes.netem import NetemOptions
from pqttlb.testbed.lanes.shaping import shaping_params
from pqttlb.testbed.trial import Link
from studies.link.agreement import compare_backends
from studies.link.sampling import CellSamples


@pytest.mark.parametrize("distribution", ["normal", "pareto", "paretonormal"])
def test_a_computed_table_has_the_shape_of_iproute2s(distribution):
    paths = [
        *Path("/usr/lib").glob(f"*/tc/{distribution}.dist"),
        *Path("/usr").glob(f"*/tc/{distribution}.dist"),
    ]
    need(paths, "needs iproute2's distribution tables")
    lines = (line for line in paths[0].read_text().splitlines() if not line.startswith("#"))
    theirs = np.array([int(entry) for line in lines for entry in line.split()]) / 8192
    ours = np.array(jitter.distribution_table(distribution)) / jitter.SCALE
    percents = range(1, 99)
    assert np.percentile(ours, percents) == pytest.approx(np.percentile(theirs, percents), abs=0.02)
    assert (ours.mean(), ours.std()) == pytest.approx((theirs.mean(), theirs.std()), abs=0.003)


def test_uniform_jitter_spans_the_parameter_either_way():
    table = np.array(jitter.distribution_table("uniform")) / jitter.SCALE
    assert (table.min(), table.max(), table.std()) == pytest.approx((-1, 1, 1 / sqrt(3)), abs=0.001)


def test_clipping_moves_the_mean_as_the_normal_distribution_says():
    expected = NormalDist().pdf(1) - NormalDist().cdf(-1)
    assert jitter.mean_shift_from_clipping_ns(1000, 1000, "normal") == pytest.approx(
        1000 * expected, rel=0.002
    )


@pytest.mark.parametrize(
    ("loss", "burst", "run"), [(0.05, 3, 3), (0.3, 1.5, 1.5), (0.1, 1, 1 / 0.9), (0.9, 2, 10)]
)
def test_burst_loss_keeps_the_long_run_rate(loss, burst, run):
    model = shaping_params(Link(0, 1, loss, burst), seed=0)[0].loss
    chain = np.array(
        [[1 - model.after_delivery, model.after_delivery], [1 - model.after_loss, model.after_loss]]
    )
    assert np.linalg.matrix_power(chain, 1000)[0, 1] == pytest.approx(loss)
    assert 1 / (1 - model.after_loss) == pytest.approx(run)


@pytest.mark.parametrize("loss", [0, 1])
def test_no_loss_and_total_loss_have_no_runs(loss):
    model = shaping_params(Link(0, 1, loss, loss_burst=5), seed=0)[0].loss
    assert (model.after_delivery, model.after_loss, model.starts_with_loss) == (loss, loss, loss)


def test_each_direction_of_each_sample_starts_in_the_long_run_state_and_on_its_own():
    pairs = [shaping_params(Link(0, 1, 0.3, loss_burst=20), seed) for seed in range(4000)]
    starts = np.array([[shape.loss.starts_with_loss for shape in pair] for pair in pairs])
    assert starts.mean(axis=0) == pytest.approx([0.3, 0.3], abs=0.029)
    assert starts.all(axis=1).mean() == pytest.approx(0.09, abs=0.018)
    assert len({shape.seed for pair in pairs for shape in pair}) == 8000


def test_netem_settings_that_come_back_changed_are_unequal():
    asked = NetemOptions(1000, 2**33, delay_ns=5, jitter_ns=7, gilbert_elliott=(1, 2, 0, 0), seed=9)
    assert NetemOptions.unpack(asked.pack()) == asked
    # An old kernel knows only the first struct, and would send back only that.
    assert NetemOptions.unpack(asked.pack()[:24]) != asked


def test_jitter_that_would_lengthen_the_rtt_is_refused_with_the_largest_that_fits():
    def planned(jitter_text):
        return build_testbed_config(
            load_sweep(None, {"group": "x25519", "rtt": "2ms", "jitter": jitter_text}), "auto", 1
        )

    # The mean of max(0, x - 1 / 0.58) is 0.0173 for a standard normal x, and 0.58 of that is 1%.
    with pytest.raises(InputError, match=r"--jitter: .* at most 0\.58ms"):
        planned("10ms")
    assert planned("0.58ms").lanes == 1


def test_stored_results_whose_jitter_was_clipped_say_so(tmp_path):
    rows = summary(results_of(tmp_path, 'rtt = "20ms"\njitter = ["1ms", "10ms"]\n[tls.a]', lambda cell: [10]))
    assert rows["warnings"].str.contains("mean RTT was 1.7 ms longer").tolist() == [False, True]


@pytest.mark.parametrize(
    ("keys", "min_s", "max_s"),
    [
        ({}, 60, 60),
        # 2 MiB take 69 s on this wire.
        ({"rtt": "200ms", "bandwidth": "256kbit", "payload": "2MiB"}, 2 * 69, 600),
        ({"bandwidth": "1Gbit", "uplink": "16kbit", "payload": "10MiB"}, 120, 3600),
        ({"bandwidth": "256kbit", "payload": "2MiB", "timeout": "5s"}, 5, 5),
    ],
)
def test_the_default_timeout_suits_the_cell_and_a_dry_run_shows_it(keys, min_s, max_s):
    sweep = load_sweep(None, {"group": "x25519", **keys})
    timeout_s = trial_of(sweep, sweep.cells[0], 0).timeout_ns // 10**9
    assert min_s <= timeout_s <= max_s
    flags = [word for key, value in keys.items() for word in (f"--{key}", value)]
    assert f" {timeout_s}s\n" in pqttlb_in_process("run", "--dry-run", *flags).stdout


def test_a_payload_that_no_timeout_allows_is_refused():
    with pytest.raises(InputError, match=r"takes 9\.7 hours"):
        build_testbed_config(load_sweep(None, {"bandwidth": "256kbit", "payload": "1GiB"}), "auto", 1)


def test_an_axis_left_to_its_default_is_null_and_still_tells_cells_apart(tmp_path):
    text = 'samples = 1\nclient_initrwnd = ["kernel", 20]\nuplink = ["same", "100Mbit"]\n[link.a]\n[tls.a]'
    folder = results_of(tmp_path, text, lambda cell: [10])
    assert summary(folder)["n"].tolist() == [1] * 4
    assert export(folder, where={"uplink": "same"})["client_initrwnd"].fillna(0).tolist() == [0, 20]


@pytest.mark.parametrize(
    ("netem_ms", "relay_ms", "agrees"),
    [(100, 102, True), (100, 102.1, False), (1000, 990, True), (1000, 989, False)],
)
def test_steady_cells_agree_within_one_percent_or_two_milliseconds(netem_ms, relay_ms, agrees):
    netem, relay = ([CellSamples("", False, False, [ms] * 3, [])] for ms in (netem_ms, relay_ms))
    assert [found.agrees for found in compare_backends(netem, relay)] == [agrees]


def test_samples_too_few_to_bound_their_error_prove_no_agreement():
    cells = [CellSamples("", True, False, [1.0, 2.0, 3.0], [])]
    assert not any(found.agrees for found in compare_backends(cells, cells))
