"""Finds the ranks, among sorted samples, of a percentile and of the ends of its confidence interval. No
distribution is assumed.
"""

from bisect import bisect_left
from functools import cache

from scipy.special import bdtr

# With fewer samples than this, even the smallest and the largest do not make a 95% interval for the median.
MIN_SAMPLES_FOR_MEDIAN = 6
# A 95% interval may miss the true value with this probability on each side.
TAIL = 0.025


@cache
def percentile_ranks(n: int, percent: int, tail: float = TAIL) -> tuple[int, int, int]:
    """Returns the ranks, counted from 1, of a percentile and of the lower and upper end of its interval.

    The number of samples below the true percentile is binomial, and each end is wrong with a probability of
    at most `tail`. An end whose rank is outside 1 to `n` is unbounded. `scipy.stats.binom.ppf` gives the same
    ranks, but importing it would add about a second to every command.
    """

    def binomial_quantile(probability: float) -> int:
        return bisect_left(range(n), probability, key=lambda count: bdtr(count, n, percent / 100))

    return -(-n * percent // 100), binomial_quantile(tail), binomial_quantile(1 - tail) + 1
