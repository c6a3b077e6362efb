"""When a cell has been sampled enough for the sweep's `precision`."""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from .order_statistics import percentile_ranks

_PERCENTILES = (50, 75, 90)
# Each checkpoint is a chance to stop on a fluke, and at a step in the distribution such a stop misses the
# truth. Judging by 99.9% intervals keeps the 95% ones true.
_TAIL = 0.0005
# Such an interval of p90 has both ends from 73 samples on.
_FIRST_CHECKPOINT = 80


def checkpoint_after(count: int) -> int:
    """80, 160, 320 and so on."""
    return _FIRST_CHECKPOINT << (count // _FIRST_CHECKPOINT).bit_length()


def may_be_precise(times: ArrayLike, awaited: int, precision: float, tail: float = _TAIL) -> bool:
    """Whether some times of the awaited samples would make the cell precise. A failure is an infinite time.

    With none awaited, that is whether it is. False is final, so a run can go on without its stragglers.
    """
    ordered = np.sort(times)
    n = len(ordered) + awaited

    def bounds(rank: int) -> tuple[float, float]:
        """The least and the most that this rank can turn out to be."""
        least = float(ordered[rank - awaited - 1]) if rank > awaited else 0.0
        return least, float(ordered[rank - 1]) if rank <= len(ordered) else inf

    for percent in _PERCENTILES:
        middle, lower, upper = percentile_ranks(n, percent, tail)
        if lower < 1 or upper > n:
            return False
        (least, most), least_upper = bounds(middle), bounds(upper)[0]
        if least_upper == inf or least_upper > most * (1 + precision):
            return False
        if bounds(lower)[1] < least * (1 - precision):
            return False
    return True
