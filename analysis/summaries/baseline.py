"""`--baseline`: for each cell, the one that its increases are measured from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import matching_cells, parse_conditions
from ...experiments.errors import InputError
from ...experiments.storage.results import Results
from ...experiments.values.axes import AXES, LINK_AXES, PROFILE_AXES, Axis
from .naming import varying_axes


@dataclass(frozen=True)
class _Trait:
    """Something in which a cell and its baseline may agree: an axis, or a profile's or link's name."""

    key: str
    axis: Axis[Any] | None = None

    def of(self, cell: Cell) -> object:
        if self.axis:
            return cell[self.axis]
        return cell.profile if self.key == "profile" else cell.link_name

    def format(self, cell: Cell) -> str:
        return self.axis.format(cell[self.axis]) if self.axis else str(self.of(cell))


_TRAITS = (_Trait("profile"), _Trait("link"), *(_Trait(axis.key, axis) for axis in AXES))
_PROFILE_KEYS = {axis.key for axis in PROFILE_AXES}
_LINK_KEYS = {axis.key for axis in LINK_AXES}


def find_baselines(
    results: Results, cells: Sequence[Cell], given: Mapping[str, object], flag: str
) -> dict[Cell, Cell]:
    """A cell that has no baseline is left out. A baseline is its own."""
    if not given:
        defaults = results.sweep.default_baselines
        return {cell: defaults[cell] for cell in cells if cell in defaults}
    conditions = parse_conditions(results.chain_info, given, flag)
    if several := [condition.key for condition in conditions if condition.values > 1]:
        raise InputError(f"{flag} {several[0]} is ambiguous: give it one value")
    named = {condition.key for condition in conditions}
    # An axis that varies within one link is no mere property of that link.
    implied = _implied(named) - named - {axis.key for axis in varying_axes(results.sweep.cells)}
    must_match = [trait for trait in _TRAITS if trait.key not in named | implied]

    candidates: dict[tuple[object, ...], list[Cell]] = {}
    for candidate in matching_cells(results.chain_info, conditions, flag):
        candidates.setdefault(tuple(trait.of(candidate) for trait in must_match), []).append(candidate)
    baselines: dict[Cell, Cell] = {}
    for cell in cells:
        if found := candidates.get(tuple(trait.of(cell) for trait in must_match)):
            baselines[cell] = _only(cell, found, implied, flag)
    return baselines


def _implied(named: set[str]) -> set[str]:
    """What cannot be expected to match: another profile has another group, and another RTT another link."""
    implied: set[str] = set()
    if named & {"profile", "variant"}:
        implied |= _PROFILE_KEYS
    if named & {"variant", *_PROFILE_KEYS}:
        implied.add("profile")
    if "link" in named:
        implied |= _LINK_KEYS
    if named & _LINK_KEYS:
        implied.add("link")
    return implied


def _only(cell: Cell, candidates: list[Cell], implied: set[str], flag: str) -> Cell:
    """Of several candidates, the one that is like the cell in all that tells them apart."""
    differing = [trait for trait in _TRAITS if len({trait.of(candidate) for candidate in candidates}) > 1]
    deciding = [trait for trait in differing if trait.key in implied]
    alike = [candidate for candidate in candidates if all(t.of(candidate) == t.of(cell) for t in deciding)]
    if len(alike) == 1:
        return alike[0]
    trait = next(t for t in differing if len({t.of(candidate) for candidate in alike or candidates}) > 1)
    values = " or ".join(dict.fromkeys(trait.format(candidate) for candidate in alike or candidates))
    raise InputError(
        f"{flag} is ambiguous: {cell.profile} could be compared with {trait.key} {values}. "
        f"Name one, with {flag} {trait.key}=VALUE"
    )
