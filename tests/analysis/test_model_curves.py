"""Tests the model's curves under a figure's points, and the cliffs that they mark."""

import numpy as np
import pandas as pd
import pytest
from loopback import profile_of, save
from made_up import HOST, measurement, sweep_of
from matplotlib.figure import Figure

from pqttlb.analysis import plot, predict, report
from pqttlb.analysis.figures.report_charts import single_chart
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.storage.writer import open_results_writer
from pqttlb.experiments.trials.sweep_chains import SweepChains

PROFILES = '[tls.base]\n[tls.pq]\ngroup = "X25519MLKEM768"\nsignature = "ML-DSA-65"\n'
SAWTOOTH = {"metric": "ttlb_p50_increase_ms", "x": "payload"}


def results_like_the_model(folder, text, extra_ms=0):
    """Stores, for each cell, the times that `predict` gives it. A cell outside the model takes a second."""
    sweep = sweep_of(folder, f'samples = 1\nrtt = "100ms"\n{text}')
    times = predict(folder / "sweep.toml")[["handshake_ms", "ttlb_ms"]].fillna(1000).to_numpy() + extra_ms
    with open_results_writer(folder / "results", sweep, SweepChains(sweep).chain_info()) as writer:
        host = writer.add_host(HOST)
        for cell, (handshake_ms, ttlb_ms) in zip(sweep.cells, times, strict=True):
            writer.add_sample(
                Job(cell, 0).to_completed_sample(
                    measurement(ttlb_ms, handshake_ns=round(1e6 * handshake_ms)), host
                )
            )
    return folder / "results"


def chart_of(folder, figure):
    return single_chart(figure, read_comparison(folder), has_baseline=False)


def test_between_two_equal_points_the_curve_shows_the_round_trip_that_a_line_would_hide(tmp_path):
    folder = results_like_the_model(tmp_path, f'payload = ["20KiB", "50KiB"]\n{PROFILES}')
    chart = chart_of(folder, SAWTOOTH)
    assert chart.data["value"].abs().max() < 20
    (curve,) = chart.curves
    assert len(curve.x) >= 300
    # At 30 KiB, slow start takes the post-quantum connection one more round trip.
    assert np.interp(30, curve.x, curve.values) == pytest.approx(100, abs=20)
    report(folder)
    assert len(pd.read_csv(folder / "figures/ttlb-increase_model.csv")) == len(curve.x)


@pytest.mark.parametrize(("keys", "extra_ms"), [('loss = "1%"', 0), ("", 50)])
def test_nothing_joins_the_points_where_the_model_declines_or_disagrees(tmp_path, keys, extra_ms):
    folder = results_like_the_model(tmp_path, f'{keys}\npayload = ["20KiB", "50KiB"]\n{PROFILES}', extra_ms)
    plot(folder, SAWTOOTH, axes := Figure().subplots())
    joined = [
        line for line in axes.lines if line.get_linestyle() != "None" and {20, 50} <= set(line.get_xdata())
    ]
    assert joined == []


def test_the_cliffs_of_a_users_chain_are_those_of_predict(tmp_path):
    save(profile_of().chains.server, tmp_path)
    text = PROFILES.replace("]\n", ']\nchain_file = "chain.pem"\n') + '[[figure]]\nkind = "cdf"'
    chart = chart_of(results_like_the_model(tmp_path, text), "cliffs")
    expected = predict(tmp_path / "sweep.toml", cliffs=True)
    # A curve leaves out the 22 bytes of a further TLS record.
    assert [1024 * curve.cliffs[0] for curve in chart.curves] == pytest.approx(
        expected["cliff_bytes"].tolist(), abs=25
    )
    assert (1024 * chart.data["x"]).round().tolist() == expected["chain_bytes"].tolist()
    assert chart.data["is_users_chain"].all()
