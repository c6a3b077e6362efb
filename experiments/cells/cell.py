"""Defines the cell, and the keys by which cells are grouped and matched."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...testbed.program_specs import BUILT_IN, CommandSpec, ProgramSpec
from ...testbed.workloads import Page, RequestsInARow, Workload
from ..values.algorithms import scheme_names
from ..values.axes import (
    ALGORITHM_AXES,
    AXES,
    AXIS_BY_KEY,
    AXIS_DEFAULTS,
    BANDWIDTH,
    CERTIFICATE,
    CHAIN,
    CHAIN_FILE,
    CLIENT_SLOWDOWN,
    COMMAND_AXES,
    COSIGNERS,
    INITCWND,
    INTERMEDIATES,
    ISSUERS,
    KEY_FILE,
    LINK_AXES,
    PAGE,
    PAYLOAD,
    POPULATION,
    PROOF_HASHES,
    REQUESTS,
    RTT,
    SCTS,
    SERVER_SLOWDOWN,
    SIGNATURE,
    TOP_LEVEL_AXES,
    TRANSPORT,
    Axis,
)
from ..values.commands_and_paths import CommandOrPath
from ..values.named_files import Draws
from .cell_ids import cell_id
from .variants import format_variant

T = TypeVar("T")

_AXIS_INDEXES = {axis: position for position, axis in enumerate(AXES)}
_ALWAYS_DESCRIBED: tuple[Axis[Any], ...] = (RTT, BANDWIDTH, INITCWND)
_FORM_AXES: tuple[Axis[Any], ...] = (CERTIFICATE, PROOF_HASHES, COSIGNERS, SCTS, INTERMEDIATES)


class ChainKey(NamedTuple):
    """The values of a cell that decide which chain its server sends."""

    chain_file: CommandOrPath | None
    key_file: CommandOrPath | None
    signature: str | None
    issuers: tuple[str, ...] | None
    chain_bytes: int | None
    form: tuple[object, ...]
    """The values that decide how the leaf is certified, and what is sent with it."""


@dataclass(frozen=True)
class Cell:
    """One link, one profile variant and one value of every other axis. `cell[AXIS]` gives the value of an
    axis.
    """

    profile: str
    varied: tuple[Axis[Any], ...]
    """The profile's axes that were given as lists, and therefore tell its variants apart."""
    link_name: str
    """The name of the cell's `[link.NAME]` table. It is empty if the sweep names no links."""
    values: tuple[Any, ...]
    """The cell's value for every axis, in the order of AXES."""
    mixed: frozenset[Axis[Any]] = frozenset()
    """The axes in which the cell's samples differ, because they are drawn from a population or come from
    several weighted cells. Their entries in `values` are placeholders, which no output shows.
    """

    def __getitem__(self, axis: Axis[T]) -> T:
        return self.values[_AXIS_INDEXES[axis]]

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type["Cell"], tuple[object, ...]]:
        """Leaves out the cached values, because a hash holds only in its own process."""
        return Cell, (self.profile, self.varied, self.link_name, self.values, self.mixed)

    @cached_property
    def _hash(self) -> int:
        return hash((self.profile, self.link_name, self.values))

    def has(self, axis: Axis[Any]) -> bool:
        """Tells whether an axis has a meaning in this cell. QUIC's axes have none in a cell of TCP, for
        example.
        """
        return axis not in self.mixed and axis.has_meaning(self.__getitem__)

    def with_mixed(self, axes: Iterable[Axis[Any]], placeholders: Mapping[Axis[Any], object]) -> "Cell":
        """Returns the cell with these axes mixed. A top-level one with no placeholder gets its default."""
        mixed = self.mixed.union(axes)
        replaced = {
            a: placeholders.get(a, AXIS_DEFAULTS[a]) for a in mixed - self.mixed if a in TOP_LEVEL_AXES
        }
        return replace(
            self,
            values=tuple(replaced.get(a, v) for a, v in zip(AXES, self.values, strict=True)),
            mixed=mixed,
        )

    @property
    def has_mixed_link(self) -> bool:
        return not self.mixed.isdisjoint(LINK_AXES)

    @property
    def draws(self) -> Draws | None:
        return named.contents if (named := self[POPULATION]) else None

    def for_sample(self, number: int) -> "Cell":
        """Returns the cell with the values that one of its samples has drawn from the population."""
        if not (self.mixed and (draws := self.draws)):
            return self
        values = dict(zip(AXES, self.values, strict=True))
        values |= {
            axis: each[number]
            for key, each in draws.values.items()
            if (axis := AXIS_BY_KEY[key]) in self.mixed
        }
        values |= {
            a: AXIS_DEFAULTS[a]
            for a in TOP_LEVEL_AXES
            if a.only_with and not a.has_meaning(values.__getitem__)
        }
        return replace(self, values=tuple(values.values()), mixed=frozenset())

    def sampled_cells(self, most: int | None = None) -> list["Cell"]:
        """Returns `for_sample` of the cell's first samples, or the cell alone if they are all alike."""
        count = self.draws.count if self.mixed and self.draws else 1
        return list(map(self.for_sample, range(count)[:most]))

    def to_column(self, axis: Axis[T], value: T) -> object:
        """Returns a value as its column holds it. A mixed axis has null if it is a number."""
        return axis.to_column(value) if axis not in self.mixed else None if axis.unit else "mixed"

    def with_value(self, axis: Axis[T], value: T) -> "Cell":
        """Returns a cell that has another value on one axis, and that need not be in the sweep."""
        index = _AXIS_INDEXES[axis]
        return replace(self, values=(*self.values[:index], value, *self.values[index + 1 :]))

    @cached_property
    def id(self) -> str:
        top, variant = (
            {a.column: self.to_column(a, self[a]) for a in axes} for axes in (TOP_LEVEL_AXES, self.varied)
        )
        return cell_id(self.profile, self.link_name, top, variant)

    @property
    def variant_values(self) -> dict[Axis[Any], Any]:
        return {axis: self[axis] for axis in self.varied}

    @cached_property
    def variant(self) -> str:
        return format_variant(self.variant_values)

    @cached_property
    def link(self) -> str:
        if self.link_name or not self.has_mixed_link:
            return self.link_name or self.describe(LINK_AXES)
        return " ".join(["population" if self.draws else "overall", self.describe(LINK_AXES)]).strip()

    @cached_property
    def link_key(self) -> Hashable:
        """A key that is equal for all cells on the same link. A round has one sample of each of
        those cells.
        """
        return self.link_name, *(self[axis] for axis in LINK_AXES)

    @cached_property
    def key_without_profile(self) -> Hashable:
        """A key that is equal for cells that differ only in their profile, and can therefore be compared."""
        return self.link_name, *(self[axis] for axis in TOP_LEVEL_AXES)

    @property
    def resume_key(self) -> Hashable:
        """A key that matches a cell with its stored samples when a run is resumed.

        It leaves out the variant, which changes when a single value in a profile is extended to a list.
        """
        return self.profile, self.link_name, self.values

    @property
    def chain_key(self) -> ChainKey:
        form = tuple(self[axis] for axis in _FORM_AXES)
        return ChainKey(self[CHAIN_FILE], self[KEY_FILE], self[SIGNATURE], self[ISSUERS], self[CHAIN], form)

    @property
    def scheme_names(self) -> list[str]:
        """The names of the cell's algorithms that the TLS libraries lack."""
        return scheme_names(self[axis] for axis in ALGORITHM_AXES)

    @cached_property
    def page(self) -> Page | None:
        """The page that the cell loads. Over QUIC, every origin has HTTP/3."""
        page = named.contents if (named := self[PAGE]) else None
        return page and (Page(page.requests) if self.is_quic else page)

    @cached_property
    def workload(self) -> Workload:
        return self.page or RequestsInARow(self[PAYLOAD], self[REQUESTS])

    @property
    def slowdowns(self) -> tuple[float, float]:
        return self[CLIENT_SLOWDOWN], self[SERVER_SLOWDOWN]

    @property
    def is_quic(self) -> bool:
        return self[TRANSPORT] == "quic"

    @property
    def is_slowed(self) -> bool:
        return max(self.slowdowns) > 1

    def programs(self, folder: Path = Path()) -> list[ProgramSpec]:
        """Returns the cell's client and its server. The sweep's `folder` matters only if they are to be
        started.
        """
        commands = ((axis.key, self[axis]) for axis in COMMAND_AXES)
        return [CommandSpec(key, command.text, folder) if command else BUILT_IN for key, command in commands]

    def describe(self, axes: Iterable[Axis[Any]]) -> str:
        """Describes the cell's values for these axes. Defaults are left out, except for RTT, bandwidth and
        initcwnd.
        """
        shown = (axis for axis in axes if axis in _ALWAYS_DESCRIBED or self[axis] != AXIS_DEFAULTS[axis])
        return " ".join(axis.describe(self[axis]) for axis in shown if self.shows(axis))

    def shows(self, axis: Axis[Any]) -> bool:
        """Tells whether a name of the cell may mention an axis: not a mixed one, nor a trace's mean."""
        return axis not in self.mixed and not (
            axis in LINK_AXES and axis.replaced_by and self[axis.replaced_by]
        )

    @cached_property
    def random_seed_text(self) -> str:
        """The text from which the loss and jitter of the cell's samples are seeded.

        It leaves out axes at their defaults, so adding an axis to pqttlb changes no cell's losses.
        """
        changed = [
            (axis.key, axis.format(self[axis]))
            for axis in TOP_LEVEL_AXES
            if self[axis] != AXIS_DEFAULTS[axis]
        ]
        variant = " ".join(f"{axis.key}={axis.format(self[axis])}" for axis in self.varied)
        return repr((self.profile, variant, self.link_name, sorted(changed)))
