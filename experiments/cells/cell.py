"""x"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ...testbed.server_specs import BUILT_IN, ServerSpec, UserServerSpec
from ..values.axes import (
    AXES,
    AXIS_DEFAULTS,
    BANDWIDTH,
    INITCWND,
    LINK_AXES,
    RTT,
    SERVER_COMMAND,
    TOP_LEVEL_AXES,
    Axis,
)
from .cell_ids import cell_id
from .variants import format_variant

T = TypeVar("T")

_POSITIONS = {axis: position for position, axis in enumerate(AXES)}
_ALWAYS_DESCRIBED: tuple[Axis[Any], ...] = (RTT, BANDWIDTH, INITCWND)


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
        top, variant = (
            {a.column: a.to_column(self[a]) for a in axes} for axes in (TOP_LEVEL_AXES, self.varied)
        )
        return cell_id(self.profile, self.link_name, top, variant)

    @property
    def variant_values(self) -> dict[Axis[Any], Any]:
        return {axis: self[axis] for axis in self.varied}

    @property
    def variant(self) -> str:
        return format_variant(self.variant_values)

    @property
    def link(self) -> str:
        return self.link_name or self.describe(LINK_AXES)

    @property
    def link_key(self) -> Hashable:
        """What the cells of one link share."""
        return self.link_name, *(self[axis] for axis in LINK_AXES)

    @property
    def comparison_key(self) -> Hashable:
        """What the cells that differ only in their profile share."""
        return self.link_name, *(self[axis] for axis in TOP_LEVEL_AXES)

    @property
    def resume_key(self) -> Hashable:
        """What stays when a profile's value becomes one of a list, and so the cell gets a variant."""
        return self.profile, self.link_name, self.values

    def server(self, folder: Path = Path()) -> ServerSpec:
        return BUILT_IN if (command := self[SERVER_COMMAND]) is None else UserServerSpec(command.text, folder)

    def describe(self, axes: Iterable[Axis[Any]]) -> str:
        """Leaves out what is at its default, but for the few that a reader always asks."""
        shown = (axis for axis in axes if axis in _ALWAYS_DESCRIBED or self[axis] != AXIS_DEFAULTS[axis])
        return " ".join(axis.describe(self[axis]) for axis in shown)

    @property
    def seed_key(self) -> str:
        """What its samples' loss and jitter are seeded from. It leaves defaults out, as `id` does."""
        changed = [
            (axis.key, axis.value_type.format(self[axis]))
            for axis in TOP_LEVEL_AXES
            if self[axis] != AXIS_DEFAULTS[axis]
        ]
        variant = " ".join(f"{axis.key}={axis.value_type.format(self[axis])}" for axis in self.varied)
        return repr((self.profile, variant, self.link_name, sorted(changed)))
