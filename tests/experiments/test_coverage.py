"""Simulates how often the 95% intervals hold the true value, at a fixed sample count and with stopping."""

from math import inf, isnan

import numpy as np
import pytest

from pqttlb.experiments.statistics.estimates import increase, increase_percent, mean, percentile
from pqttlb.experiments.statistics.pairing import ClientTimes, PairedTimes
from pqttlb.experiments.statistics.pooling import PooledDistribution
from pqttlb.experiments.statistics.precision import can_still_reach_precision, next_precision_checkpoint
from pqttlb.experiments.statistics.stage_times import StageTimes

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


# Each mixture has a weight, a scale of its times and a number of samples for each cell.
MIXTURES = {
    "three links": [(0.6, 1, 100), (0.3, 2, 100), (0.1, 8, 100)],
    "a large and slow cell among many small ones": [(0.5, 3, 60), *[(0.025, 1, 60)] * 20],
    "a heavy cell with few samples": [(0.9, 1, 30), (0.1, 1.5, 300)],
}


@pytest.mark.parametrize("mixture", MIXTURES)
def test_the_intervals_of_a_weighted_mixture_and_of_its_increase_cover(mixture):
    draws, cells, runs = np.random.default_rng(1), MIXTURES[mixture], 400
    shares = (np.arange(20_000) + 0.5) / 20_000
    whole = np.where(shares > 1 - TIMEOUT_SHARE, inf, heavy(shares))
    times, weights = (
        np.concatenate([k * whole for _, k, _ in cells]),
        np.repeat([w for w, _, _ in cells], len(shares)),
    )

    def pooled(factor):
        return PooledDistribution(
            [(StageTimes.from_samples(factor * k * draw_times(draws, heavy, n)), w) for w, k, n in cells]
        )

    pairs = [(pooled(1.1), pooled(1)) for _ in range(runs)]
    for percent in (50, 95):
        truth = np.quantile(times, percent / 100, weights=weights, method="inverted_cdf")
        estimates = [(new.percentile(percent), old.percentile(percent)) for new, old in pairs]
        assert np.mean([covers(old, truth) for _, old in estimates]) >= MIN_COVERAGE
        assert np.mean([covers(increase(*both), 0.1 * truth) for both in estimates]) >= MIN_COVERAGE
        assert not np.isnan([old.lo for _, old in estimates]).any()


@pytest.fixture
def few_resamples(monkeypatch):
    """A population of 25,000 clients gets this many, and more would only make the bootstrap steadier."""
    monkeypatch.setattr("pqttlb.experiments.statistics.pairing._RESAMPLES", 400)


@pytest.mark.usefixtures("few_resamples")
@pytest.mark.parametrize(("clients", "percent"), [(40, 50), (400, 95)])
def test_the_paired_interval_of_a_populations_increase_covers(clients, percent):
    draws, runs = np.random.default_rng(1), 300

    def times(count):
        """A client needs one more round trip. By chance it meets a timeout, or fails with both."""
        rtt_ms = np.where(draws.random(count) < 0.005, inf, 40 * draws.lognormal(0, 0.6, count))
        return [
            trips * rtt_ms + draws.random(count) + 1000 * (draws.random(count) < 0.02) for trips in (4, 3)
        ]

    truth = np.subtract(
        *(np.quantile(each, percent / 100, method="inverted_cdf") for each in times(2_000_000))
    )
    covered = 0
    for _ in range(runs):
        sides = times(clients)
        unpaired = increase(*(percentile(np.sort(each), percent) for each in sides))
        paired = PairedTimes(*(ClientTimes(each[:, None], each[:, None], np.ones(1)) for each in sides))
        covered += covers(paired.narrowed(unpaired, percent, 0.025, in_percent=False), truth)
    assert covered / runs >= MIN_COVERAGE


@pytest.mark.usefixtures("few_resamples")
@pytest.mark.parametrize("name", ["steps just below", "one step just below"])
def test_the_paired_interval_covers_beside_a_step_where_both_profiles_meet_the_same_losses(name):
    draws, shape, runs, covered = np.random.default_rng(2), SHAPES[name], 200, []
    for _ in range(runs):
        # One connection in ten meets its losses at packets that matter to only one of the profiles.
        shares = draws.random(200)
        sides = 1.2 * shape(shares), shape(np.where(draws.random(200) < 0.1, draws.random(200), shares))
        paired = PairedTimes(*(ClientTimes(each[:, None], each[:, None], np.ones(1)) for each in sides))
        for percent in (50, 75, 90):
            unpaired = increase(*(percentile(np.sort(each), percent) for each in sides))
            truth = 0.2 * float(shape(np.array(percent / 100)))
            covered.append(covers(paired.narrowed(unpaired, percent, 0.025, in_percent=False), truth))
    assert np.reshape(covered, (runs, -1)).mean(axis=0).min() >= MIN_COVERAGE
