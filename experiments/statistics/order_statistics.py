"""Which order statistics are a percentile and the ends of its interval. No distribution is assumed."""

from bisect import bisect_left
from functools import cache

from scipy.special import bdtr

# With fewer values, the order statistics bound no median at 95%.
MIN_SAMPLES_FOR_MEDIAN = 6
TAIL = 0.025


@cache
def percentile_ranks(n: int, percent: int, tail: float = TAIL) -> tuple[int, int, int]:
    """From 1: the nearest rank, then the lower and the upper end. An end outside 1 to `n` is unbounded.

    The count of samples below the true percentile is binomial. Each end leaves out at most `tail`.
    """

    def quantile(chance: float) -> int:
        return bisect_left(range(n), chance, key=lambda count: bdtr(count, n, percent / 100))

    return -(-n * percent // 100), quantile(tail), quantile(1 - tail) + 1
