"""Checks percentiles, increases and pools against numpy, scipy and arithmetic."""

from math import inf, isnan

import numpy as np
import pytest
from scipy import stats

from pqttlb.experiments.statistics.estimates import Estimate, increase, increase_percent, percentile
from pqttlb.experiments.statistics.pooling import PooledDistribution
from pqttlb.experiments.statistics.stage_times import StageTimes


def pool_of(*cells):
    return PooledDistribution([(StageTimes.from_samples(times), 1) for times in cells])


def one_to(n):
    """Returns the times 1 to `n`, so that each time equals its rank."""
    return np.arange(1.0, n + 1)


@pytest.mark.parametrize("n", [1, 5, 6, 20, 35, 36, 100, 1000, 123_457])
@pytest.mark.parametrize("percent", [50, 75, 90, 95, 99])
def test_a_percentile_and_its_interval_agree_with_numpy_and_scipy(n, percent):
    interval = stats.quantile_test(one_to(n), p=percent / 100).confidence_interval(0.95)
    expected = [
        np.percentile(one_to(n), percent, method="inverted_cdf"),
        interval.low,
        interval.high,
    ]
    found = percentile(one_to(n), percent)
    np.testing.assert_array_equal([found.value, found.lo, found.hi], expected)


def test_failures_rank_last_and_what_falls_among_them_is_not_known():
    times = np.r_[one_to(80), [inf] * 20]
    assert percentile(times, 50) == Estimate(50, 40, 61)
    assert percentile(times, 75).value == 75
    assert isnan(percentile(times, 75).hi)
    assert isnan(percentile(times, 90).value)


def test_no_samples_give_no_percentile():
    assert isnan(percentile(one_to(0), 50).value)


def test_the_margins_of_an_increase_add_in_squares():
    assert increase(Estimate(130, 127, 135), Estimate(100, 88, 104)) == Estimate(30, 25, 43)
    assert increase_percent(Estimate(130, 120, 140), Estimate(100, 100, 100)).lo == pytest.approx(20)


def test_an_unbounded_percentile_leaves_that_side_of_the_increase_unbounded():
    found = increase_percent(Estimate(130, 120, 140), Estimate(100, 90, np.nan))
    assert isnan(found.lo)
    assert found.hi > found.value == pytest.approx(30)


def test_a_cdf_with_timeouts_stops_short_of_one():
    curve = pool_of(np.r_[one_to(8), inf, inf]).cdf(100)
    assert curve.share.tolist() == [count / 10 for count in range(1, 9)]
    exact = stats.binomtest(8, 10).proportion_ci()
    assert (curve.lo[-1], curve.hi[-1]) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize("percent", [50, 75, 90, 99])
def test_a_pool_of_one_cell_is_that_cell(percent):
    times = np.r_[one_to(95), [inf] * 5]
    pooled, alone = pool_of(times).percentile(percent), percentile(times, percent)
    np.testing.assert_array_equal([pooled.value, pooled.lo, pooled.hi], [alone.value, alone.lo, alone.hi])


def test_a_small_cell_weighs_as_much_in_a_pool_as_a_large_one():
    pool = pool_of(one_to(1000), 2000 + one_to(10))
    assert [pool.percentile(percent).value for percent in (25, 50, 75)] == [500, 1000, 2005]


def test_a_pools_intervals_hold_the_mixtures_percentile():
    """Two uniform cells side by side make one uniform distribution, whose percentiles are known."""
    draws, runs = np.random.default_rng(1), 1000
    pools = [pool_of(draws.uniform(0, 50, 400), draws.uniform(50, 100, 60)) for _ in range(runs)]
    for percent in (25, 75):
        found = [pool.percentile(percent) for pool in pools]
        assert sum(estimate.lo <= percent <= estimate.hi for estimate in found) >= 0.93 * runs
