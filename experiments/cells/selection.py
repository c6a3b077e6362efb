"""Selects cells by the sweep's own keys and values, for `--where`, `--baseline`, figures and budgets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

from ..errors import InputError, did_you_mean
from ..values.axes import ALGORITHM_AXES, AXIS_BY_KEY, COMMAND_AND_PATH_AXES, Axis
from ..values.flags import absolute_path, split_commas
from ..values.quantities import normalise_name
from ..values.table import Table, UnparsedValue, match_known_name, normalise_key
from .cell import Cell
from .chain_info import CHAIN_INFO_AXES, ChainInfo
from .variants import variant_with_public_names

_NAME_KEYS = ("profile", "variant", "link")
CELL_KEYS = (*_NAME_KEYS, *AXIS_BY_KEY)

# A figure's or a budget's `where` maps each key to the accepted values, formatted as in a sweep file.
Conditions = Mapping[str, list[str]]
# This maps all cells of a sweep, in their order, to their chains, or to None before the chains are built.
ChainInfoByCell = Mapping[Cell, ChainInfo | None]


@dataclass(frozen=True)
class WhereCondition:
    """One `KEY=VALUES` of a selection, with the cells that match it."""

    key: str
    cells: frozenset[Cell]
    values: int
    """The number of different values that the condition names."""


def select_cells(
    all_cells: ChainInfoByCell, where: Mapping[str, object], flag: str = "--where"
) -> list[Cell]:
    """Returns the cells that have, for every key in `where`, one of the values given for that key."""
    return matching_cells(all_cells, parse_conditions(all_cells, where, flag), flag)


def matching_cells(all_cells: ChainInfoByCell, conditions: list[WhereCondition], flag: str) -> list[Cell]:
    cells = [cell for cell in all_cells if all(cell in condition.cells for condition in conditions)]
    if not cells:
        keys = " and ".join(condition.key for condition in conditions)
        raise InputError(f"{flag}: no cell has that {keys} together: leave one out")
    return cells


def parse_conditions(
    all_cells: ChainInfoByCell, given: Mapping[str, object], flag: str
) -> list[WhereCondition]:
    """Parses a selection. A value that no cell has is an error, so that a typing mistake cannot silently drop
    rows.
    """
    if isinstance(given, str):
        raise InputError(f'{flag}: give a dictionary, as in {{"profile": "pq"}}')
    conditions: list[WhereCondition] = []
    for typed_key, value in given.items():
        key = normalise_key(typed_key)
        if key in AXIS_BY_KEY:
            by_value = _cells_by_axis_value(
                all_cells, AXIS_BY_KEY[key], UnparsedValue(value, f"{flag} {key}")
            )
        elif key in _NAME_KEYS:
            by_value = _cells_by_name(all_cells, key, UnparsedValue(value, f"{flag} {key}"))
        else:
            raise InputError(f"{flag} {typed_key}: unknown key: {did_you_mean(key, CELL_KEYS)}")
        conditions.append(
            WhereCondition(key, frozenset(chain.from_iterable(by_value.values())), len(by_value))
        )
    return conditions


def parse_where(table: Table, key: str) -> Conditions:
    if (entry := table.entries.get(key)) is None:
        return {}
    if not isinstance(content := entry.value, dict):
        raise entry.error(f'write it as a table, as in {key} = {{ profile = "pq", rtt = "35ms" }}')
    given = Table(cast(dict[str, object], content), f"{entry.origin}.")
    given.refuse_unknown_keys(CELL_KEYS, {})
    return {name: _canonical_values(name, item) for name, item in given.entries.items()}


def _canonical_values(key: str, entry: UnparsedValue) -> list[str]:
    if axis := AXIS_BY_KEY.get(key):
        items = entry.items() if axis in COMMAND_AND_PATH_AXES else entry.comma_separated_texts()
        items = entry.expand_ranges(axis.value_type, items)
        return [axis.format(entry.parse(axis.value_type, item)) for item in items]
    return [variant_with_public_names(str(item)) if key == "variant" else str(item) for item in entry.items()]


def _split_values_at_commas(entry: UnparsedValue, is_whole: Callable[[str], bool]) -> list[object]:
    """Splits an entry's text at its commas, unless `is_whole` says that the text is one name with a comma in
    it.
    """
    value = entry.value if isinstance(entry.value, str) else split_commas("", entry.value)
    given = UnparsedValue(value, entry.origin).items()
    parts = ([item] if not isinstance(item, str) or is_whole(item) else item.split(",") for item in given)
    return [item for part in parts for item in part]


def _cells_by_name(all_cells: ChainInfoByCell, key: str, entry: UnparsedValue) -> Mapping[Any, list[Cell]]:
    names: dict[Cell, str] = {cell: getattr(cell, key) for cell in all_cells}
    known = dict.fromkeys(names.values())
    canonical = variant_with_public_names if key == "variant" else str
    items = _split_values_at_commas(entry, lambda text: canonical(text) in known)
    wanted = {match_known_name(canonical(str(item)), known, entry.origin) for item in items}
    return {item: [cell for cell, name in names.items() if name == item] for item in wanted}


def _cells_by_axis_value(
    all_cells: ChainInfoByCell, axis: Axis[Any], entry: UnparsedValue
) -> Mapping[Any, list[Cell]]:
    by_value: dict[object, list[Cell]] = {}
    values = {cell[axis] for cell in all_cells}

    def parse(item: object) -> object:
        value = entry.parse(axis.value_type, item)
        if axis in ALGORITHM_AXES:
            typed = normalise_name(axis.format(value))
            return next((known for known in values if normalise_name(axis.format(known)) == typed), value)
        # `run` stores a path from a flag under the digest of its absolute form, so that form is tried too.
        needs_absolute_path = axis.is_path and value and value.text and value not in values
        return axis.parse(absolute_path(value.text)) if needs_absolute_path else value

    items = _split_values_at_commas(
        entry, lambda text: axis in COMMAND_AND_PATH_AXES and parse(text) in values
    )
    for item in entry.expand_ranges(axis.value_type, items):
        value = parse(item)
        found = [
            cell
            for cell, chain_info in all_cells.items()
            if _cell_has_axis_value(cell, chain_info, axis, value)
        ]
        if not found:
            if all(axis in cell.mixed for cell in all_cells):
                raise entry.error("it differs among the samples of each row, and so selects none")
            present = ", ".join(dict.fromkeys(axis.format(cell[axis]) for cell in all_cells))
            raise entry.error(f"no cell has {axis.format(value)}: choose from {present}")
        by_value[value] = found
    return by_value


def _cell_has_axis_value(cell: Cell, chain_info: ChainInfo | None, axis: Axis[Any], value: object) -> bool:
    """Tells whether a cell has this value. A chain of natural size matches both "natural" and its real size,
    and so on.
    """
    if axis in cell.mixed:
        return False
    if cell[axis] is not None or axis not in CHAIN_INFO_AXES:
        return cell[axis] == value
    return value is None or chain_info is None or chain_info.resolved_axis_value(cell, axis) == value
