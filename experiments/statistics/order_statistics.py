"""Finds the ranks, among sorted samples, of a percentile and of the ends of its confidence interval. No
distribution is assumed.
"""

from functools import cache
from math import isqrt

import numpy as np

# With fewer samples than this, even the smallest and the largest do not make a 95% interval for the median.
MIN_SAMPLES_FOR_MEDIAN = 6
# A 95% interval may miss the true value with this probability on each side.
TAIL = 0.025


@cache
def percentile_ranks(n: int, percent: int, tail: float = TAIL) -> tuple[int, int, int]:
    """Returns the ranks, counted from 1, of a percentile and of the lower and upper end of its interval.

    The number of samples below the true percentile is binomial, and each end is wrong with a probability of
    at most `tail`. An end whose rank is outside 1 to `n` is unbounded. `scipy.stats.binom.ppf` gives the same
    ranks, but importing scipy would take a large part of a summary's time.
    """
    rank = -(-n * percent // 100)
    # The counts that are left out are over ten standard deviations from the mean.
    reach = 5 * isqrt(n) + 50
    counts = np.arange(max(0, rank - reach), min(n, rank + reach) + 1)
    logs = np.log((n - counts[:-1]) / counts[1:] * percent / (100 - percent)).cumsum()
    cumulative = np.exp(np.append(0, logs) - logs.max(initial=0)).cumsum()
    lo, hi = counts[np.searchsorted(cumulative / cumulative[-1], [tail, 1 - tail])].tolist()
    return rank, lo, hi + 1
