"""A sweep that has been read and checked, and the cells that it makes."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import InputError
from .axes import (
    AXES,
    BANDWIDTH,
    CHAIN_FILE,
    CLIENT_CHAIN,
    CLIENT_SIGNATURE,
    DEFAULTS,
    INITCWND,
    LINK_AXES,
    PROFILE_AXES,
    RTT,
    SIGNATURE,
    TOP_AXES,
    Axis,
)
from .cell_ids import cell_id
from .variants import spell_variant

if TYPE_CHECKING:
    from .budgets import Budget
    from .figures import Figure

T = TypeVar("T")

MOST_CELLS = 100_000
_POSITIONS = {axis: position for position, axis in enumerate(AXES)}
_ALWAYS_DESCRIBED: tuple[Axis[Any], ...] = (RTT, BANDWIDTH, INITCWND)
# The later an axis stands here, the faster it changes from one cell to the next.
_NESTING = (*TOP_AXES, *PROFILE_AXES)
_DEPENDENT = {a: (beside[0], a.kind.read(beside[1])) for a in AXES if (beside := a.default_beside)}


@dataclass(frozen=True)
class Choice:
    """The values given for one axis in one place."""

    values: tuple[Any, ...]
    listed: bool
    """Whether they were written as a list, even a list of one."""
    origin: str
    """The file and key, or the flag, for messages."""
    is_default: bool = False
    """Whether the key was left out."""


Choices = Mapping[Axis[Any], Choice]


@dataclass(frozen=True)
class Named:
    """A profile or a named link."""

    name: str
    label: str
    choices: Choices


@dataclass(frozen=True)
class Grid:
    choices: Choices
    profiles: tuple[str, ...]
    links: tuple[str, ...]


@dataclass(frozen=True)
class Cell:
    profile: str
    varied: tuple[Axis[Any], ...]
    """The axes of the profile that tell its variants apart."""
    link_name: str
    """Empty for an unnamed link."""
    values: tuple[Any, ...]
    """One for each of AXES."""

    def __getitem__(self, axis: Axis[T]) -> T:
        return self.values[_POSITIONS[axis]]

    @cached_property
    def id(self) -> str:
        top, variant = ({a.column: a.to_column(self[a]) for a in axes} for axes in (TOP_AXES, self.varied))
        return cell_id(self.profile, self.link_name, top, variant)

    @property
    def variant_values(self) -> dict[Axis[Any], Any]:
        return {axis: self[axis] for axis in self.varied}

    @property
    def variant(self) -> str:
        return spell_variant(self.variant_values)

    @property
    def link(self) -> str:
        return self.link_name or self.describe(LINK_AXES)

    @property
    def path(self) -> Hashable:
        """What the cells of one link share."""
        return self.link_name, *(self[axis] for axis in LINK_AXES)

    @property
    def setting(self) -> Hashable:
        """What the cells that differ only in their profile share."""
        return self.link_name, *(self[axis] for axis in TOP_AXES)

    @property
    def meaning(self) -> Hashable:
        """What stays when a profile's value becomes one of a list, and so the cell gets a variant."""
        return self.profile, self.link_name, self.values

    def describe(self, axes: Iterable[Axis[Any]]) -> str:
        """Leaves out what is at its default, but for the few that a reader always asks."""
        shown = (axis for axis in axes if axis in _ALWAYS_DESCRIBED or self[axis] != DEFAULTS[axis])
        return " ".join(axis.describe(self[axis]) for axis in shown)

    @property
    def identity(self) -> str:
        """What its samples' loss and jitter are seeded from. It leaves defaults out, as `id` does."""
        changed = [
            (axis.key, axis.kind.spell(self[axis])) for axis in TOP_AXES if self[axis] != DEFAULTS[axis]
        ]
        variant = " ".join(f"{axis.key}={axis.kind.spell(self[axis])}" for axis in self.varied)
        return repr((self.profile, variant, self.link_name, sorted(changed)))


@dataclass(frozen=True)
class _Block:
    """One profile on one link in one grid, with every axis decided."""

    link_name: str
    profile: Named
    choices: Choices

    def settle(self, values: dict[Axis[Any], Any]) -> None:
        """Gives the axes that depend on another their values, so that like cells are equal."""
        for axis, (other, default) in _DEPENDENT.items():
            if values[other] is not None and self.choices[axis].is_default:
                values[axis] = default
        if values[CHAIN_FILE] is None and values[SIGNATURE] is None:
            values[SIGNATURE] = DEFAULTS[SIGNATURE]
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
    choices: Choices
    """Those of the top level."""
    profiles: tuple[Named, ...]
    links: tuple[Named, ...]
    grids: tuple[Grid, ...]
    figures: tuple["Figure", ...]
    budgets: tuple["Budget", ...]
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
                groups.setdefault((block.link_name, *combination[: len(TOP_AXES)]), {})[cell] = None
        return tuple(cell for group in groups.values() for cell in group)

    @property
    def first_cell(self) -> Cell:
        """Of the first profile that has any, in its first variant: the default baseline's."""
        return next(cell for profile in self.profiles for cell in self.cells if cell.profile == profile.name)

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

    def _varied(self, profile: Named) -> tuple[Axis[Any], ...]:
        listed = {axis for axis, choice in profile.choices.items() if choice.listed}
        listed.update(axis for grid in self.grids if profile.name in grid.profiles for axis in grid.choices)
        return tuple(axis for axis in PROFILE_AXES if axis in listed)

    def _grids(self) -> tuple[Grid, ...]:
        everything = Grid({}, tuple(p.name for p in self.profiles), tuple(link.name for link in self.links))
        return self.grids or (everything,)

    def _blocks(self) -> Iterator[_Block]:
        for grid in self._grids():
            links, profiles = (
                _among(self.links, grid.links) or [Named("", "", {})],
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
        if least > MOST_CELLS or any(count > MOST_CELLS for count in itertools.accumulate(sizes)):
            raise InputError(
                f"{self.name} has more than {MOST_CELLS:,} cells: shorten a list, or use [[grid]]"
            )
        return list(self._blocks())


def _among(tables: Iterable[Named], names: Iterable[str]) -> list[Named]:
    wanted = set(names)
    return [table for table in tables if table.name in wanted]
