"""Tests the columns of `summary`, its baselines and filters, and how it treats failures and distortion."""

import pytest
from made_up import NATURAL_CHAIN_BYTES, measurement, results_of

from pqttlb.analysis import explain, export, report, summary
from pqttlb.experiments import InputError, ResultWarning
from pqttlb.experiments.values.axes import CHAIN, INITCWND, RTT

SWEEP = """
samples = 20
rtt = ["10ms", "100ms"]
initcwnd = [10, 20]

[tls.today]
[tls.pq]
chain = ["8KiB", "16KiB"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Writes results whose TTLB is two round trips, 1 ms for each KiB of chain, and 5 ms at initcwnd 10."""

    def times(cell):
        return [2 * cell[RTT] / 1e6 + (cell[CHAIN] or 0) / 1024 + 5 * (cell[INITCWND] == 10)] * 20

    return results_of(tmp_path_factory.mktemp("summary"), SWEEP, times)


def median_increases_ms(folder, **options):
    return summary(folder, **options)["ttlb_p50_increase_ms"].tolist()


def summarise_one_cell(folder, samples, asked=None):
    text = f"samples = {asked or len(samples)}\n[tls.only]"
    return summary(results_of(folder, text, lambda cell: samples)).iloc[0]


def test_the_summary_has_the_columns_of_the_contract(folder):
    expected = {"profile", "variant", "link", "group", "signature", "chain_bytes", "rtt_ms", "jitter_ms"}
    expected |= {"bandwidth_bps", "loss", "initcwnd", "payload_bytes"}
    measured = {"handshake_bytes_up", "handshake_bytes_down", "retransmits", "client_cpu_ms", "server_cpu_ms"}
    times = {"connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms", "distortion_ms"}
    assert expected | measured | times | {"sample", "batch", "outcome", "host"} <= set(export(folder))
    expected |= {
        f"{metric}_p{percent}_{kind}{end}"
        for metric in ("handshake", "ttfb", "ttlb")
        for percent in (50, 75, 90, 95, 99)
        for kind in ("ms", "increase_ms", "increase_pct")
        for end in ("", "_lo", "_hi")
    }
    assert expected | measured | {"n", "failures", "warnings"} <= set(summary(folder))


def test_increases_are_from_the_first_profile_on_the_same_link(folder):
    assert median_increases_ms(folder) == [0, 8, 16] * 4
    row = summary(folder).iloc[2]
    assert (row.ttlb_p50_ms, row.handshake_p50_ms, row.ttlb_p50_increase_pct) == (41, 20.5, 64)
    assert (row.handshake_bytes_down, row.server_cpu_ms, row.chain_bytes) == (1200, 2, 16384)


def test_a_baseline_serves_even_if_where_leaves_it_out(folder):
    assert median_increases_ms(folder, where={"profile": "pq", "rtt": "0.1 s", "initcwnd": 20}) == [8, 16]


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        ({"initcwnd": 10}, [-5, -5, -5]),
        ({"profile": "today", "initcwnd": "10"}, [-5, 3, 11]),
        ({"rtt": "10ms"}, [180, 180, 180]),
        ({"link": "10ms 100Mbit"}, [180, 180, 180]),
        ({"profile": "pq", "chain": "16KiB"}, [-16, -8, 0]),
        ({"variant": "chain=8KiB"}, [-8, 0, 8]),
    ],
)
def test_the_axes_that_a_baseline_does_not_name_must_match(folder, baseline, expected):
    assert median_increases_ms(folder, where={"rtt": "100ms", "initcwnd": 20}, baseline=baseline) == expected


@pytest.mark.parametrize("baseline", [{"profile": "pq"}, {"initcwnd": "10,20"}, {"profile": ["today", "pq"]}])
def test_an_ambiguous_baseline_is_an_error(folder, baseline):
    with pytest.raises(InputError, match="ambiguous"):
        summary(folder, baseline=baseline)


def test_variants_are_paired_with_their_like(tmp_path):
    text = '[tls.a]\nchain = ["8KiB", "16KiB"]\n[tls.b]\nchain = ["16KiB", "8KiB"]'
    folder = results_of(tmp_path, text, lambda cell: [cell[CHAIN] / 1024 + (cell.profile == "b")])
    assert median_increases_ms(folder, baseline={"profile": "a"}) == [0, 0, 1, 1]
    assert median_increases_ms(folder) == [0, 8, 9, 1]


def test_a_baseline_link_must_match_in_what_varies_within_a_link(tmp_path):
    text = '[tls.a]\n[link.lan]\nrtt = "1ms"\n[link.wan]\nloss = ["0%", "3%"]'
    folder = results_of(tmp_path, text, lambda cell: [cell[RTT] / 1e6])
    assert median_increases_ms(folder, baseline={"link": "lan"}) == pytest.approx(
        [0, 34, float("nan")], nan_ok=True
    )


def test_a_cell_with_no_baseline_has_no_increase(tmp_path):
    text = '[tls.a]\n[tls.b]\n[[grid]]\n[[grid]]\nprofiles = "b"\nloss = "5%"'
    frame = summary(results_of(tmp_path, text, lambda cell: [10]))
    assert frame["ttlb_p50_increase_pct"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("where", "cells"),
    [
        ({"rtt": "10ms,100ms"}, 12),
        ({"RTT": ["10 ms"], "profile": "PQ"}, 4),
        ({"chain": "natural"}, 4),
        ({"chain": NATURAL_CHAIN_BYTES}, 4),
        ({"chain": "8192,16KiB"}, 8),
    ],
)
def test_where_takes_the_sweeps_spelling(folder, where, cells):
    assert len(summary(folder, where=where)) == cells
    assert len(export(folder, where=where)) == cells * 20


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"rtt": "10ms,20ms"}, "no cell has 20ms: choose from 10ms, 100ms"),
        ({"rtt": "10"}, "ambiguous"),
        ({"rtt_ms": "10"}, "did you mean rtt"),
        ({"profile": "tody"}, "did you mean today"),
        ({"profile": "today", "chain": "8KiB"}, "no cell has that profile and chain together"),
    ],
)
def test_a_where_that_misses_is_an_error(folder, where, message):
    with pytest.raises(InputError, match=message):
        summary(folder, where=where)


def test_failures_count_as_attempts_and_rank_last(tmp_path):
    wrong = measurement(1, outcome="body_length", ttlb_ns=None)
    row = summarise_one_cell(tmp_path, [None, wrong, 30, 10, None, 20, 40, 50, 60, 70])
    assert (row.n, row.failures, row.ttlb_p50_ms, row.handshake_p50_ms, row.retransmits) == (10, 3, 50, 20, 0)
    assert row[["ttlb_p75_ms", "ttlb_p50_ms_hi", "ttlb_p75_increase_pct"]].isna().all()
    assert row.warnings == "3 of 10 samples failed (1 body_length, 2 timeout)"


def test_a_timeout_in_the_body_leaves_the_handshake_its_time(tmp_path):
    cut_short = measurement(830, outcome="timeout", ttlb_ns=None)
    row = summarise_one_cell(tmp_path, [830] * 4 + [2038] * 2 + [cut_short] * 7)
    assert (row.handshake_p50_ms, row.ttfb_p50_ms, row.failures) == (415, 830, 7)
    assert row.handshake_bytes_down == 1200
    assert row[["ttlb_p50_ms"]].isna().all()


def test_a_handshake_that_was_not_the_one_asked_for_has_no_time(tmp_path):
    row = summarise_one_cell(tmp_path, [measurement(10, outcome="negotiation", ttlb_ns=None)] * 7)
    assert row.filter(like="_p50").isna().all()


def test_a_null_count_leaves_the_median_of_the_others(tmp_path):
    row = summarise_one_cell(tmp_path, [measurement(10, retransmits=count) for count in (None, 1, 2, 3)])
    assert row.retransmits == 2


def distorted_sample(true_ms, by_ms):
    return measurement(true_ms + by_ms, distortion_ns=round(by_ms * 1e6), handshake_distortion_ns=0)


@pytest.mark.parametrize(("true_ms", "by_ms"), [(200, 1.5), (200, 22), (2, 0.9)])
def test_distortion_widens_an_interval_to_hold_the_true_time(tmp_path, true_ms, by_ms):
    row = summarise_one_cell(tmp_path, [distorted_sample(true_ms, by_ms)] * 40)
    for name in ("ttlb_p50_ms", "ttlb_p90_ms"):
        assert row[[f"{name}_lo", name]].tolist() == pytest.approx([true_ms, true_ms + by_ms])
    assert row.warnings == row.distorted == ""


def test_a_percentile_that_is_mostly_distortion_is_null_and_the_others_stay(tmp_path):
    """The samples imitate a busy host, on which a few of many short connections wait for a CPU."""
    row = summarise_one_cell(
        tmp_path,
        [distorted_sample(8, 0)] * 390 + [distorted_sample(8, 3 + 2 * number) for number in range(10)],
    )
    assert row.filter(like="ttlb_p99").isna().all()
    assert (row.ttlb_p95_ms, row.distorted) == (8, "ttfb_p99 ttlb_p99")
    assert "over a tenth of TTFB, TTLB at p99" in row.warnings
    assert row.handshake_p99_ms > 0


def test_distortion_that_the_kernel_does_not_tell_is_null_and_says_why(tmp_path):
    row = summarise_one_cell(tmp_path, [measurement(10, distortion_ns=None)] * 7)
    assert row[["distortion_ms"]].isna().all()
    assert "distortion is unknown" in row.warnings


def test_with_no_payload_a_clients_chain_has_no_increase(tmp_path):
    text = 'payload = [0, 1]\n[tls.a]\nclient_signature = ["none", "ML-DSA-87"]'
    rows = summary(results_of(tmp_path, text, lambda cell: [10] * 7))
    assert rows["ttlb_p50_increase_pct"].isna().tolist() == [False, True, False, False]
    assert rows["warnings"].str.contains("use a payload of 1B").tolist() == [False, True, False, False]


@pytest.mark.parametrize("function", [summary, export, explain, report])
def test_a_warning_reaches_python_at_the_callers_line(tmp_path, function):
    folder = results_of(tmp_path, '[tls.a]\n[[figure]]\nkind = "cdf"', lambda cell: [10, None])
    with pytest.warns(ResultWarning, match="1 of 2 samples failed") as caught:
        function(folder)
    assert caught[0].filename == __file__


def test_queue_drops_and_an_unfinished_run_are_flagged(tmp_path):
    warnings = summarise_one_cell(tmp_path, [10, measurement(10, queue_drops=4)], asked=5).warnings
    assert "queue overflowed in 1 of 2" in warnings
    assert "not finished its 5 samples" in warnings


def test_a_cell_that_has_no_sample_yet_is_still_a_row(tmp_path):
    row = summarise_one_cell(tmp_path, [], asked=5)
    assert (row.n, row.chain_bytes) == (0, NATURAL_CHAIN_BYTES)
    assert row.filter(like="ttlb").isna().all()
