"""A sweep that has been read and checked, and the cells that it makes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

from ..cells.cell import Cell
from ..errors import InputError
from ..values.axes import (
    AXES,
    AXIS_DEFAULTS,
    CHAIN_FILE,
    CLIENT_CHAIN,
    CLIENT_SIGNATURE,
    PROFILE_AXES,
    SIGNATURE,
    TOP_LEVEL_AXES,
    Axis,
)
from ..values.table import ValuesByAxis
from .budgets import Budget
from .figures import Figure

MAX_CELLS = 100_000
# The later an axis stands here, the faster it changes from one cell to the next.
_NESTING = (*TOP_LEVEL_AXES, *PROFILE_AXES)
_DEPENDENT = {a: (beside[0], a.value_type.parse(beside[1])) for a in AXES if (beside := a.dependent_default)}


@dataclass(frozen=True)
class NamedTable:
    """A profile or a named link."""

    name: str
    label: str
    choices: ValuesByAxis


@dataclass(frozen=True)
class Grid:
    choices: ValuesByAxis
    profiles: tuple[str, ...]
    links: tuple[str, ...]


@dataclass(frozen=True)
class _Block:
    """One profile on one link in one grid, with every axis decided."""

    link_name: str
    profile: NamedTable
    choices: ValuesByAxis

    def settle(self, values: dict[Axis[Any], Any]) -> None:
        """Gives the axes that depend on another their values, so that like cells are equal."""
        for axis, (other, default) in _DEPENDENT.items():
            if values[other] is not None and self.choices[axis].is_default:
                values[axis] = default
        if values[CHAIN_FILE] is None and values[SIGNATURE] is None:
            values[SIGNATURE] = AXIS_DEFAULTS[SIGNATURE]
        if values[CLIENT_SIGNATURE] is None:
            values[CLIENT_CHAIN] = None


@dataclass(frozen=True)
class Sweep:
    name: str
    samples: int
    precision: float | None
    seed: int
    timeout_ns: int | None
    """None leaves it to each cell, as timeouts.py says."""
    placement: str
    choices: ValuesByAxis
    """Those of the top level."""
    profiles: tuple[NamedTable, ...]
    links: tuple[NamedTable, ...]
    grids: tuple[Grid, ...]
    figures: tuple[Figure, ...]
    budgets: tuple[Budget, ...]
    folder: Path
    """Where its relative paths start."""

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """Grouped by link, then by the other top-level axes, so that cells to compare stand together."""
        blocks = self._counted_blocks()
        varied = {profile.name: self._varied(profile) for profile in self.profiles}
        groups: dict[tuple[object, ...], dict[Cell, None]] = {}
        for block in blocks:
            for combination in itertools.product(*(block.choices[axis].values for axis in _NESTING)):
                values = dict(zip(_NESTING, combination, strict=True))
                block.settle(values)
                name = block.profile.name
                cell = Cell(name, varied[name], block.link_name, tuple(values[axis] for axis in AXES))
                groups.setdefault((block.link_name, *combination[: len(TOP_LEVEL_AXES)]), {})[cell] = None
        return tuple(cell for group in groups.values() for cell in group)

    @cached_property
    def default_baselines(self) -> dict[Cell, Cell]:
        first = next(cell for profile in self.profiles for cell in self.cells if cell.profile == profile.name)
        found = {
            cell.comparison_key: cell
            for cell in self.cells
            if (cell.profile, cell.variant) == (first.profile, first.variant)
        }
        return {cell: found[cell.comparison_key] for cell in self.cells if cell.comparison_key in found}

    def origin(self, cell: Cell, axis: Axis[Any]) -> str:
        """Where the cell's value was asked for."""
        own = (cell.link_name, cell.profile)
        choices = [b.choices[axis] for b in self._blocks() if (b.link_name, b.profile.name) == own]
        return next((choice for choice in choices if cell[axis] in choice.values), choices[0]).origin

    @cached_property
    def axes_with_other_defaults(self) -> set[Axis[Any]]:
        """Those whose default, in some cell, is not the usual one."""
        return {a for a, (other, _) in _DEPENDENT.items() if any(c[other] is not None for c in self.cells)}

    def check_grids_name_all(self) -> None:
        """A profile that was left out in silence would change the baseline."""
        for key, word, tables in (("profiles", "tls", self.profiles), ("links", "link", self.links)):
            named = {name for grid in self._grids() for name in getattr(grid, key)}
            if unnamed := next((table.name for table in tables if table.name not in named), None):
                raise InputError(
                    f"{self.name}: no grid has [{word}.{unnamed}] among its {key}: add it, or remove that"
                )

    def origins_in_effect(self) -> set[str]:
        return {choice.origin for block in self._counted_blocks() for choice in block.choices.values()}

    def _varied(self, profile: NamedTable) -> tuple[Axis[Any], ...]:
        listed = {axis for axis, choice in profile.choices.items() if choice.listed}
        listed.update(axis for grid in self.grids if profile.name in grid.profiles for axis in grid.choices)
        return tuple(axis for axis in PROFILE_AXES if axis in listed)

    def _grids(self) -> tuple[Grid, ...]:
        everything = Grid({}, tuple(p.name for p in self.profiles), tuple(link.name for link in self.links))
        return self.grids or (everything,)

    def _blocks(self) -> Iterator[_Block]:
        for grid in self._grids():
            links, profiles = (
                _among(self.links, grid.links) or [NamedTable("", "", {})],
                _among(self.profiles, grid.profiles),
            )
            for link, profile in itertools.product(links, profiles):
                yield _Block(
                    link.name, profile, {**self.choices, **profile.choices, **link.choices, **grid.choices}
                )

    def _counted_blocks(self) -> list[_Block]:
        """Refuses a sweep that is too large before any product is built."""
        sizes = (prod(len(choice.values) for choice in block.choices.values()) for block in self._blocks())
        # Each profile on each link is at least one cell.
        least = sum(len(set(grid.profiles)) * max(1, len(set(grid.links))) for grid in self._grids())
        if least > MAX_CELLS or any(count > MAX_CELLS for count in itertools.accumulate(sizes)):
            raise InputError(
                f"{self.name} has more than {MAX_CELLS:,} cells: shorten a list, or use [[grid]]"
            )
        return list(self._blocks())


def _among(tables: Iterable[NamedTable], names: Iterable[str]) -> list[NamedTable]:
    wanted = set(names)
    return [table for table in tables if table.name in wanted]
