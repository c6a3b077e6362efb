"""This module holds the phrases that all findings share."""

from dataclasses import dataclass

from ...experiments.statistics.estimates import Estimate
from ...experiments.values.metrics import Metric


@dataclass(frozen=True)
class Finding:
    """A `Finding` is a few sentences about one subject: a profile on a link, or a metric."""

    subject: str
    text: str


def time_phrase(metric: Metric) -> str:
    """Names a percentile of a time inside a sentence: "median handshake", or "p95 TTLB"."""
    return f"{'median' if metric.percentile == 50 else f'p{metric.percentile}'} {metric.quantity.phrase}"


def interval_phrase(estimate: Estimate, spec: str) -> str:
    if not estimate.is_bounded:
        return "too few samples for an interval"
    return f"interval {estimate.lo:{spec}} to {estimate.hi:{spec}}"


def format_ms(ms: float) -> str:
    return f"{ms:,.2f}" if abs(ms) < 1 else f"{ms:,.1f}"


def count_phrase(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
