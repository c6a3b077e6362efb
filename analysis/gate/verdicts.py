"""This module defines the verdicts of `pqttlb check`, and the record of the verdict on one metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import isnan, nan

from ...experiments.statistics.estimates import UNKNOWN, Estimate


class Verdict(StrEnum):
    """A `Verdict` is the outcome of a check for a metric, a cell or a run. The worst is listed first."""

    REGRESSION = "regression"
    INCONCLUSIVE = "too little evidence"
    IMPROVEMENT = "improvement"
    PASS = "pass"
    UNMATCHED = "unmatched"
    """An unmatched cell has no baseline cell to be compared with. Such a cell does not fail the check."""

    @property
    def sort_key(self) -> int:
        """Returns a number by which verdicts sort from the worst to the best."""
        return list(Verdict).index(self)


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: verdict.sort_key)


@dataclass(frozen=True)
class Judgement:
    """A `Judgement` is the verdict on one metric of one cell, with the numbers that led to the verdict."""

    metric: str
    verdict: Verdict
    message: str = ""
    """The message is empty for a pass, and where the message of another metric already covers this one."""
    baseline: float = nan
    candidate: float = nan
    judged: Estimate = UNKNOWN
    """The quantity that was compared with `limit` is the metric's increase, or for a budget its value."""
    limit: float = nan
    samples_needed: int | None = None
    """An inconclusive verdict would probably be settled by this many samples for each cell."""


def verdict_against_limit(estimate: Estimate, limit: float) -> Verdict:
    """Returns a regression if the whole confidence interval is above the limit, and a pass if none of it is.

    An end of the interval that is unknown (NaN) counts as being on neither side of the limit.
    """
    if estimate.lo > limit:
        return Verdict.REGRESSION
    return Verdict.PASS if estimate.hi <= limit and not isnan(estimate.value) else Verdict.INCONCLUSIVE


def format_number(value: float, if_unknown: str) -> str:
    return if_unknown if isnan(value) else f"{round(value, 2):,.10g}"
