"""Tests the sentences with which a report states its findings."""

import re

import pytest
from made_up import results_of

from pqttlb.analysis.reporting.findings import state_findings
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments.values.axes import PAYLOAD

SWEEP = 'samples = 40\npayload = ["0B", "50KiB", "100KiB", "200KiB"]\n[tls.base]\n[tls.pq]'
TWO_PROFILES = "[tls.base]\n[tls.pq]"
PAYLOADS_KIB = (0, 50, 100, 200)


def findings_of(folder, text, times):
    return state_findings(read_comparison(results_of(folder, text, times)))


def findings_with_increases(folder, extra_ms, spread_ms=0):
    """Returns the findings of a run in which the baseline takes 1,000 ms, and `pq` takes `extra_ms` more."""

    def times(cell):
        extra = extra_ms[PAYLOADS_KIB.index(cell[PAYLOAD] // 1024)] * (cell.profile == "pq")
        return [1000 + extra + spread_ms * (number - 19) for number in range(40)]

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
    assert (
        findings_with_increases(tmp_path, extra_ms)
        .by_series[0]
        .text.endswith(f"measured, the increase is {expected}")
    )


def test_a_cost_is_told_in_ms_and_percent(tmp_path):
    text = findings_with_increases(tmp_path, (300, 100, 40, 10)).by_series[0].text
    assert "The median handshake is 150.0 ms longer (+30.0%" in text
    assert "With 200 KiB, the median TTLB is 10.0 ms longer (+1.0%" in text


def test_a_wide_interval_is_not_resolved_and_says_how_many_samples_would_do(tmp_path):
    def findings_with(folder, samples):
        folder.mkdir()
        times = [800 + 400 * number / samples for number in range(samples)]
        return findings_of(
            folder, TWO_PROFILES, lambda cell: [ms + 30 * (cell.profile == "pq") for ms in times]
        )

    few = findings_with(tmp_path / "few", 40)
    assert "not resolved in 1 of 1 cell" in few.overall
    needed = re.search(r"is not resolved .*: about ([\d,]+) samples a cell", few.by_series[0].text)[1]
    assert "longer in 1 of 1 cell" in findings_with(tmp_path / "more", int(needed.replace(",", ""))).overall


def test_too_few_samples_and_no_difference_are_different_findings(tmp_path_factory):
    def findings_with(samples, extra_ms):
        def times(cell):
            return [1200 + extra_ms * (cell.profile == "pq") + number / 10 for number in range(samples)]

        return findings_of(tmp_path_factory.mktemp("run"), TWO_PROFILES, times).by_series[0].text

    assert "has too few samples to tell whether it differs (+50.0% so far)" in findings_with(3, 600)
    assert "is the same to within 1%" in findings_with(40, 0)


def test_a_smaller_handshake_that_is_faster_is_not_put_down_to_a_window(tmp_path):
    text = findings_with_increases(tmp_path, (-30, -30, -30, -30)).by_series[0].text
    assert "shorter" in text
    assert "window" not in text


def test_one_profile_has_times_and_no_increases(tmp_path):
    findings = findings_of(tmp_path, "[tls.a]", lambda cell: [80] * 10)
    assert findings.by_series[0].text.startswith("The median handshake is 40.0 ms")
