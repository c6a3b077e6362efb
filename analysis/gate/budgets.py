"""Holds cells to the budgets of their sweep."""

from collections.abc import Iterator, Mapping
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.errors import InputError
from ...experiments.statistics.estimates import UNKNOWN, samples_to_settle
from ...experiments.sweeps.budgets import Budget
from ...experiments.values.metrics import MEDIANS, MEDIANS_WITH_INTERVALS
from ..summaries.comparison import Comparison
from .verdicts import Judgement, Row, Verdict, against, estimate_in, has_counted_round_trips, is_distorted


def judge_budgets(comparison: Comparison, rows: Mapping[Cell, Row]) -> Iterator[tuple[Cell, Judgement]]:
    results, chosen = comparison.results, set(comparison.cells)
    for budget in results.sweep.budgets:
        cells = budget.cells_in(results.chain_info)
        # A baseline's own increase is zero, whatever it costs.
        own = [c for c in cells if "_increase_" in budget.metric and comparison.baselines.get(c) == c]
        if own == cells:
            raise InputError(
                f"{budget.origin}metric: its cells are their own baseline, and so have no increase: "
                "put another profile first, or give --baseline"
            )
        for cell in chosen.intersection(cells).difference(own):
            yield cell, _judge_budget(budget, rows[cell], rows[comparison.baselines.get(cell, cell)])


def _why_unknown(metric: str, row: Row, baseline: Row) -> str:
    if is_distorted(row, metric) or ("_increase_" in metric and is_distorted(baseline, metric)):
        return "the testbed's own lateness is over a tenth of it: use a quieter host, or a slower link"
    if metric == "handshake_round_trips" and row["n"] and not has_counted_round_trips(row):
        return "these results derived it from a time: measure again"
    return row["warnings"] or baseline["warnings"] or "the cell has no such number"


def _judge_budget(budget: Budget, row: Row, baseline: Row) -> Judgement:
    found = estimate_in(row, budget.metric)
    # The medians are of the samples that succeeded. Those must be most of them.
    if not row["n"] or (
        budget.metric.startswith((*MEDIANS, *MEDIANS_WITH_INTERVALS)) and 2 * row["failures"] > row["n"]
    ):
        found = UNKNOWN
    if (
        budget.metric == "handshake_round_trips"
        and found.value > budget.limit
        and not has_counted_round_trips(row)
    ):
        found = UNKNOWN
    verdict = against(found, budget.limit)
    value, lo, hi = ("?" if isnan(number) else f"{round(number, 2):,.10g}" for number in vars(found).values())
    told = f"{budget.metric} is {value}" + ("" if lo == hi == value else f" ({lo} to {hi})")
    message, needed = "", None
    if verdict is Verdict.REGRESSION:
        message = f"{told}, over its budget of {budget.limit:,.10g}"
    elif verdict is Verdict.UNSETTLED and isnan(found.value):
        message = f"{budget.metric} is not known: {_why_unknown(budget.metric, row, baseline)}"
    elif verdict is Verdict.UNSETTLED:
        message = f"{told}, which may be over its budget of {budget.limit:,.10g}"
        needed = None if row["missing"] else samples_to_settle(row["n"], found, budget.limit)
    return Judgement(
        budget.metric,
        verdict,
        message,
        candidate=found.value,
        judged=found,
        limit=budget.limit,
        samples_needed=needed,
    )
