import pytest

from pqttlb.analysis import explain, predict, summary
from pqttlb.experiments import InputError, run
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.experiments.values.axes import BANDWIDTH, BANDWIDTH_TRACE

pytestmark = pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")


def traced(tmp_path, text, source=None, **overrides):
    (tmp_path / "t").write_bytes(text.encode())
    return load_sweep(source, {"bandwidth_trace": tmp_path / "t", **overrides})


@pytest.mark.parametrize("text", ["1\n1\n4\n", "\ufeff1\r\n 1 \r\n\r\n4"])
def test_a_time_is_the_end_of_its_millisecond_and_the_last_is_the_period(tmp_path, text):
    cell = traced(tmp_path, text).cells[0]
    trace = cell[BANDWIDTH_TRACE].contents
    assert (trace.counts.tolist(), trace.longest_gap_ms, cell[BANDWIDTH]) == ([2, 0, 0, 1], 2, 9_084_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no time after 0"),
        ("0\n0\n", "no time after 0"),
        ("1\n2.5\n", 'line 2 is "2.5"'),
        ("1,1500\n", "one whole number"),
        ("5\n4\n", "line 2 goes back"),
        ("1700000000000\n", "past an hour"),
        ("3600000\n", "out of range"),
        ("1\n" * 70_000, "packets in one millisecond"),
    ],
    ids=range(8),
)
def test_a_bad_trace_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        traced(tmp_path, text)


def test_every_profile_meets_the_same_offset_and_an_uplink_that_is_not_set_has_the_same_trace(tmp_path):
    sweep = traced(tmp_path, "10\n1000\n", uplink=["same", "1Mbit"])
    links = [[trial_of(sweep, cell, sample).link for sample in range(50)] for cell in sweep.cells]
    offsets = {tuple(link.trace_offset_ns for link in of_cell) for of_cell in links}
    assert (len(offsets), len(set(offsets.pop()))) == (1, 50)
    assert [of_cell[0].up_trace == of_cell[0].down_trace for of_cell in links] == [True, True, False, False]


def test_only_the_relay_replays_a_trace(tmp_path):
    sweep = traced(tmp_path, "1\n")
    assert build_testbed_config(sweep, "auto", 1).backend == "relay"
    with pytest.raises(InputError, match="only the relay"):
        build_testbed_config(sweep, "netem", 1)


@pytest.mark.slow
def test_a_transfer_waits_out_the_gaps_and_results_go_on_without_the_file(tmp_path, namespaces):
    (path := tmp_path / "t").write_text("".join(f"{ms}\n" for ms in range(181, 201)))
    overrides = {"bandwidth_trace": path, "uplink": "100Mbit", "rtt": "2ms", "payload": "100kB", "samples": 2}
    run(out=tmp_path / "out", overrides=overrides)
    path.unlink()
    samples = run(out=tmp_path / "out", resume=True, overrides={"samples": 4})
    # The body takes 70 opportunities, of which each period has 20, so it spans at least three gaps.
    assert (len(samples), samples["ttlb_ms"].min() > 3 * 180 + 70) == (8, True)
    assert (explain(tmp_path / "out")["wire_ms"].dropna() > 2 * 180).all()
    assert set(predict(tmp_path / "out/manifest.json")["outside_model"]) == {"it has bandwidth_trace"}
    assert set(summary(tmp_path / "out")["bandwidth_bps"]) == {1_211_000}
