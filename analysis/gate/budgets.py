"""This module holds cells to their sweep's `[[budget]]` tables, which put a maximum on a metric."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import isnan, nan

from ...experiments.errors import InputError
from ...experiments.statistics.estimates import UNKNOWN, Estimate, samples_needed_for_verdict
from ...experiments.sweeps.budgets import Budget
from ...experiments.values.axes import CHAIN, CLIENT_CHAIN
from ...experiments.values.metrics import MEDIANS, MEDIANS_WITH_INTERVALS
from ..summaries.comparison import Comparison
from ..summaries.summary_row import SummaryRow, exact_estimate
from .verdicts import Judgement, Verdict, format_number, verdict_against_limit


def judge_budgets(measured: Comparison, *, are_overall: bool) -> Iterator[tuple[SummaryRow, Judgement]]:
    """Yields a judgement for each budget, and each selected cell or overall row that it applies to."""
    results, selected, row_of = measured.results, set(measured.cells), cache(measured.summary_row)
    for budget in results.sweep.budgets:
        cells, comparison, row = budget.applicable_cells(results.chain_info), measured, row_of
        chosen = [cell for cell in cells if cell in selected]
        if chosen and (are_overall or budget.is_overall):
            comparison = replace(measured, cells=chosen).overall()
            cells, chosen, row = comparison.cells, comparison.cells, comparison.summary_row
        # A baseline's increase over itself is always zero, so a budget on an increase skips the baselines.
        skipped = [c for c in cells if "_increase_" in budget.metric and comparison.baselines.get(c) == c]
        if skipped == cells:
            raise InputError(
                f"{budget.origin}metric: its cells are their own baseline, and so have no increase: "
                "put another profile first, or give --baseline"
            )
        for cell in (cell for cell in chosen if cell not in skipped):
            yield row(cell), _judge_budget(budget, row(cell), row(comparison.baseline_or_self(cell)))


def _judge_budget(budget: Budget, row: SummaryRow, baseline: SummaryRow) -> Judgement:
    metric, limit = budget.metric, budget.limit
    estimate = _estimate_named_by_budget(row, metric)
    # The median of a count or a CPU time leaves failed samples out, so it means little if most samples
    # failed.
    if not row.n or (metric.startswith((*MEDIANS, *MEDIANS_WITH_INTERVALS)) and 2 * row.failures > row.n):
        estimate = UNKNOWN
    if metric == "handshake_round_trips" and estimate.value > limit and not row.has_counted_round_trips:
        estimate = UNKNOWN
    verdict = verdict_against_limit(estimate, limit)
    value, lo, hi = (format_number(number, "?") for number in (estimate.value, estimate.lo, estimate.hi))
    measured = f"{metric} is {value}" + ("" if lo == hi == value else f" ({lo} to {hi})")
    message, needed = "", None
    if verdict is Verdict.REGRESSION:
        message = f"{measured}, over its budget of {limit:,.10g}"
    elif isnan(estimate.value):
        message = f"{metric} is not known: {_why_metric_is_unknown(metric, row, baseline)}"
    elif verdict is Verdict.INCONCLUSIVE:
        message = f"{measured}, which may be over its budget of {limit:,.10g}"
        needed = None if row.missing else samples_needed_for_verdict(row.n, estimate, limit)
    return Judgement(metric, verdict, message, nan, estimate.value, estimate, limit, needed)


def _estimate_named_by_budget(row: SummaryRow, metric: str) -> Estimate:
    """Returns the number that a budget names: a metric, an interval's end, a chain size or `failures`."""
    name, _, end = metric.rpartition("_")
    if end in ("lo", "hi"):
        return exact_estimate(getattr(row.metrics[name], end))
    counts = {"failures": row.failures} | {axis.column: row[axis] or nan for axis in (CHAIN, CLIENT_CHAIN)}
    return exact_estimate(counts[metric]) if metric in counts else row.metrics[metric]


def _why_metric_is_unknown(metric: str, row: SummaryRow, baseline: SummaryRow) -> str:
    if row.is_distorted(metric) or ("_increase_" in metric and baseline.is_distorted(metric)):
        return "the testbed's own lateness is over a tenth of it: use a quieter host, or a slower link"
    if metric == "handshake_round_trips" and row.n and not row.has_counted_round_trips:
        return "these results derived it from a time: measure again"
    return row.warnings or baseline.warnings or "the cell has no such number"
