"""Whether two backends gave the same answer for a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite, isnan

import numpy as np
from scipy import stats

from .sampling import Sampled

TOLERANCE = 0.01
TOLERANCE_MS = 2.0
_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Agreement:
    cell: Sampled
    percent: int
    netem_ms: float
    relay_ms: float
    allowed_ms: float
    """In the direction in which they differ."""

    @property
    def agrees(self) -> bool:
        """Samples too few to bound their error show nothing."""
        return isfinite(self.allowed_ms) and abs(self.relay_ms - self.netem_ms) <= self.allowed_ms

    @property
    def passes(self) -> bool:
        return self.agrees or self.cell.too_fast


def compare(
    netem: Sequence[Sampled], relay: Sequence[Sampled], percents: Sequence[int] = (50, 75, 90)
) -> list[Agreement]:
    """Medians within the tolerance. On a random link, each percentile within that plus its sampling error.

    The errors are widened (Bonferroni) so that equal backends fail any comparison at all 5% of the time.
    """
    comparisons = len(percents) * sum(cell.random for cell in netem)
    found: list[Agreement] = []
    for ours, theirs in zip(relay, netem, strict=True):
        for percent in percents if ours.random else [50]:
            relay_ms, netem_ms = (_percentile(cell, percent) for cell in (ours, theirs))
            allowed_ms = max(TOLERANCE * netem_ms, TOLERANCE_MS)
            if ours.random:
                (low_ms, lower), (high_ms, higher) = sorted(
                    [(relay_ms, ours), (netem_ms, theirs)], key=lambda pair: pair[0]
                )
                level = 1 - _FALSE_ALARMS / comparisons
                allowed_ms += hypot(
                    _interval(lower, percent, level)[1] - low_ms,
                    high_ms - _interval(higher, percent, level)[0],
                )
            found.append(Agreement(ours, percent, netem_ms, relay_ms, allowed_ms))
    return found


def _percentile(cell: Sampled, percent: int) -> float:
    return float(np.percentile(cell.ttlb_ms, percent, method="inverted_cdf"))


def _interval(cell: Sampled, percent: int, level: float) -> tuple[float, float]:
    interval = stats.quantile_test(cell.ttlb_ms, p=percent / 100).confidence_interval(level)
    low, high = np.asarray(interval, dtype=np.float64).tolist()
    return -inf if isnan(low) else low, inf if isnan(high) else high
