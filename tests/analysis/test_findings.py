"""Tests the sentences with which a report states its findings."""

import random
import re

import pytest
from made_up import measurement, results_of

from pqttlb.analysis import report, summary
from pqttlb.analysis.reporting.findings import state_findings
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments import run
from pqttlb.experiments.values.axes import PAYLOAD, RTT

SWEEP = 'samples = 40\npayload = ["0B", "50KiB", "100KiB", "200KiB"]\n[tls.base]\n[tls.pq]'
TWO_PROFILES = "[tls.base]\n[tls.pq]"
PAYLOADS_KIB = (0, 50, 100, 200)


def findings_of(folder, text, times):
    comparison = read_comparison(results_of(folder, text, times))
    return state_findings(comparison, comparison.results.sweep.figures)


def findings_with_increases(folder, extra_ms):
    """Returns the findings of a run in which the baseline takes 1,000 ms, and `pq` takes `extra_ms` more."""

    def times(cell):
        return [1000 + extra_ms[PAYLOADS_KIB.index(cell[PAYLOAD] // 1024)] * (cell.profile == "pq")] * 40

    return findings_of(folder, SWEEP, times)


@pytest.mark.parametrize(
    ("extra_ms", "expected"),
    [
        ((300, 100, 40, 10), "over 5% at 50 KiB; under 5% at 100 KiB and 200 KiB."),
        ((300, 10, 90, 10), "under 5% at 50 KiB and 200 KiB; over 5% at 100 KiB."),
        ((300, 10, -100, 10), "under 5% at 50 KiB and 200 KiB; negative at 100 KiB."),
    ],
)
def test_nothing_is_said_of_a_payload_that_was_not_measured(tmp_path, extra_ms, expected):
    text = findings_with_increases(tmp_path, extra_ms).times[0].text
    assert text.endswith(f"measured, the increase is {expected}")


def test_a_cost_is_told_in_ms_and_percent(tmp_path):
    text = findings_with_increases(tmp_path, (300, 40, 100, 10)).times[0].text
    assert text.startswith(
        "For one connection, the median handshake takes 650.0 ms, which is 150.0 ms longer than with "
        "base (+30.0%"
    )
    assert "with 100 KiB, the median TTLB takes 1,100.0 ms, which is 100.0 ms longer (+10.0%" in text


def test_the_largest_resolved_effect_leads_and_a_larger_unresolved_one_takes_a_sentence(tmp_path):
    def times(cell):
        if cell.profile == "noisy":
            return [100] * 18 + [900] * 22
        return [100 + {"base": 0, "small": 5, "large": 30, "same": 0}[cell.profile]] * 40

    findings = findings_of(tmp_path, "[tls.base]\n[tls.noisy]\n[tls.same]\n[tls.small]\n[tls.large]", times)
    assert [finding.subject for finding in findings.times] == ["large", "small"]
    assert findings.leading_cell.profile == "large"
    unchanged, unresolved = findings.remainder.split(". ")
    assert unchanged == "The measured times are the baseline's to within 1% for same"
    assert unresolved.startswith(
        "Of 4 comparisons, 1 is not resolved, the clearest being +800.0% in the median handshake for noisy"
    )


def test_among_many_lossy_cells_that_do_not_differ_chance_gives_no_finding(tmp_path):
    draws, text = random.Random(1), f'loss = "0.1% to 12% step 0.1%"\n{TWO_PROFILES}'
    findings = findings_of(tmp_path, text, lambda cell: [100 + draws.expovariate(0.02) for _ in range(100)])
    rows = summary(tmp_path / "results")
    assert ((rows["ttlb_p50_increase_ms_lo"] > 0) | (rows["ttlb_p50_increase_ms_hi"] < 0)).any()
    assert (findings.times, findings.leading_cell) == ([], None)


def test_findings_go_by_the_sweeps_percentiles_and_the_figures_metrics(tmp_path):
    def samples(cell):
        slow_ms, sent = (2000, 3) if cell.profile == "pq" else (1000, 1)
        return [measurement(ms, retransmits=sent) for ms in [100] * 900 + [slow_ms] * 100]

    figure = '[[figure]]\nkind = "bar"\nx = "profile"\nmetric = "retransmits"'
    text = f"percentiles = [50, 99]\n{TWO_PROFILES}\n{figure}"
    findings = findings_of(tmp_path, text, samples)
    assert findings.times[0].text.startswith(
        "For one connection, the p99 handshake takes 1,000.0 ms, which is 500.0 ms longer"
    )
    assert "Its median handshake is the same to within 1%." in findings.times[0].text
    assert vars(findings.costs[0]) == {"subject": "Retransmits", "text": "base: 1. pq: 3 (+200%)."}


def test_failures_are_a_finding(tmp_path):
    findings = findings_of(
        tmp_path, TWO_PROFILES, lambda cell: [10] * 9 + [10 if cell.profile == "base" else None]
    )
    # These are the ends of the Clopper–Pearson interval for 1 in 10.
    assert findings.costs[0].text.endswith("The highest rate is 10.0% (interval 0.3 to 44.5), for pq.")


def test_a_wide_interval_is_not_resolved_and_says_how_many_samples_would_do(tmp_path):
    def findings_with(folder, samples):
        folder.mkdir()
        times = [800 + 400 * number / samples for number in range(samples)]
        return findings_of(
            folder, TWO_PROFILES, lambda cell: [ms + 30 * (cell.profile == "pq") for ms in times]
        )

    needed = re.search(
        r"not resolved.*about ([\d,]+) samples a cell", findings_with(tmp_path / "few", 40).remainder
    )[1]
    assert "longer" in findings_with(tmp_path / "more", int(needed.replace(",", ""))).times[0].text


def test_too_few_samples_and_no_difference_are_different_findings(tmp_path_factory):
    def remainder_with(samples, extra_ms):
        def times(cell):
            return [1200 + extra_ms * (cell.profile == "pq") + number / 10 for number in range(samples)]

        return findings_of(tmp_path_factory.mktemp("run"), TWO_PROFILES, times).remainder

    assert "is not resolved, the clearest being +50.0%" in remainder_with(3, 600)
    assert remainder_with(40, 0) == "The measured times are the baseline's to within 1% for pq."


def test_a_smaller_handshake_that_is_faster_is_not_put_down_to_a_window(tmp_path):
    text = findings_with_increases(tmp_path, (-30, -30, -30, -30)).times[0].text
    assert "shorter" in text
    assert "window" not in text


def test_one_profile_has_times_and_no_increases(tmp_path):
    findings = findings_of(
        tmp_path, 'rtt = "20ms to 40ms step 5ms"\n[tls.a]', lambda cell: [4 * cell[RTT] / 1e6] * 10
    )
    assert re.fullmatch(
        r"The median handshake for one connection is 40.0 ms .* at 20 ms RTT, and 80.0 ms .* at 40 ms RTT.",
        findings.times[0].text,
    )


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("loss", ["0%", "0.0001%"])
def test_the_least_initcwnd_of_a_finding_removes_the_round_trip_and_one_less_does_not(tmp_path, loss):
    keys = {"rtt": "400ms", "loss": loss, "samples": 16, "tls.pq.chain": "20KiB"}
    run(out=tmp_path / "first", overrides=keys)
    (tmp_path / "one.toml").write_text('[[figure]]\nkind = "cdf"')
    page = report(tmp_path / "first", figures=tmp_path / "one.toml").read_text()
    assert "in waits for the window" in page.partition('id="figures"')[0]
    assert "bytes smaller would fit the present window" in page
    assert "This is the cell of the first finding" in page
    least = int(re.search(r"the least window that removes the wait is initcwnd (\d+)", page)[1])
    samples = run(out=tmp_path / "second", overrides=keys | {"samples": 1, "initcwnd": [least - 1, least]})
    assert samples[samples["profile"] == "pq"]["handshake_round_trips"].tolist() == [3, 2]


def test_a_long_axis_is_described_at_its_measured_values(tmp_path):
    def times(cell):
        rtt_ms = cell[RTT] / 1e6
        return [4 * rtt_ms * (1 + (cell.profile == "pq") * (0.5 if rtt_ms < 35 else 0.01))] * 20

    text = findings_of(tmp_path, f'rtt = "10ms to 50ms step 10ms"\n{TWO_PROFILES}', times).times[0].text
    assert text.endswith(
        "The median handshake changes by +50.0% at the 3 values from 10 ms RTT to 30 ms RTT; "
        "+1.0% at 40 ms RTT and 50 ms RTT."
    )


def test_profiles_are_ranked_on_each_link(tmp_path):
    def times(cell):
        extra_ms = {"base": 0, "a": 30, "b": 10, "c": 20 if cell[RTT] < 5e7 else 40}[cell.profile]
        return [100 + extra_ms] * 20

    findings = findings_of(tmp_path, 'rtt = ["20ms", "80ms"]\n[tls.base]\n[tls.a]\n[tls.b]\n[tls.c]', times)
    assert [(finding.subject, finding.text.partition(": ")[2]) for finding in findings.rankings] == [
        ("Ranking, 20 ms RTT", "b +10.0%; c +20.0%; a +30.0%."),
        ("Ranking, 80 ms RTT", "b +10.0%; a +30.0%; c +40.0%."),
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_cause_that_changes_along_an_axis_is_given_at_both_ends(tmp_path):
    bandwidths = ["200kbit", "1Mbit", "5Mbit", "50Mbit"]
    run(
        out=tmp_path / "run",
        overrides={"rtt": "300ms", "bandwidth": bandwidths, "samples": 8, "tls.pq.chain": "20KiB"},
    )
    slow, fast = state_findings(read_comparison(tmp_path / "run")).times[0].text.split("At 50 Mbit/s for")
    assert "Only fewer bytes or a faster link" in slow
    assert "the least window that removes the wait" in fast


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_queue_that_overflows_is_named_and_no_wider_window_is_advised(tmp_path):
    keys = {"rtt": "200ms", "bandwidth": "2Mbit", "queue": 8, "samples": 8, "tls.pq.chain": "16KiB"}
    run(out=tmp_path / "run", overrides=keys)
    text = state_findings(read_comparison(tmp_path / "run")).times[0].text
    assert "queue of 8 packets overflowed in 8 of its 8 connections" in text
    assert "initcwnd" not in text
