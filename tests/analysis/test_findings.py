import re

import pytest
from made_up import results_of

from pqttlb.analysis.reporting.findings import findings
from pqttlb.analysis.summaries.comparison import compare
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.values.axes import PAYLOAD

SWEEP = 'samples = 40\npayload = ["0B", "50KiB", "100KiB", "200KiB"]\n[tls.base]\n[tls.pq]'
TWO = "[tls.base]\n[tls.pq]"
KIB = (0, 50, 100, 200)


def found(folder, text, times):
    return findings(compare(read_results(results_of(folder, text, times)), {}, {}))


def with_extra(folder, extra_ms, spread_ms=0):
    """The baseline takes 1,000 ms, and pq so much more at each payload."""

    def times(cell):
        extra = extra_ms[KIB.index(cell[PAYLOAD] // 1024)] * (cell.profile == "pq")
        return [1000 + extra + spread_ms * (number - 19) for number in range(40)]

    return found(folder, SWEEP, times)


@pytest.mark.parametrize(
    ("extra_ms", "told"),
    [
        ((300, 100, 40, 10), "over 5% at 50 KiB; under 5% at 100 KiB and 200 KiB."),
        ((300, 10, 90, 10), "under 5% at 50 KiB and 200 KiB; over 5% at 100 KiB."),
        ((300, 10, -100, 10), "under 5% at 50 KiB and 200 KiB; negative at 100 KiB."),
    ],
)
def test_nothing_is_said_of_a_payload_that_was_not_measured(tmp_path, extra_ms, told):
    assert with_extra(tmp_path, extra_ms).each[0].text.endswith(f"measured, the increase is {told}")


def test_a_cost_is_told_in_ms_and_percent(tmp_path):
    text = with_extra(tmp_path, (300, 100, 40, 10)).each[0].text
    assert "The median handshake is 150.0 ms longer (+30.0%" in text
    assert "With 200 KiB, the median TTLB is 10.0 ms longer (+1.0%" in text


def test_a_wide_interval_is_not_resolved_and_says_how_many_samples_would_do(tmp_path):
    def told(folder, samples):
        folder.mkdir()
        times = [800 + 400 * number / samples for number in range(samples)]
        return found(folder, TWO, lambda cell: [ms + 30 * (cell.profile == "pq") for ms in times])

    few = told(tmp_path / "few", 40)
    assert "not resolved in 1 of 1 cell" in few.overall
    needed = re.search(r"is not resolved .*: about ([\d,]+) samples a cell", few.each[0].text)[1]
    assert "longer in 1 of 1 cell" in told(tmp_path / "more", int(needed.replace(",", ""))).overall


def test_too_few_samples_and_no_difference_are_different_findings(tmp_path_factory):
    def told(samples, extra_ms):
        def times(cell):
            return [1200 + extra_ms * (cell.profile == "pq") + number / 10 for number in range(samples)]

        return found(tmp_path_factory.mktemp("run"), TWO, times).each[0].text

    assert "has too few samples to tell whether it differs (+50.0% so far)" in told(3, 600)
    assert "is the same to within 1%" in told(40, 0)


def test_a_smaller_handshake_that_is_faster_is_not_put_down_to_a_window(tmp_path):
    told = with_extra(tmp_path, (-30, -30, -30, -30)).each[0].text
    assert "shorter" in told
    assert "window" not in told


def test_one_profile_has_times_and_no_increases(tmp_path):
    told = found(tmp_path, "[tls.a]", lambda cell: [80] * 10)
    assert told.each[0].text.startswith("The median handshake is 40.0 ms")
