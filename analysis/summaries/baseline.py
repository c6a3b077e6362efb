"""This module finds each cell's baseline: the cell that its increases are measured from.

`--baseline` names some keys. A cell's baseline has those values, and matches the cell in every other key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import matching_cells, parse_conditions
from ...experiments.errors import InputError
from ...experiments.storage.results import Results
from ...experiments.values.axes import AXES, LINK_AXES, PROFILE_AXES, Axis
from .cell_names import varying_axes


class AmbiguousBaselineError(InputError):
    """`--baseline` fits several cells that one cell could be compared with."""


@dataclass(frozen=True)
class _CellAttribute:
    """A `_CellAttribute` is one thing in which two cells can differ: an axis, the profile or the link."""

    key: str
    axis: Axis[Any] | None = None

    def value(self, cell: Cell) -> object:
        if self.axis:
            return cell[self.axis]
        return cell.profile if self.key == "profile" else cell.link_name

    def format(self, cell: Cell) -> str:
        return self.axis.format(cell[self.axis]) if self.axis else str(self.value(cell))


_CELL_ATTRIBUTES = (*map(_CellAttribute, ("profile", "link")), *(_CellAttribute(a.key, a) for a in AXES))
_PROFILE_KEYS = {axis.key for axis in PROFILE_AXES}
_LINK_KEYS = {axis.key for axis in LINK_AXES}


def find_baselines(
    results: Results, cells: Sequence[Cell], given: Mapping[str, object], flag: str
) -> dict[Cell, Cell]:
    """Maps each cell to its baseline. A baseline maps to itself, and a cell that has none is left out.

    `given` holds the values of `--baseline`. If it is empty, the sweep's default baselines are used.
    """
    if not given:
        defaults = results.sweep.default_baselines
        return {cell: defaults[cell] for cell in cells if cell in defaults}
    conditions = parse_conditions(results.chain_info, given, flag)
    if several := [condition.key for condition in conditions if condition.values > 1]:
        raise InputError(f"{flag} {several[0]} is ambiguous: give it one value")
    named = {condition.key for condition in conditions}
    # An axis that varies within one link must still match, even when the baseline is another link.
    free = _keys_free_to_differ(named) - named - {axis.key for axis in varying_axes(results.sweep.cells)}
    # An axis that depends on a named one may have no meaning in the baseline, or another default.
    free |= {a.key for a in AXES if (on := a.only_with or a.dependent_default) and on[0].key in named} - named
    must_match = [attribute for attribute in _CELL_ATTRIBUTES if attribute.key not in named | free]

    candidates: dict[tuple[object, ...], list[Cell]] = {}
    for candidate in matching_cells(results.chain_info, conditions, flag):
        candidates.setdefault(tuple(a.value(candidate) for a in must_match), []).append(candidate)
    baselines: dict[Cell, Cell] = {}
    for cell in cells:
        if matches := candidates.get(tuple(attribute.value(cell) for attribute in must_match)):
            baselines[cell] = _choose_baseline(cell, matches, free, flag)
    return baselines


def _keys_free_to_differ(named: set[str]) -> set[str]:
    """Returns the keys in which a baseline may differ from its cell because of the keys that were named.

    For example, another profile may have another group, and another RTT may belong to another link.
    """
    free: set[str] = set()
    if named & {"profile", "variant"}:
        free |= _PROFILE_KEYS
    if named & {"variant", *_PROFILE_KEYS}:
        free.add("profile")
    if "link" in named:
        free |= _LINK_KEYS
    if named & _LINK_KEYS:
        free.add("link")
    return free


def _choose_baseline(cell: Cell, candidates: list[Cell], free: set[str], flag: str) -> Cell:
    """Returns the one candidate that matches the cell in the keys that were free to differ.

    If no candidate or several candidates match, `--baseline` is ambiguous, and an `InputError` says how.
    """
    differing = [a for a in _CELL_ATTRIBUTES if len(set(map(a.value, candidates))) > 1]
    deciding = [attribute for attribute in differing if attribute.key in free]
    alike = [other for other in candidates if all(a.value(other) == a.value(cell) for a in deciding)]
    if len(alike) == 1:
        return alike[0]
    attribute = next(a for a in differing if len(set(map(a.value, alike or candidates))) > 1)
    values = " or ".join(dict.fromkeys(attribute.format(candidate) for candidate in alike or candidates))
    raise AmbiguousBaselineError(
        f"{flag} is ambiguous: {cell.profile} could be compared with {attribute.key} {values}. "
        f"Name one, with {flag} {attribute.key}=VALUE"
    )
