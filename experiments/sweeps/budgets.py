"""Reads and writes a sweep's `[[budget]]` tables."""

from dataclasses import dataclass, field
from math import isfinite

from ..cells.cell import Cell
from ..cells.selection import ChainInfoByCell, Conditions, parse_where, select_cells
from ..errors import InputError, did_you_mean
from ..values.metrics import MEDIANS, columns_with_intervals
from ..values.quantities import DURATION, PERCENT, SIZE, SWITCH, ValueType, quote_input
from ..values.table import Table, normalise_key

KEYS = ("metric", "max", "where", "overall")


@dataclass(frozen=True)
class Budget:
    """An upper limit on one column of the summary, for the cells that `where` selects. `pqttlb check`
    enforces it.
    """

    metric: str
    limit: float
    """The limit, in the unit that the metric's name ends with."""
    where: Conditions
    origin: str = field(compare=False)
    is_overall: bool = False
    """Whether the limit is on the overall numbers of those cells, and not on each cell's."""

    def applicable_cells(self, all_cells: ChainInfoByCell) -> list[Cell]:
        """Returns the cells that the budget applies to. A budget that matches no cell is an error."""
        return select_cells(all_cells, self.where, f"{self.origin}where")


def budget_metrics(percentiles: tuple[int, ...]) -> list[str]:
    """Returns the columns that a budget may name, in a sweep with these `percentiles`."""
    ends = (name + end for name in columns_with_intervals(percentiles) for end in ("", "_lo", "_hi"))
    return ["failures", "chain_bytes", "client_chain_bytes", *MEDIANS, *ends]


def read_budgets(top: Table, percentiles: tuple[int, ...]) -> tuple[Budget, ...]:
    metrics = budget_metrics(percentiles)
    return tuple(_read_budget(table, metrics) for table in top.numbered_tables("budget").values())


def budget_to_table(budget: Budget) -> dict[str, object]:
    where = {"where": dict(budget.where)} if budget.where else {}
    return {
        "metric": budget.metric,
        "max": budget.limit,
        **where,
        **({"overall": True} if budget.is_overall else {}),
    }


def _read_budget(table: Table, metrics: list[str]) -> Budget:
    table.refuse_unknown_keys(KEYS, {})
    for key in ("metric", "max"):
        if key not in table.entries:
            example = 'metric = "ttlb_p90_increase_pct" and max = 10'
            raise InputError(f"{table.prefix}{key}: a budget needs one, as in {example}")
    if (metric := normalise_key(table.text("metric", "")).replace(" ", "_")) not in metrics:
        raise table.entries["metric"].error(
            f"{quote_input(metric)} is no number in the summary: {did_you_mean(metric, metrics)}"
        )
    limit = table.entries["max"].parse_single_value(ValueType(lambda given: _parse_limit(given, metric), str))
    return Budget(
        metric,
        limit,
        parse_where(table, "where"),
        table.prefix,
        table.parse_optional_value("overall", SWITCH) == "true",
    )


def _parse_limit(given: object, metric: str) -> float:
    """Parses a budget's `max`. A number without a unit is in the unit that the metric's name ends with."""
    try:
        if isfinite(number := float(str(given))):
            return number
    except ValueError:
        if "_ms" in metric:
            return DURATION.parse(given) / 1e6
        if "_pct" in metric:
            return PERCENT.parse(given)
        if "_bytes" in metric:
            return SIZE.parse(given)
    raise InputError(f"cannot read {quote_input(given)}: write a number")
