"""Tests ranges, the units that a sweep keeps, and the key `percentiles`."""

import pytest
from made_up import pretend_run, results_of, sweep_of

from pqttlb.analysis import summary
from pqttlb.experiments import InputError
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import AXIS_BY_KEY, PAYLOAD


def values_of(sweep, key):
    return list(dict.fromkeys(cell[AXIS_BY_KEY[key]] for cell in sweep.cells))


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("loss", '"0% to 20% step 1%"', [percent / 100 for percent in range(21)]),
        ("loss", '"0..0.3% by 0.1%"', [0, 0.001, 0.002, 0.003]),
        ("loss", '"From 0 %  To 7 % Step 3 %"', [0, 0.03, 0.06]),
        ("rtt", '{ step = "0.5s", to = "1s", from = "0ms" }', [0, 5 * 10**8, 10**9]),
        ("payload", '[0, "1KiB to 1MiB factor 32"]', [0, 2**10, 2**15, 2**20]),
        ("payload", '"1kB to 4kB factor 1.5"', [1000, 1500, 2250, 3380]),
        ("initcwnd", '"2 to 8 factor 1.3"', [2, 3, 4, 6, 7]),
        ("mtu", '"1280 to 1500 step 110"', [1280, 1390, 1500]),
        ("bandwidth", '"10Mbit..1Gbit:x10"', [10**7, 10**8, 10**9]),
    ],
)
def test_a_range_stands_for_its_values(tmp_path, key, text, expected):
    assert values_of(sweep_of(tmp_path, f"{key} = {text}"), key) == expected


def test_a_range_in_a_flag_or_a_profile_gives_the_cells_of_the_list(tmp_path):
    listed = sweep_of(tmp_path, 'initcwnd = [10, 20, 30, 64]\n[tls.a]\nchain = ["8KiB", "12KiB"]')
    ranged = sweep_of(tmp_path, '[tls.a]\nchain = "8KiB to 12KiB step 4KiB"', initcwnd="10..30:10,64")
    assert [cell.id for cell in ranged.cells] == [cell.id for cell in listed.cells]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('loss = "0% to 20%"', "a step or a factor"),
        ('loss = "20% to 0% step 1%"', "a larger end"),
        ('loss = "0% to 20% step 0%"', "a step above 0"),
        ('rtt = "0ms to 20ms step -1ms"', "a step above 0"),
        ('loss = "0% to 20% factor 2"', "a start above 0"),
        ('loss = "1% to 20% factor 1"', "a number above 1"),
        ('rtt = "10 to 50ms step 10ms"', "ambiguous"),
        ('payload = "0 to 1GiB step 1B"', "over 10,000 values"),
        ('payload = "1B to 1GiB factor 1.000001"', "over 10,000 values"),
        ('initcwnd = "10 to 2000 step 10"', "out of range"),
        ('rtt = { start = "1ms", stop = "2ms" }', "from"),
        ("percentiles = [50, 99.9]", "whole percentiles from 1 to 99"),
    ],
)
def test_a_bad_range_is_refused_with_its_cause(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        sweep_of(tmp_path, line)


def test_stored_results_keep_the_unit_that_the_user_wrote(tmp_path):
    folder = results_of(tmp_path, 'payload = [0, "9kB", "64 KB", "1.5MB"]', lambda cell: [10])
    stored = load_sweep(folder / "manifest.json", {})
    assert [stored.spelling(PAYLOAD, size) for size in (9000, 64_000, 1_500_000)] == ["9kB", "64kB", "1.5MB"]
    assert stored.unit_of(PAYLOAD) == "kB"
    assert summary(folder, where={"payload": "9kB to 64kB step 55kB"})["payload_bytes"].unique().tolist() == [
        9000,
        64_000,
    ]


def test_the_sweeps_percentiles_get_columns_and_can_have_a_budget(tmp_path):
    text = 'percentiles = ["p80", 50]\n[[budget]]\nmetric = "ttlb_p80_ms"\nmax = 5'
    assert summary(results_of(tmp_path, text, lambda cell: range(1, 101)))["ttlb_p80_ms"].tolist() == [80, 80]


@pytest.mark.parametrize(("percentiles", "samples"), [("[50]", 80), ("[50, 95]", 400)])
def test_precision_goes_by_the_sweeps_percentiles(tmp_path, percentiles, samples):
    """Every twentieth sample is slow, so p95 lies on a step, and the median does not."""
    text = f'samples = 400\nprecision = "1%"\npercentiles = {percentiles}\n[tls.a]'
    assert len(pretend_run(tmp_path, text, lambda job: 10 if job.sample % 20 else 1000)) == samples
