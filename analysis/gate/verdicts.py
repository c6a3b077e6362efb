"""What a check finds of one number in one cell, and what such findings come to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from math import isnan, nan
from typing import Any

from ...experiments.statistics.estimates import UNKNOWN, Estimate

Row = Mapping[str, Any]
"""A row of the summary. A number that is not known is NaN."""


class Verdict(StrEnum):
    """From the worst on."""

    REGRESSION = "regression"
    UNSETTLED = "too little evidence"
    IMPROVEMENT = "improvement"
    PASS = "pass"
    UNMATCHED = "unmatched"

    @property
    def rank(self) -> int:
        return list(Verdict).index(self)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: verdict.rank)


@dataclass(frozen=True)
class Judgement:
    metric: str
    verdict: Verdict
    message: str = ""
    """Empty for a pass, and where another metric's message tells the story."""
    baseline: float = nan
    candidate: float = nan
    judged: Estimate = UNKNOWN
    """What is held to the limit: the increase, or for a budget the value."""
    limit: float = nan
    samples_needed: int | None = None


def estimate_in(row: Row, name: str) -> Estimate:
    """A column without an interval is taken as exact."""
    return Estimate(row[name], row.get(f"{name}_lo", row[name]), row.get(f"{name}_hi", row[name]))


def against(estimate: Estimate, limit: float) -> Verdict:
    """An end that is not known is on neither side."""
    if estimate.lo > limit:
        return Verdict.REGRESSION
    return Verdict.PASS if estimate.hi <= limit and not isnan(estimate.value) else Verdict.UNSETTLED


def is_distorted(row: Row, metric: str) -> bool:
    """Whether the percentile that a column rests on is null for its distortion."""
    return any(metric.startswith(f"{name}_") for name in row["distorted"].split())


def has_counted_round_trips(row: Row) -> bool:
    """The first version of the instrument derived them from the time, and was sometimes wrong."""
    return row["instrument_version"] > 1
