"""Simulates how often the 95% intervals hold the true value, at a fixed sample count and with stopping."""

from math import inf, isnan

import numpy as np
import pytest

from pqttlb.experiments.statistics.estimates import increase, increase_percent, mean, percentile
from pqttlb.experiments.statistics.precision import can_still_reach_precision, next_precision_checkpoint

pytestmark = pytest.mark.slow

RUNS = 2000
# The required coverage is 95%, less three standard errors of this many runs.
MIN_COVERAGE = 0.935
TIMEOUT_SHARE = 0.02


def heavy(shares):
    return 100 * (1 - shares) ** (-1 / 1.5)


def narrow(shares):
    return 100 * (1 - shares) ** (-1 / 20)


def stepped(*edges):
    """Returns a quantile function whose modes are a round trip apart and 1 ms wide, as loss makes them."""
    return lambda shares: 100 + 35 * np.searchsorted(edges, shares) + shares


# Each distribution is given by its quantile function. The last three put a step just beside a percentile,
# where an interval is most likely to miss.
SHAPES = {
    "heavy": heavy,
    "narrow": narrow,
    "stepped": stepped(0.3, 0.6, 0.85),
    "steps just below": stepped(0.499, 0.749, 0.899),
    "one step just above": stepped(0.901),
    "one step just below": stepped(0.899),
}


def draw_times(draws, shape, count):
    shares = draws.random(count)
    return np.where(shares > 1 - TIMEOUT_SHARE, inf, shape(shares))


def covers(estimate, truth):
    """Tells whether an interval holds the true value. An end that is not known excludes nothing."""
    return not (truth < estimate.lo or truth > estimate.hi)


def coverages(pairs, shape, percent):
    """Returns the coverage of a percentile, of its increase in ms, and of its increase in percent.

    The second cell of each pair is 20% slower than the first.
    """
    truth = float(shape(np.array(percent / 100)))
    estimates = [[percentile(np.sort(times), percent) for times in pair] for pair in pairs]
    assert np.mean([isnan(new.lo + new.hi) for _, new in estimates]) < 0.1
    return [
        np.mean([covers(old, truth) for old, _ in estimates]),
        np.mean([covers(increase(new, old), 0.2 * truth) for old, new in estimates]),
        np.mean([covers(increase_percent(new, old), 20) for old, new in estimates]),
    ]


@pytest.mark.parametrize("name", SHAPES)
def test_intervals_cover_the_truth_at_a_fixed_count(name):
    draws, shape = np.random.default_rng(1), SHAPES[name]
    pairs = [(draw_times(draws, shape, 300), 1.2 * draw_times(draws, shape, 300)) for _ in range(RUNS)]
    for percent in (50, 75, 90):
        found = coverages(pairs, shape, percent)
        assert min(found) > MIN_COVERAGE
        if name in ("heavy", "narrow"):
            assert max(found) < 0.985


@pytest.mark.parametrize(
    ("name", "precision"), [("heavy", 0.5), *((name, 0.03) for name in SHAPES if name != "heavy")]
)
def test_stopping_keeps_the_coverage(name, precision):
    draws, shape, cap = np.random.default_rng(2), SHAPES[name], 2000

    def pair_after_stopping():
        pair, count = (
            (draw_times(draws, shape, cap), 1.2 * draw_times(draws, shape, cap)),
            next_precision_checkpoint(0),
        )
        while count < cap and not all(
            can_still_reach_precision(times[:count], 0, precision) for times in pair
        ):
            count = next_precision_checkpoint(count)
        return [times[:count] for times in pair]

    pairs = [pair_after_stopping() for _ in range(RUNS)]
    assert all(min(coverages(pairs, shape, percent)) > MIN_COVERAGE for percent in (50, 75, 90))
    if "step just" not in name and "steps" not in name:
        assert np.mean([len(old) < cap for old, _ in pairs]) > 0.5


def test_stopping_keeps_the_coverage_of_a_lone_cell_on_a_step():
    """This is the hardest case: no other profile keeps the link going, and every early stop is wrong."""
    draws, shape, covered = np.random.default_rng(3), SHAPES["one step just below"], []
    for _ in range(RUNS):
        times, count = shape(draws.random(8000)), next_precision_checkpoint(0)
        while count < len(times) and not can_still_reach_precision(times[:count], 0, 0.02):
            count = next_precision_checkpoint(count)
        covered.append(covers(percentile(np.sort(times[:count]), 90), float(shape(np.array(0.9)))))
    assert np.mean(covered) > MIN_COVERAGE


@pytest.mark.parametrize(("timeouts", "min_coverage"), [(0.05, MIN_COVERAGE), (0.3, 0.93)])
def test_the_interval_of_a_mean_allows_for_a_long_tail(timeouts, min_coverage):
    """As in `explain`, a mean is over 100 connections, of which some wait for an RTO with exponential
    backoff.

    Student's plain interval covers 90% and 92%. In the second case, most runs see none of the longest waits.
    """
    draws, waits_ms, chances = (
        np.random.default_rng(5),
        np.array([0, 1000, 3000, 7000]),
        np.array([0, 0.9, 0.09, 0.01]),
    )
    chances = timeouts * chances + [1 - timeouts, 0, 0, 0]
    found = [mean(draws.choice(waits_ms, 100, p=chances) + draws.uniform(70, 72, 100)) for _ in range(RUNS)]
    assert np.mean([covers(estimate, waits_ms @ chances + 71) for estimate in found]) > min_coverage
