"""Computes netem's delay distributions, as tables of equally likely values from which both backends draw.

The tables have the shapes of iproute2's `.dist` files, which are often not installed.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from statistics import NormalDist, fmean

# A table entry of this size stands for a delay of one `jitter` (the kernel's NETEM_DIST_SCALE).
SCALE = 8192
_TABLE_ENTRIES = 4096
# Clipping negative delays at zero may raise the mean delay by at most this share.
_MAX_CLIPPING_SHARE = 0.01
_MAX_ENTRY = (2**15 - 1) / SCALE


def _pareto_quantile(quantile: float) -> float:
    """Returns a quantile of the Pareto distribution of shape 3, minus its mean of 1.5, and capped to fit a
    16-bit entry.
    """
    return min(((1 - quantile) ** (-1 / 3) - 1.5) * 4 / 3, _MAX_ENTRY)


_normal = NormalDist().inv_cdf
_QUANTILES: dict[str, Callable[[float], float]] = {
    "normal": _normal,
    "uniform": lambda quantile: 2 * quantile - 1,
    "pareto": _pareto_quantile,
    "paretonormal": lambda quantile: (3 * _pareto_quantile(quantile) + _normal(quantile)) / 4,
}
DISTRIBUTIONS = tuple(_QUANTILES)


@cache
def distribution_table(distribution: str) -> tuple[int, ...]:
    quantile = _QUANTILES[distribution]
    return tuple(round(SCALE * quantile((index + 0.5) / _TABLE_ENTRIES)) for index in range(_TABLE_ENTRIES))


@cache
def mean_shift_from_clipping_ns(delay_ns: int, jitter_ns: int, distribution: str) -> float:
    """Returns how much the mean delay rises because a delay that jitter makes negative is clipped at zero."""
    return fmean(
        max(0, -(delay_ns + jitter_ns * entry / SCALE)) for entry in distribution_table(distribution)
    )


def keeps_mean_rtt(rtt_ns: int, jitter_ns: int, distribution: str) -> bool:
    """Tells whether clipping negative delays leaves the mean RTT within 1% of the one that was asked for."""
    delay_ns = rtt_ns // 2
    shift_ns = jitter_ns and mean_shift_from_clipping_ns(delay_ns, jitter_ns, distribution)
    return shift_ns <= _MAX_CLIPPING_SHARE * delay_ns


def max_jitter_ns(rtt_ns: int, distribution: str) -> int:
    """Returns the largest jitter that fits this RTT, rounded down to the RTT's third significant digit."""
    step_ns = 10 ** max(0, len(str(rtt_ns)) - 3)
    sizes_ns = range(0, rtt_ns + 1, step_ns)
    return sizes_ns[
        bisect_left(sizes_ns, True, key=lambda ns: not keeps_mean_rtt(rtt_ns, ns, distribution)) - 1
    ]
