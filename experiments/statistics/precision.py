"""The stopping rule: decides when a cell has enough samples for the sweep's `precision`."""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from .order_statistics import percentile_ranks

# A sweep's `precision` applies to these percentiles of TTLB.
_PERCENTILES = (50, 75, 90)
# Every checkpoint is a chance to stop on an interval that is narrow by luck, and near a step in the
# distribution such an interval misses the true value. Deciding by 99.9% intervals keeps the reported 95%
# intervals true.
_STOPPING_TAIL = 0.0005
# A 99.9% interval for p90 has both its ends only from 73 samples on.
_FIRST_CHECKPOINT = 80


def next_precision_checkpoint(count: int) -> int:
    """Returns the first of the checkpoints 80, 160, 320 and so on that is above `count`."""
    return _FIRST_CHECKPOINT << (count // _FIRST_CHECKPOINT).bit_length()


def can_still_reach_precision(
    times: ArrayLike, outstanding: int, precision: float, tail: float = _STOPPING_TAIL
) -> bool:
    """Tells whether the cell could still reach the precision, whatever times its `outstanding` samples turn
    out to have.

    A failed sample has an infinite time. With no sample outstanding, this tells whether the cell is precise.
    An answer of False is final, so a run can release more rounds without waiting for its slowest samples.
    """
    ordered = np.sort(times)
    n = len(ordered) + outstanding

    def time_bounds_at_rank(rank: int) -> tuple[float, float]:
        """Returns the lowest and the highest time that this rank can have once the outstanding samples are
        in.
        """
        low = float(ordered[rank - outstanding - 1]) if rank > outstanding else 0.0
        return low, float(ordered[rank - 1]) if rank <= len(ordered) else inf

    for percent in _PERCENTILES:
        middle, lower, upper = percentile_ranks(n, percent, tail)
        if lower < 1 or upper > n:
            return False
        (low, high), lowest_upper = time_bounds_at_rank(middle), time_bounds_at_rank(upper)[0]
        if lowest_upper == inf or lowest_upper > high * (1 + precision):
            return False
        if time_bounds_at_rank(lower)[1] < low * (1 - precision):
            return False
    return True
