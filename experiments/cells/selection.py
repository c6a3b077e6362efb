"""`--where`: picks cells by the sweep's own keys and spelling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

from ..errors import InputError, suggestion
from ..values.axes import AXIS_BY_KEY, REFERENCE_AXES, Axis
from ..values.flags import absolute_path, split_commas
from ..values.table import Entry, Table, find_name, normalise_key
from .cell import Cell
from .chain_info import CHAIN_INFO_AXES, ChainInfo
from .variants import public_variant

_NAMES = ("profile", "variant", "link")
CELL_KEYS = (*_NAMES, *AXIS_BY_KEY)

Conditions = Mapping[str, list[str]]
"""As a figure or a budget holds them, in the sweep's own spelling."""
ChainInfoByCell = Mapping[Cell, ChainInfo | None]
"""A sweep's cells in their order, each with its chains. None before those are minted."""


@dataclass(frozen=True)
class Condition:
    key: str
    cells: frozenset[Cell]
    """Those that meet it."""
    values: int
    """How many different ones it names."""


def select(all_cells: ChainInfoByCell, where: Mapping[str, object], flag: str = "--where") -> list[Cell]:
    """The cells that have, for every key, one of its values."""
    return matching_cells(all_cells, read_conditions(all_cells, where, flag), flag)


def matching_cells(all_cells: ChainInfoByCell, conditions: list[Condition], flag: str) -> list[Cell]:
    cells = [cell for cell in all_cells if all(cell in condition.cells for condition in conditions)]
    if not cells:
        keys = " and ".join(condition.key for condition in conditions)
        raise InputError(f"{flag}: no cell has that {keys} together: leave one out")
    return cells


def read_conditions(all_cells: ChainInfoByCell, given: Mapping[str, object], flag: str) -> list[Condition]:
    """A value that no cell has is an error, so that a slip of the hand cannot thin a table in silence."""
    if isinstance(given, str):
        raise InputError(f'{flag}: give a dictionary, as in {{"profile": "pq"}}')
    conditions: list[Condition] = []
    for typed_key, value in given.items():
        key = normalise_key(typed_key)
        if key in AXIS_BY_KEY:
            by_value = _by_axis(all_cells, AXIS_BY_KEY[key], Entry(value, f"{flag} {key}"))
        elif key in _NAMES:
            by_value = _by_name(all_cells, key, Entry(value, f"{flag} {key}"))
        else:
            raise InputError(f"{flag} {typed_key}: unknown key: {suggestion(key, CELL_KEYS)}")
        conditions.append(Condition(key, frozenset(chain.from_iterable(by_value.values())), len(by_value)))
    return conditions


def read_where(table: Table, key: str) -> Conditions:
    if (entry := table.entries.get(key)) is None:
        return {}
    if not isinstance(content := entry.value, dict):
        raise entry.error(f'write it as a table, as in {key} = {{ profile = "pq", rtt = "35ms" }}')
    given = Table(cast(dict[str, object], content), f"{entry.origin}.")
    given.allow_only(CELL_KEYS, {})
    return {name: _values(name, one) for name, one in given.entries.items()}


def _values(key: str, entry: Entry) -> list[str]:
    if axis := AXIS_BY_KEY.get(key):
        items = entry.items() if axis in REFERENCE_AXES else entry.texts()
        return [axis.value_type.format(entry.parse(axis.value_type, item)) for item in items]
    return [public_variant(str(item)) if key == "variant" else str(item) for item in entry.items()]


def _items(entry: Entry, is_whole: Callable[[str], bool]) -> list[object]:
    """Splits at commas, but not a name that has one."""
    given = (
        [entry.value]
        if isinstance(entry.value, str)
        else Entry(split_commas("", entry.value), entry.origin).items()
    )
    parts = ([item] if not isinstance(item, str) or is_whole(item) else item.split(",") for item in given)
    return [item for part in parts for item in part]


def _by_name(all_cells: ChainInfoByCell, key: str, entry: Entry) -> Mapping[Any, list[Cell]]:
    names: dict[Cell, str] = {cell: getattr(cell, key) for cell in all_cells}
    known = dict.fromkeys(names.values())
    spelt = public_variant if key == "variant" else str
    items = _items(entry, lambda text: spelt(text) in known)
    wanted = {find_name(spelt(str(item)), known, entry.origin) for item in items}
    return {one: [cell for cell, name in names.items() if name == one] for one in wanted}


def _by_axis(all_cells: ChainInfoByCell, axis: Axis[Any], entry: Entry) -> Mapping[Any, list[Cell]]:
    by_value: dict[object, list[Cell]] = {}
    values = {cell[axis] for cell in all_cells}

    def read(item: object) -> object:
        value = entry.parse(axis.value_type, item)
        # A path that `run` was given as a flag is known by where it lay from the root.
        is_elsewhere = axis.is_path and value and value.text and value not in values
        return axis.value_type.parse(absolute_path(value.text)) if is_elsewhere else value

    for item in _items(entry, lambda text: axis in REFERENCE_AXES and read(text) in values):
        value = read(item)
        found = [cell for cell, chain_info in all_cells.items() if _has(cell, chain_info, axis, value)]
        if not found:
            present = ", ".join(dict.fromkeys(axis.value_type.format(cell[axis]) for cell in all_cells))
            raise entry.error(f"no cell has {axis.value_type.format(value)}: choose from {present}")
        by_value[value] = found
    return by_value


def _has(cell: Cell, chain_info: ChainInfo | None, axis: Axis[Any], value: object) -> bool:
    """What a sweep leaves open, as a natural size, also answers to what it turned out to be."""
    if cell[axis] is not None or axis not in CHAIN_INFO_AXES:
        return cell[axis] == value
    return value is None or chain_info is None or chain_info.value(cell, axis) == value
