"""Decides whether netem and the relay gave the same TTLB for a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite

from pqttlb.experiments.statistics.order_statistics import percentile_ranks

from .sampling import CellSamples

RELATIVE_TOLERANCE = 0.01
MIN_TOLERANCE_MS = 2.0
_FALSE_ALARM_RATE = 0.05


@dataclass(frozen=True)
class BackendComparison:
    """A `BackendComparison` holds one TTLB percentile of one cell, as measured on netem and on the relay."""

    cell: CellSamples
    percent: int
    netem_ms: float
    relay_ms: float
    allowed_ms: float
    """The largest difference that counts as agreement. Too few samples to bound it make it infinite."""

    @property
    def agrees(self) -> bool:
        return isfinite(self.allowed_ms) and abs(self.relay_ms - self.netem_ms) <= self.allowed_ms

    @property
    def passes(self) -> bool:
        """The backends need not agree on a link that is faster than the relay's top rate."""
        return self.agrees or self.cell.exceeds_relay_rate


def compare_backends(
    netem: Sequence[CellSamples], relay: Sequence[CellSamples], percents: Sequence[int] = (50, 75, 90)
) -> list[BackendComparison]:
    """Compares the median of each steady cell, and the given percentiles of each lossy or jittery cell.

    A lossy or jittery cell is allowed its sampling error on top of the tolerance. A Bonferroni correction
    widens that error, so that identical backends fail any of the comparisons at most 5% of the time.
    """
    tail = _FALSE_ALARM_RATE / 2 / max(1, len(percents) * sum(cell.is_random for cell in netem))
    comparisons: list[BackendComparison] = []
    for on_netem, on_relay in zip(netem, relay, strict=True):
        for percent in percents if on_relay.is_random else [50]:
            estimates = [_percentile_with_interval(cell, percent, tail) for cell in (on_netem, on_relay)]
            netem_ms, relay_ms = estimates[0][0], estimates[1][0]
            allowed_ms = max(RELATIVE_TOLERANCE * netem_ms, MIN_TOLERANCE_MS)
            if on_relay.is_random:
                # Of each confidence interval, only the side that faces the other backend's value counts.
                (faster_ms, _, faster_high_ms), (slower_ms, slower_low_ms, _) = sorted(estimates)
                allowed_ms += hypot(faster_high_ms - faster_ms, slower_ms - slower_low_ms)
            comparisons.append(BackendComparison(on_relay, percent, netem_ms, relay_ms, allowed_ms))
    return comparisons


def _percentile_with_interval(cell: CellSamples, percent: int, tail: float) -> list[float]:
    """Returns a TTLB percentile, then the low and the high end of its interval. An open end is infinite."""
    ms_by_rank = [-inf, *sorted(cell.ttlb_ms), inf]
    return [ms_by_rank[rank] for rank in percentile_ranks(len(cell.ttlb_ms), percent, tail)]
