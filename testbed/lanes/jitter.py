"""netem's distributions of delay, as the tables of equally likely values that both backends draw from.

They are computed, since iproute2's files are often not installed, and have the shapes of those files.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from statistics import NormalDist, fmean

SCALE = 8192
"""An entry of this size stands for the `jitter` that was asked for (NETEM_DIST_SCALE)."""
_ENTRIES = 4096
# Of the delay.
_CLIPPING_ALLOWED = 0.01
_LARGEST = (2**15 - 1) / SCALE


def _pareto(share: float) -> float:
    """Of shape 3, less its mean of 1.5, and cut off where 16 bits end."""
    return min(((1 - share) ** (-1 / 3) - 1.5) * 4 / 3, _LARGEST)


_normal = NormalDist().inv_cdf
_QUANTILES: dict[str, Callable[[float], float]] = {
    "normal": _normal,
    "uniform": lambda share: 2 * share - 1,
    "pareto": _pareto,
    "paretonormal": lambda share: (3 * _pareto(share) + _normal(share)) / 4,
}
DISTRIBUTIONS = tuple(_QUANTILES)


@cache
def table(distribution: str) -> tuple[int, ...]:
    return tuple(
        round(SCALE * _QUANTILES[distribution]((index + 0.5) / _ENTRIES)) for index in range(_ENTRIES)
    )


@cache
def clipping_shift_ns(delay_ns: int, jitter_ns: int, distribution: str) -> float:
    """How much the mean delay rises because no packet can leave before it came."""
    return fmean(max(0, -(delay_ns + jitter_ns * entry / SCALE)) for entry in table(distribution))


def fits(rtt_ns: int, jitter_ns: int, distribution: str) -> bool:
    """Whether clipping leaves the mean RTT within 1% of the one that was asked for."""
    delay_ns = rtt_ns // 2
    return (
        not jitter_ns or clipping_shift_ns(delay_ns, jitter_ns, distribution) <= _CLIPPING_ALLOWED * delay_ns
    )


def max_jitter_ns(rtt_ns: int, distribution: str) -> int:
    """In steps of a hundredth to a thousandth of the RTT."""
    step_ns = 10 ** max(0, len(str(rtt_ns)) - 3)
    sizes_ns = range(0, rtt_ns + 1, step_ns)
    return sizes_ns[bisect_left(sizes_ns, True, key=lambda ns: not fits(rtt_ns, ns, distribution)) - 1]
