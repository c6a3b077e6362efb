"""Tests `check` on made-up results, in which the test has chosen every number."""

import dataclasses
import json
import random
from functools import cache
from xml.etree import ElementTree

import made_up
import pytest
from in_process import invoke
from made_up import measurement, results_of

from pqttlb.analysis import check, summary
from pqttlb.analysis.gate.check import check_results
from pqttlb.analysis.gate.formats import CHECK_FORMATS
from pqttlb.analysis.summaries.formats import frame_records
from pqttlb.experiments import InputError
from pqttlb.experiments.sweeps.budgets import budget_metrics

SWEEP = "[tls.pq]\n"
DEFAULT_COUNTS = {
    "handshake_bytes_down": 13_900,
    "handshake_segments_up": 2,
    "handshake_segments_down": 10,
    "handshake_round_trips": 2,
    "client_handshake_cpu_ns": 10**6,
    "server_handshake_cpu_ns": 10**6,
    "yardstick_ns": 50_000,
}
PAST_THE_WINDOW = {"handshake_bytes_down": 15_100, "handshake_segments_down": 11, "handshake_round_trips": 3}


def samples(handshake_ms=70, spread_ms=0.1, n=100, failures=0, seed=1, **changes):
    """Returns a cell's measurements, with normally distributed times and with any counts changed as given."""
    draws = random.Random(seed)
    times = [2 * draws.gauss(handshake_ms, spread_ms) for _ in range(n - failures)]
    return [measurement(time, **DEFAULT_COUNTS | changes) for time in times] + [measurement(None)] * failures


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    """Gives a function that writes a results folder. `check` changes no folder, so each is written once."""

    @cache
    def write_run(sweep=SWEEP, **changes):
        return results_of(tmp_path_factory.mktemp("run"), sweep, lambda cell: samples(**changes))

    return write_run


def verdict_and_text(old, new, output_format="table", tolerance="5%,0.5ms"):
    """Checks `new` against `old`, or against its budgets if `old` is None. No tolerance means counts only."""
    found = check_results(new, old, {}, {}, tolerance, counts_only=tolerance is None)
    return found.verdict, CHECK_FORMATS[output_format](found)


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ({"seed": 2}, "pass", "Pass."),
        ({"handshake_bytes_down": 13_902}, "pass", "Pass."),
        (
            {"handshake_bytes_down": 14_100},
            "regression",
            "pq: the server's flight grew from 13,900 to 14,100 bytes\n",
        ),
        ({"handshake_bytes_up": 1500}, "regression", "the client's flights grew from 300 to 1,500 bytes"),
        (
            {"handshake_ms": 105, **PAST_THE_WINDOW},
            "regression",
            "pq: the server's flight grew from 13,900 to 15,100 bytes, past the initial window of 10 "
            "segments: one more round trip, +35 ms",
        ),
        ({"handshake_ms": 105, "handshake_round_trips": 3}, "regression", "pq: one more round trip, +35 ms"),
        ({"handshake_segments_up": 3}, "regression", "grew from 2 to 3 segments"),
        (
            {"handshake_bytes_down": 13_000, "handshake_segments_down": 12},
            "regression",
            "from 10 to 12 segments",
        ),
        ({"retransmits": 1}, "regression", "retransmissions grew from 0 to 1"),
        ({"handshake_round_trips": None}, "too little evidence", "handshake_round_trips is not known"),
        (
            {"yardstick_ns": 150_000, "server_handshake_cpu_ns": 3 * 10**6},
            "too little evidence",
            "yardstick's 3.00",
        ),
        ({"failures": 1}, "regression", "1 of 100 connections failed, against 0 of 100"),
        ({"failures": 100}, "regression", "100 of 100 connections failed"),
        ({"handshake_ms": 72}, "pass", "Pass."),
        ({"handshake_ms": 75}, "regression", "handshake p50 went from 70.0"),
        (
            {"server_handshake_cpu_ns": 2 * 10**6},
            "regression",
            "the server's CPU for a handshake went from 1.00 to 2.00",
        ),
        ({"server_handshake_cpu_ns": 1_500_000}, "too little evidence", "no number of samples"),
        ({"n": 3}, "too little evidence", "about 12 samples a cell would settle it"),
        ({"n": 0}, "too little evidence", "no samples"),
        ({"handshake_bytes_down": 13_000}, "improvement", "improved: the server's flight shrank"),
        ({"handshake_ms": 60}, "improvement", "Pass, with an improvement"),
    ],
)
def test_each_change_gets_its_verdict_and_its_cause(run_of, change, verdict, words):
    found, text = verdict_and_text(run_of(), run_of(**change))
    assert (found, words in text) == (verdict, True), text


def test_a_signatures_byte_that_tips_a_flight_into_another_segment_is_no_regression(run_of):
    old = run_of(handshake_bytes_down=2 * 1448, handshake_segments_down=2)
    assert (
        verdict_and_text(old, run_of(handshake_bytes_down=2 * 1448 + 1, handshake_segments_down=3))[0]
        == "pass"
    )
    assert (
        verdict_and_text(old, run_of(handshake_bytes_down=2 * 1448 + 1, handshake_segments_down=4))[0]
        == "regression"
    )


def test_new_keys_that_compress_a_little_worse_are_no_regression(run_of):
    sweep = SWEEP + 'certificate_compression = "zlib"'
    verdicts = [
        verdict_and_text(run_of(sweep), run_of(sweep, handshake_bytes_down=size))[0]
        for size in (13_940, 14_100)
    ]
    assert verdicts == ["pass", "regression"]


def test_a_tail_loss_probe_in_about_half_of_the_samples_is_no_regression(tmp_path_factory):
    def run_with(probes):
        measurements = [
            measurement(140, **DEFAULT_COUNTS, retransmits=int(number < probes)) for number in range(100)
        ]
        return results_of(tmp_path_factory.mktemp("run"), SWEEP, lambda cell: measurements)

    assert verdict_and_text(run_with(45), run_with(55))[0] == "pass"


def test_on_a_lossy_link_segments_and_a_stray_failure_are_chance(run_of):
    lossy = 'loss = "3%"\n' + SWEEP
    old = run_of(lossy, failures=2)
    assert verdict_and_text(old, run_of(lossy, failures=2, handshake_segments_down=11))[0] == "pass"
    assert verdict_and_text(old, run_of(lossy, failures=4))[0] == "too little evidence"
    assert verdict_and_text(old, run_of(lossy, failures=25))[0] == "regression"


def test_a_host_that_has_slowed_is_no_regression_and_one_that_has_sped_up_hides_none(run_of):
    slower_cpu = {"client_handshake_cpu_ns": 1_750_000, "server_handshake_cpu_ns": 1_750_000}
    slow_host = run_of(handshake_ms=71.5, yardstick_ns=87_500, **slower_cpu)
    assert verdict_and_text(run_of(), slow_host)[0] == "pass"
    assert verdict_and_text(slow_host, run_of(handshake_ms=71.5, **slower_cpu))[0] == "regression"


def test_as_many_samples_as_it_asks_for_settle_it(run_of):
    def runs(n):
        return run_of(spread_ms=10, n=n), run_of(handshake_ms=72, spread_ms=10, n=n)

    old, new = runs(30)
    row = check(new, against=old).set_index("metric").loc["handshake_p50_ms"]
    assert row["verdict"] == "too little evidence"
    assert verdict_and_text(*runs(row["samples_needed"]))[0] == "pass"


def test_more_cells_need_more_evidence_for_a_regression(run_of):
    many = "initcwnd = [10, 11, 12, 13, 14, 15, 16, 17]\n" + SWEEP
    lows = [
        check(run_of(sweep, spread_ms=5), against=run_of(sweep, spread_ms=5)).query(
            "metric == 'handshake_p50_ms'"
        )
        for sweep in (SWEEP, many)
    ]
    assert lows[1]["judged_lo"].max() < 1.1 * lows[0]["judged_lo"].min() < 0


def test_unlike_hosts_are_named_and_settle_only_the_counts(run_of, monkeypatch, tmp_path):
    old = run_of()
    monkeypatch.setattr(made_up, "HOST", dataclasses.replace(made_up.HOST, cpu="another"))
    new = results_of(tmp_path, SWEEP, lambda cell: samples())
    verdict, text = verdict_and_text(old, new)
    assert (verdict, "The hosts or the releases differ" in text, "another" in text) == (
        "too little evidence",
        True,
        True,
    )
    assert verdict_and_text(old, new, tolerance=None)[0] == "pass"


def test_a_profile_is_compared_with_its_former_self_and_the_rest_are_listed(run_of):
    old = run_of(SWEEP + "[tls.gone]\n")
    new = run_of('[tls.added]\n[tls.pq]\ngroup = "X25519MLKEM768"', handshake_bytes_down=14_000)
    text = verdict_and_text(old, new)[1]
    for words in (
        "pq: it changed: group x25519 → X25519MLKEM768",
        "gone: only in the base",
        "added: only in the cand",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("change", "status"), [({}, 0), ({"handshake_ms": 60}, 0), (PAST_THE_WINDOW, 1), ({"n": 3}, 4)]
)
def test_the_exit_status_is_the_verdict(run_of, change, status):
    invoke("check", run_of(), run_of(**change), status=status)


def test_a_cell_of_the_baseline_with_no_counterpart_is_too_little_evidence(run_of):
    old, new = (run_of(f'[tls.a]\n[tls.pq]\nchain = ["{size}KiB"]') for size in (8, 16))
    assert "pq chain=8KiB: only in the baseline" in invoke("check", old, new, status=4).stdout
    invoke("check", old, new, "--where", "profile=a")


def test_an_unfinished_run_on_either_side_is_too_little_evidence(run_of, tmp_path):
    whole, cut = run_of(), run_of("samples = 101\n" + SWEEP)
    (tmp_path / "cut.json").write_text(json.dumps(frame_records(summary(cut))))
    for old, new in ((whole, cut), (cut, whole), (tmp_path / "cut.json", whole)):
        verdict, text = verdict_and_text(old, new, tolerance=None)
        assert (verdict, "is unfinished" in text) == ("too little evidence", True)


def test_one_null_count_hides_none_of_a_cells_counts(run_of, tmp_path):
    measurements = [
        measurement(140, **DEFAULT_COUNTS | {"retransmits": None}),
        *samples(handshake_segments_up=3),
    ]
    assert (
        verdict_and_text(run_of(), results_of(tmp_path, SWEEP, lambda cell: measurements), tolerance=None)[0]
        == "regression"
    )


@pytest.mark.parametrize("distortion_ms", [6, 30])
def test_a_distorted_baseline_is_to_be_measured_again(run_of, distortion_ms):
    old = run_of(handshake_ms=70 + distortion_ms, distortion_ns=distortion_ms * 10**6)
    verdict, text = verdict_and_text(old, run_of(handshake_ms=76))
    assert verdict == "too little evidence"
    assert "measure the baseline again on a quieter host" in text
    assert "--tolerance" not in text


@pytest.mark.parametrize(
    ("seed", "change", "verdict"),
    [
        (1, lambda number, ms: ms * (3 if number == 7 else 1), "pass"),
        (1, lambda number, ms: ms + 200, "regression"),
        # Only the samples that lost a packet are slower, as they would be after a change to loss recovery.
        (1, lambda number, ms: ms + 2000 * (ms > 200), "too little evidence"),
        (2, lambda number, ms: ms, "too little evidence"),
    ],
)
def test_two_runs_with_one_seed_are_compared_sample_by_sample(tmp_path_factory, seed, change, verdict):
    times = [128 + (0, 700, 0, 2000)[number % 4] + number / 100 for number in range(40)]

    def lossy_run(seed, times):
        measurements = [measurement(time, **DEFAULT_COUNTS) for time in times]
        text = f'seed = {seed}\nloss = "15%"\n{SWEEP}'
        return results_of(tmp_path_factory.mktemp("run"), text, lambda cell: measurements)

    changed = [change(number, ms) for number, ms in enumerate(times)]
    assert verdict_and_text(lossy_run(1, times), lossy_run(seed, changed))[0] == verdict


def test_nothing_in_common_is_bad_input(run_of):
    done = invoke("check", run_of(), run_of("initcwnd = 20\n" + SWEEP), status=2)
    assert "initcwnd is 10 in one and 20 in the other" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_summary_in_json_is_as_good_a_baseline_as_its_folder(run_of, tmp_path, encoding):
    old, new = run_of(), run_of(handshake_ms=105, **PAST_THE_WINDOW)
    (tmp_path / "old.json").write_text(json.dumps(frame_records(summary(old))), encoding)
    assert verdict_and_text(tmp_path / "old.json", new) == verdict_and_text(old, new)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not JSON"),
        ("{}", "not a summary"),
        ('[{"profile": "pq"}]', "row 1: variant"),
        ("[]", "no cell in common"),
    ],
)
def test_a_file_that_is_no_summary_is_refused(run_of, tmp_path, content, words):
    (tmp_path / "old.json").write_text(content)
    with pytest.raises(InputError, match=words):
        verdict_and_text(tmp_path / "old.json", run_of())


def test_the_tolerance_moves_the_line(run_of):
    old, new = run_of(), run_of(handshake_ms=75)
    assert [verdict_and_text(old, new, tolerance=given)[0] for given in ("10 %", "6ms", "1%,1ms")] == [
        "pass",
        "pass",
        "regression",
    ]
    for given in ("5", "2,5%", "-1%", "5%,6%", ""):
        with pytest.raises(InputError, match="--tolerance"):
            verdict_and_text(old, new, tolerance=given)


def test_a_profiles_name_stays_text_in_every_format(run_of):
    name = "<b>|*x*&"
    sweep = f'[tls."{name}"]'
    old, new = run_of(sweep), run_of(sweep, **PAST_THE_WINDOW)
    (case,) = ElementTree.fromstring(verdict_and_text(old, new, "junit")[1]).iter("testcase")
    assert (case.get("name"), "one more round trip" in case.find("failure").text) == (name, True)
    document = json.loads(verdict_and_text(old, new, "json")[1])
    assert (document["verdict"], document["rows"][0]["profile"]) == ("regression", name)
    markdown = verdict_and_text(old, new, "markdown")[1]
    assert (name not in markdown, r"- \<b\>\|\*x\*\&: the server" in markdown) == (True, True)


def test_too_little_evidence_is_no_success_in_junit(run_of):
    suite = ElementTree.fromstring(verdict_and_text(run_of(), run_of(n=3), "junit")[1])[0]
    assert (suite.get("errors"), len(suite.findall("testcase/error"))) == ("1", 1)


def run_with_budget(tmp_path, budget, **pq):
    """Writes a run of the profiles `main` and `pq` with one budget. The keywords change `pq`'s samples."""
    sweep = f"[tls.main]\n[tls.pq]\n[[budget]]\n{budget}"
    return results_of(tmp_path, sweep, lambda cell: samples(**pq if cell.profile == "pq" else {}))


@pytest.mark.parametrize(
    ("budget", "pq", "verdict"),
    [
        ('metric = "ttlb_p90_increase_pct"\nmax = 10', {"handshake_ms": 75}, "pass"),
        ('metric = "ttlb_p90_increase_pct"\nmax = "10 %"', {"handshake_ms": 80}, "regression"),
        (
            'metric = "ttlb_p50_increase_pct"\nmax = 10',
            {"handshake_ms": 77, "spread_ms": 5},
            "too little evidence",
        ),
        ('metric = "TTLB_p90_ms"\nmax = "1s"', {"failures": 10, "n": 90}, "too little evidence"),
        ('metric = "ttlb_p99_ms"\nmax = 1000', {}, "too little evidence"),
        ('metric = "handshake_round_trips"\nmax = 9', {"handshake_round_trips": None}, "too little evidence"),
        ('metric = "server_cpu_ms"\nmax = 5', {"failures": 99}, "too little evidence"),
        ('metric = "ttlb_p50_ms_lo"\nmax = 140', {"spread_ms": 5}, "pass"),
        ('metric = "ttlb_p50_ms_hi"\nmax = 140', {"spread_ms": 5}, "regression"),
        ('metric = "chain_bytes"\nmax = 899', {}, "regression"),
        ('metric = "failures"\nmax = 0', {"n": 0}, "too little evidence"),
        ('metric = "handshake_bytes_down"\nmax = "14kB"', PAST_THE_WINDOW, "regression"),
        (
            'metric = "handshake_bytes_down"\nmax = 14000\nwhere = { profile = "main" }',
            PAST_THE_WINDOW,
            "pass",
        ),
    ],
)
def test_a_budget_goes_by_the_interval_and_a_null_never_passes(tmp_path, budget, pq, verdict):
    assert verdict_and_text(None, run_with_budget(tmp_path, budget, **pq))[0] == verdict


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ('metric = "ttlb_p90_increse_pct"\nmax = 10', "did you mean ttlb_p90_increase_pct"),
        ('metric = "profile"\nmax = 10', "no number in the summary"),
        ('metric = "failures"', "max: a budget needs one"),
        ('metric = "failures"\nmax = nan', "write a number"),
        ('metric = "ttlb_p50_ms"\nmax = "10%"', "no unit of time"),
        ('metric = "failures"\nmax = 0\nwhere = { rtt = "1ms" }', "budget.1.where rtt: no cell has 1ms"),
    ],
)
def test_a_budget_that_means_nothing_is_refused(tmp_path, budget, words):
    with pytest.raises(InputError, match=words):
        run_with_budget(tmp_path, budget)


def test_a_budget_on_a_clients_chain_is_not_known_in_a_cell_that_has_none(tmp_path):
    verdict, text = verdict_and_text(
        None, run_with_budget(tmp_path, 'metric = "client_chain_bytes"\nmax = 9000')
    )
    assert (verdict, "the cell has no such number" in text) == ("too little evidence", True)


def test_every_number_that_a_budget_can_name_is_in_the_summary(run_of):
    assert set(budget_metrics(())) <= set(summary(run_of()).select_dtypes("number"))


def test_within_one_run_there_is_no_drift_to_allow_for(tmp_path):
    folder = run_with_budget(tmp_path, 'metric = "failures"\nmax = 0', client_handshake_cpu_ns=1_100_000)
    found = check(folder, baseline={"profile": "main"}, tolerance="1%,0.05ms")
    assert found[found["verdict"] != "pass"][["profile", "metric"]].to_numpy().tolist() == [
        ["pq", "client_handshake_cpu_ms"]
    ]


def test_a_run_with_nothing_to_check_does_not_pass(run_of):
    with pytest.raises(InputError, match="nothing to check"):
        check(run_of())
    with pytest.raises(InputError, match="no other cell"):
        check(run_of(), baseline={"profile": "pq"})


def test_a_budget_on_a_baselines_own_increase_does_not_pass(tmp_path):
    folder = run_with_budget(
        tmp_path, 'metric = "ttlb_p50_increase_pct"\nmax = 10\nwhere = { profile = "main" }'
    )
    with pytest.raises(InputError, match="their own baseline"):
        check(folder)


def test_where_cannot_hide_the_cell_that_changed(run_of):
    with pytest.raises(InputError, match="would hide"):
        check(run_of(), against=run_of(), where={"group": "x25519"})
