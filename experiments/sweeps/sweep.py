"""Defines the parsed sweep, and expands it to its cells."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, Self

from ...testbed.schemes.scheme import Scheme
from ..cells.cell import Cell, ChainKey
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..values.axes import (
    AXES,
    AXIS_BY_KEY,
    AXIS_DEFAULTS,
    BANDWIDTH,
    CHAIN_FILE,
    CLIENT_CHAIN,
    CLIENT_SIGNATURE,
    LIBOQS,
    PAGE,
    PAYLOAD,
    POPULATION,
    PROFILE_AXES,
    REQUESTS,
    SCHEMES,
    SIGNATURE,
    TOP_LEVEL_AXES,
    TRANSPORT,
    UPLINK,
    Axis,
)
from ..values.metrics import Metric
from ..values.quantities import format_decimal
from ..values.table import ValuesByAxis
from .budgets import Budget
from .figures import Figure
from .recordings import Recordings, recordings_in
from .weights import Weights

MAX_CELLS = 100_000
# Cells are ordered like nested loops over these axes, so a later axis changes faster from one cell to the
# next.
_NESTING_ORDER = (*TOP_LEVEL_AXES, *PROFILE_AXES)
_DEPENDENT_DEFAULTS = {
    a: (dependency[0], a.parse(dependency[1])) for a in AXES if (dependency := a.dependent_default)
}
_CONDITIONS = {axis: axis.only_with for axis in AXES if axis.only_with}
_DEFAULTS_WHERE_MEANT = {axis: axis.default_where_meant for axis in AXES if axis.default_where_meant}


@dataclass(frozen=True)
class ProfileOrLinkTable:
    """A `[tls.NAME]` profile or a `[link.NAME]` link of a sweep file."""

    name: str
    label: str
    choices: ValuesByAxis


@dataclass(frozen=True)
class Grid:
    """A `[[grid]]` table: values that override the sweep's for some of its profiles and links."""

    choices: ValuesByAxis
    profiles: tuple[str, ...]
    links: tuple[str, ...]


@dataclass(frozen=True)
class _CellGroup:
    """One profile on one link in one grid, with the list of values for every axis. The product of the lists
    gives its cells.
    """

    link_name: str
    profile: ProfileOrLinkTable
    choices: ValuesByAxis

    def apply_dependent_defaults(self, values: dict[Axis[Any], Any]) -> None:
        """Fills in the values that depend on another axis, so that cells that measure the same thing are
        equal.
        """
        for axis, (other, default) in _DEPENDENT_DEFAULTS.items():
            if values[other] is not None and self.choices[axis].is_default:
                values[axis] = default
        if values[CHAIN_FILE] is None and values[SIGNATURE] is None:
            values[SIGNATURE] = AXIS_DEFAULTS[SIGNATURE]
        if values[CLIENT_SIGNATURE] is None:
            values[CLIENT_CHAIN] = None
        for axis, (other, defaults) in _CONDITIONS.items():
            if values[other] not in defaults or values[axis] == AXIS_DEFAULTS[axis]:
                values[axis] = defaults.get(values[other], AXIS_DEFAULTS[axis])
        for axis, default_of in _DEFAULTS_WHERE_MEANT.items():
            default = default_of(values.__getitem__)
            values[axis] = default and (values[axis] or default)
        if page := values[PAGE] and values[PAGE].contents:
            values[PAYLOAD], values[REQUESTS] = page.payload_bytes, len(page.requests)
        elif not values[PAYLOAD]:
            values[REQUESTS] = 1
        for axis in (BANDWIDTH, UPLINK):
            if axis.replaced_by and (trace := values[axis.replaced_by]):
                values[axis] = trace.contents.mean_bps


@dataclass(frozen=True, eq=False)
class Sweep:
    """A sweep file after parsing and validation, with the user's flags applied."""

    name: str
    samples: int
    precision: float | None
    percentiles: tuple[int, ...] | None
    """The percentiles that the user cares about. With None, each kind of output has its own."""
    seed: int
    timeout_ns: int | None
    """The time that one connection may take. With None, each cell gets a timeout that suits it."""
    placement: str
    choices: ValuesByAxis
    """The values that the top level of the file gives for each axis."""
    profiles: tuple[ProfileOrLinkTable, ...]
    links: tuple[ProfileOrLinkTable, ...]
    grids: tuple[Grid, ...]
    figures: tuple[Figure, ...]
    budgets: tuple[Budget, ...]
    folder: Path
    """The folder at which the sweep's relative paths start."""
    schemes: Mapping[str, Scheme]
    """The schemes that the sweep declares or takes from the catalogue, by name."""
    sort: Metric | None
    """The metric by which tables rank the cells that differ only in their profile."""
    weights: Weights
    population_columns: tuple[str, ...]
    given_cells: tuple[Cell, ...] = ()
    """The rows of overall results, which take the place of the cells that the tables give."""
    stored_chains: Mapping[ChainKey, ChainInfo] = field(default_factory=dict[ChainKey, ChainInfo])
    """If the sweep comes from stored results, what they know of the chains that came from files."""
    notes: tuple[str, ...] = ()
    """What the user is to be told of choices that were made for them when the sweep was loaded."""

    def with_stored_chains(self, chain_info: Mapping[Cell, ChainInfo]) -> Self:
        stored = {cell.chain_key: info for cell, info in chain_info.items() if cell[CHAIN_FILE]}
        return replace(self, stored_chains=stored) if stored else self

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """All cells, grouped by link and then by the other top-level axes, so that cells to be compared are
        adjacent.
        """
        if self.given_cells:
            return self.given_cells
        cell_groups = self._checked_cell_groups()
        varied = {profile.name: self._variant_axes(profile) for profile in self.profiles}
        by_top_level: dict[Hashable, dict[Cell, None]] = {}
        for cell_group in cell_groups:
            for combination in itertools.product(
                *(cell_group.choices[axis].values for axis in _NESTING_ORDER)
            ):
                values = dict(zip(_NESTING_ORDER, combination, strict=True))
                drawn = _replace_drawn_values(values)
                cell_group.apply_dependent_defaults(values)
                name = cell_group.profile.name
                listed = tuple(axis for axis in varied[name] if axis.has_meaning(values.__getitem__))
                cell = Cell(name, listed, cell_group.link_name, tuple(values[axis] for axis in AXES), drawn)
                by_top_level.setdefault(cell.key_without_profile, {})[cell] = None
        return tuple(cell for group in by_top_level.values() for cell in group)

    @cached_property
    def default_baselines(self) -> dict[Cell, Cell]:
        """Maps each cell to its default baseline: the first variant of the first profile, under the same
        conditions.

        A cell that has no such counterpart is left out. A baseline is its own baseline.
        """
        first = next(cell for profile in self.profiles for cell in self.cells if cell.profile == profile.name)
        found = {
            cell.key_without_profile: cell
            for cell in self.cells
            if (cell.profile, cell.variant) == (first.profile, first.variant)
        }
        return {
            cell: found[cell.key_without_profile] for cell in self.cells if cell.key_without_profile in found
        }

    @cached_property
    def recordings(self) -> Recordings:
        return recordings_in(table.choices for table in (self, *self.links, *self.grids))

    @cached_property
    def sampled_cells(self) -> list[Cell]:
        """Every set of values with which a sample is measured. Without a population, these are the cells."""
        return list(dict.fromkeys(sampled for cell in self.cells for sampled in cell.sampled_cells()))

    @cached_property
    def always_emulated(self) -> set[str]:
        """The names of the schemes that no cell has liboqs run."""
        return self.schemes.keys() - {n for c in self.cells if c[SCHEMES] == LIBOQS for n in c.scheme_names}

    def spelling(self, axis: Axis[Any], value: object) -> str:
        """Returns a value in the unit in which the user wrote it, such as `64kB`, which is also `62.5KiB`."""
        return spell(axis, value, self._written[axis])

    def unit_of(self, axis: Axis[Any]) -> str:
        """Returns the unit in which to show a numeric axis: of those that the user wrote, the one that gives
        the shortest numbers.
        """
        sizes, written = axis.value_type.units, self._written[axis]
        units = [unit for _, unit in written.values()] or [u for u in sizes if sizes[u] == axis.unit]
        return min(dict.fromkeys(units), key=lambda u: sum(len(f"{v / sizes[u]:.10g}") for v in written))

    @cached_property
    def _written(self) -> dict[Axis[Any], dict[Any, tuple[Decimal, str]]]:
        written: dict[Axis[Any], dict[Any, tuple[Decimal, str]]] = {axis: {} for axis in AXES}
        for table in (self, *self.profiles, *self.links, *self.grids):
            for axis, choice in table.choices.items():
                written[axis] |= choice.written
        return written

    def where_value_was_set(self, cell: Cell, axis: Axis[Any]) -> str:
        """Returns the file and key, or the flag, that gave the cell its value for this axis."""
        if (draws := cell.draws) and cell[axis] in (drawn := draws.values.get(axis.key, ())):
            line = f", line {draws.lines[drawn.index(cell[axis])]:,}" if draws.lines else ""
            return f"{self.choices[POPULATION].origin}{line}, {axis.key}"
        names = (cell.link_name, cell.profile)
        choices = [b.choices[axis] for b in self._cell_groups() if (b.link_name, b.profile.name) == names]
        return next((choice for choice in choices if cell[axis] in choice.values), choices[0]).origin

    @cached_property
    def axes_with_other_defaults(self) -> set[Axis[Any]]:
        """The axes whose default, in at least one cell, is changed by the value of another axis."""
        return {
            a
            for a, (other, _) in _DEPENDENT_DEFAULTS.items()
            if any(c[other] is not None for c in self.cells)
        }

    def check_grids_use_all_tables(self) -> None:
        """Refuses a profile or link that no grid names, since silently leaving a profile out could change the
        baseline.
        """
        for key, word, tables in (("profiles", "tls", self.profiles), ("links", "link", self.links)):
            named = {name for grid in self._grids() for name in getattr(grid, key)}
            if unnamed := next((table.name for table in tables if table.name not in named), None):
                raise InputError(
                    f"{self.name}: no grid has [{word}.{unnamed}] among its {key}: add it, or remove that"
                )

    def check_values_have_meaning(self) -> None:
        """Refuses a value that no cell can have, such as `cosigners` in a sweep of X.509 chains."""
        for axis, (other, defaults) in _CONDITIONS.items():
            choices = (table.choices.get(axis) for table in (self, *self.profiles, *self.links, *self.grids))
            chosen = next((c for c in choices if c and set(c.values) != {AXIS_DEFAULTS[axis]}), None)
            if chosen and not any(cell.has(axis) for cell in self.sampled_cells):
                needed = " or ".join(f'"{other.format(value)}"' for value in defaults)
                raise InputError(
                    f"{chosen.origin}: it applies only with {other.key} = {needed}, which no cell has: "
                    f"set that, or leave {axis.key} out"
                )
        listed = (table.choices.get(REQUESTS) for table in (self, *self.grids))
        chosen = next((choice for choice in listed if choice and max(choice.values) > 1), None)
        if chosen and not any(cell[REQUESTS] > 1 and not cell.page for cell in self.sampled_cells):
            raise InputError(
                f"{chosen.origin}: it repeats a request for the payload, and every cell has payload 0 "
                "or a page: "
                "set a payload, or leave requests out"
            )

    def origins_in_effect(self) -> set[str]:
        return {
            choice.origin
            for cell_group in self._checked_cell_groups()
            for choice in cell_group.choices.values()
        }

    def _variant_axes(self, profile: ProfileOrLinkTable) -> tuple[Axis[Any], ...]:
        listed = {axis for axis, choice in profile.choices.items() if choice.listed}
        listed.update(axis for grid in self.grids if profile.name in grid.profiles for axis in grid.choices)
        return tuple(axis for axis in PROFILE_AXES if axis in listed)

    def _grids(self) -> tuple[Grid, ...]:
        everything = Grid({}, tuple(p.name for p in self.profiles), tuple(link.name for link in self.links))
        return self.grids or (everything,)

    def _cell_groups(self) -> Iterator[_CellGroup]:
        for grid in self._grids():
            links, profiles = (
                _tables_named(self.links, grid.links) or [ProfileOrLinkTable("", "", {})],
                _tables_named(self.profiles, grid.profiles),
            )
            for link, profile in itertools.product(links, profiles):
                yield _CellGroup(
                    link.name, profile, {**self.choices, **profile.choices, **link.choices, **grid.choices}
                )

    def _checked_cell_groups(self) -> list[_CellGroup]:
        """Returns one group for each grid, link and profile. A sweep with over MAX_CELLS cells is refused."""
        sizes = (
            prod(len(choice.values) for choice in cell_group.choices.values())
            for cell_group in self._cell_groups()
        )
        # Each profile on each link makes at least one cell, which bounds the count without a walk over the
        # groups.
        min_cells = sum(len(set(grid.profiles)) * max(1, len(set(grid.links))) for grid in self._grids())
        if min_cells > MAX_CELLS or any(count > MAX_CELLS for count in itertools.accumulate(sizes)):
            raise InputError(
                f"{self.name} has more than {MAX_CELLS:,} cells: shorten a list, or use [[grid]]"
            )
        return list(self._cell_groups())


def _replace_drawn_values(values: dict[Axis[Any], Any]) -> frozenset[Axis[Any]]:
    """Puts placeholders in for the axes that a population gives, and returns those axes.

    The placeholders of the payload and the transport keep the axes that depend on them meaningful.
    """
    drawn: Mapping[str, list[object]] = values[POPULATION].contents.values if values[POPULATION] else {}
    axes = [a for a in map(AXIS_BY_KEY.__getitem__, drawn) if not (a.replaced_by and values[a.replaced_by])]
    placeholders = {PAYLOAD: 1, TRANSPORT: "quic" if "quic" in drawn.get(TRANSPORT.key, ()) else "tcp"}
    values |= {axis: placeholders.get(axis, AXIS_DEFAULTS[axis]) for axis in axes}
    return frozenset(axes)


def spell(axis: Axis[Any], value: object, written: Mapping[Any, tuple[Decimal, str]]) -> str:
    """Formats a value with the number and the unit that `written` has for it, if it has any."""
    return format_decimal(written[value][0]) + written[value][1] if value in written else axis.format(value)


def _tables_named(tables: Iterable[ProfileOrLinkTable], names: Iterable[str]) -> list[ProfileOrLinkTable]:
    wanted = set(names)
    return [table for table in tables if table.name in wanted]
