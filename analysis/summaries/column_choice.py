"""This module turns `--columns` and `--pivot` into the rows and columns of a table, whatever its format.

A *key* describes a cell: it is `profile`, `variant`, `link` or an axis. Every key that tells the cells apart
gets a column, named or not, so that no two rows look alike.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import CELL_KEYS
from ...experiments.errors import InputError, did_you_mean
from ...experiments.values.axes import (
    AXES,
    AXIS_BY_KEY,
    EMULATED,
    LINK_AXES,
    PROFILE_AXES,
    SCHEMES,
    TOP_LEVEL_AXES,
)
from ...experiments.values.metrics import CHOICES, Metric, parse_metric
from ...experiments.values.quantities import quote_input
from ...experiments.values.table import normalise_key
from .cell_names import CellLabels
from .comparison import Comparison
from .metric_columns import default_table_metrics, whole_connection_time

_CHAIN_SIZES = ("chain_bytes", "client_chain_bytes")
_TEXT_COLUMNS = (
    "padded",
    "cell_id",
    "warnings",
    "distorted",
    "measured_on",
    "instrument_version",
    *CHOICES,
)
_KEY_BY_NAME = {**{axis.column: axis.key for axis in AXES}, **{key: key for key in CELL_KEYS}}
# The axes of a profile or a link. Its name stands for those of them that have one value under that name.
_AXES_BY_NAME_KEY = {"link": LINK_AXES, "profile": PROFILE_AXES}


@dataclass(frozen=True)
class IntervalEnd:
    """An `IntervalEnd` is the column `METRIC_lo` or `METRIC_hi`."""

    metric: Metric
    end: str

    @property
    def name(self) -> str:
        return f"{self.metric.name}_{self.end}"


@dataclass(frozen=True)
class TextColumn:
    """A `TextColumn` is a column of the summary that is neither a key nor a metric, such as `warnings`."""

    name: str


Value = Metric | IntervalEnd | TextColumn


@dataclass(frozen=True)
class ValueColumn:
    """A `ValueColumn` is a column of results: what it shows, and of which cell in each row."""

    value: Value
    pivot_label: str
    """The label names the value of the pivot's key that this column is for. It is empty without a pivot."""
    cells: list[Cell | None]


@dataclass(frozen=True)
class ColumnChoice:
    """A `ColumnChoice` lists a table's columns from left to right. A plain string among them is a key."""

    columns: list[str | ValueColumn]
    row_cells: list[Cell]
    """Each row takes the values of its keys from one of its cells."""
    pivot: str

    @property
    def metrics(self) -> list[Metric]:
        values = (column.value for column in self.columns if isinstance(column, ValueColumn))
        return list(dict.fromkeys(value for value in values if isinstance(value, Metric)))


def choose_columns(comparison: Comparison, names: Iterable[str], pivot: str | None) -> ColumnChoice:
    """Lays out a table from the values of `--columns` and `--pivot`, either of which may be missing."""
    sweep, cells = comparison.results.sweep, comparison.cells
    percentiles, pivot = sweep.percentiles or (50,), _parse_pivot(pivot)
    texts = (text for name in names for text in name.split(",") if text.strip())
    named = list(dict.fromkeys(c for text in texts for c in _parse_column(text, percentiles) if c != pivot))
    named_keys = [column for column in named if isinstance(column, str)]
    if len(named) == len(named_keys) and pivot:
        named += Metric(whole_connection_time(cells)).at_percentiles(percentiles)
    elif not named:
        named += default_table_metrics(comparison)
    values = [column for column in named if not isinstance(column, str)]
    if values and all(isinstance(value, Metric) and value.increase for value in values):
        # A baseline's row would hold nothing but the word "baseline".
        cells = [cell for cell in cells if comparison.baselines.get(cell) != cell] or cells
    labels = CellLabels(sweep, cells, [key for key in named_keys if key not in _AXES_BY_NAME_KEY])
    by_label = _cells_by_pivot_label(labels, cells, pivot)
    added_keys = list(_missing_keys(cells, named_keys, pivot))
    # A pivot by profile says what is emulated in its headings. Any other table gets a column for that.
    is_said = SCHEMES.key in (*added_keys, *named_keys) or pivot in (
        "profile",
        "variant",
        *(a.key for a in PROFILE_AXES),
    )
    added_keys += [SCHEMES.key] * (not is_said and any(cell[SCHEMES] == EMULATED for cell in cells))
    keys = [*added_keys, *named_keys]
    rows: dict[Hashable, dict[str, Cell]] = {}
    label_by_cell = {cell: label for label, its_cells in by_label.items() for cell in its_cells}
    for cell in cells:
        rows.setdefault(tuple(_key_value(cell, key) for key in keys), {})[label_by_cell[cell]] = cell
    columns: list[str | ValueColumn] = [*added_keys, *(named_keys if pivot else ())]
    row_cells = [next(iter(row.values())) for row in rows.values()]
    for value, label in product(named, by_label):
        if isinstance(value, str):
            columns += [] if pivot else [value]
        elif pivot and _is_one_chain_size_a_row(comparison, value, rows.values()):
            columns += [ValueColumn(value, "", [*row_cells])] * (label == next(iter(by_label)))
        elif not (pivot and _is_increase_of_baselines(comparison, value, by_label[label])):
            columns.append(ValueColumn(value, label, [row.get(label) for row in rows.values()]))
    return ColumnChoice(columns, row_cells, pivot)


def _is_one_chain_size_a_row(comparison: Comparison, value: Value, rows: Iterable[dict[str, Cell]]) -> bool:
    """Tells whether a value is the size of a chain that the pivot's key does not change."""
    if not (isinstance(value, Metric) and value.name in _CHAIN_SIZES):
        return False
    infos = comparison.results.chain_info
    return all(len({getattr(infos[cell], value.name) for cell in row.values()}) == 1 for row in rows)


def _key_value(cell: Cell, key: str) -> Hashable:
    if key in AXIS_BY_KEY:
        return cell[AXIS_BY_KEY[key]]
    return (cell.link_name or cell.link) if key == "link" else getattr(cell, key)


def _parse_pivot(text: str | None) -> str:
    if text is not None and normalise_key(text) not in _KEY_BY_NAME:
        raise InputError(f"--pivot: unknown key {quote_input(text)}: {did_you_mean(text, CELL_KEYS)}")
    return "" if text is None else _KEY_BY_NAME[normalise_key(text)]


def _parse_column(text: str, percentiles: Sequence[int]) -> Sequence[str | Value]:
    """Parses one name. A time without a percentile, such as `ttlb_ms`, stands for each of the sweep's."""
    name = normalise_key(text)
    if name in _KEY_BY_NAME and name not in _CHAIN_SIZES:
        return [_KEY_BY_NAME[name]]
    if name in _TEXT_COLUMNS:
        return [TextColumn(name)]
    stem, _, end = name.rpartition("_")
    try:
        metric = parse_metric(stem if end in ("lo", "hi") else text.strip(), [*_KEY_BY_NAME, *_TEXT_COLUMNS])
    except InputError as error:
        raise InputError(f"--columns: {error}") from None
    return [IntervalEnd(m, end) if end in ("lo", "hi") else m for m in metric.at_percentiles(percentiles)]


def _cells_by_pivot_label(labels: CellLabels, cells: Sequence[Cell], pivot: str) -> dict[str, list[Cell]]:
    by_label: dict[str, list[Cell]] = {}
    for cell in cells:
        by_label.setdefault(pivot and labels.label(pivot, cell), []).append(cell)
    return by_label


def _missing_keys(cells: Sequence[Cell], named: Sequence[str], pivot: str) -> Iterator[str]:
    """Yields the keys that vary among the cells, unless a named key or the pivot already says the same."""
    shown = {*named, pivot}

    def follows_from(keys: Iterable[str], others: Iterable[str]) -> bool:
        first, second = list(keys), list(others)
        pairs = {(*(_key_value(c, k) for k in second), *(_key_value(c, k) for k in first)) for c in cells}
        return len(pairs) == len({pair[: len(second)] for pair in pairs})

    def of_named_table(name_key: str) -> Iterator[str]:
        axes = [axis.key for axis in _AXES_BY_NAME_KEY[name_key]]
        name = [name_key] * (name_key == "profile" or bool(cells[0].link_name))
        said = shown & {*axes, *["variant"] * (name_key == "profile")}
        if name and name_key not in shown and not follows_from(name, said):
            yield name_key
        # The heading of a pivot by profile or link has these axes too, as has an unnamed link's name.
        if pivot != name_key and (name or name_key not in shown):
            implied = [*name, *said & {"variant"}]
            yield from (key for key in axes if key not in shown and not follows_from([key], implied))

    yield from of_named_table("link")
    others = (axis.key for axis in TOP_LEVEL_AXES if axis not in LINK_AXES)
    yield from (key for key in others if key not in shown and not follows_from([key], ()))
    yield from of_named_table("profile")


def _is_increase_of_baselines(comparison: Comparison, value: Value, cells: Sequence[Cell]) -> bool:
    """Returns whether a pivot's column would hold nothing but the baselines' increases over themselves."""
    is_increase = isinstance(value, Metric) and bool(value.increase) and bool(comparison.compared_cells)
    return is_increase and all(comparison.baselines.get(cell) == cell for cell in cells)
