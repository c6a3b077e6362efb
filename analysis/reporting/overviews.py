"""This module lists several increases for one sentence: along an axis, or ranked by profile."""

from collections.abc import Sequence
from math import inf, isnan
from typing import Any

from ...experiments.statistics.estimates import Estimate
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import Axis
from ..summaries.cell_names import axis_label
from .effects import Effect
from .wording import interval_phrase

# Two increases count as alike if they differ by at most this many percentage points, or by this share.
_ALIKE_POINTS, _ALIKE_SHARE = 2, 0.1
_MAX_GROUPS_LISTED = 6


def _are_alike(one_pct: float, other_pct: float) -> bool:
    return abs(one_pct - other_pct) <= max(_ALIKE_POINTS, _ALIKE_SHARE * abs(one_pct))


def _is_precise(percent: Estimate) -> bool:
    return _are_alike(percent.lo, percent.hi)


def _increase_phrase(percent: Estimate) -> str:
    """Words an increase. It has its interval unless the two ends of that are alike."""
    if isnan(percent.value):
        return "not known"
    return f"{percent.value:+z,.1f}%" + f" ({interval_phrase(percent, '+z,.1f')})" * (
        not _is_precise(percent)
    )


def list_along_axis(sweep: Sweep, axis: Axis[Any], effects: Sequence[Effect]) -> str:
    """Lists the increases of cells that differ in one axis. Neighbours that are alike are given together."""
    groups: list[list[Effect]] = []
    for effect in sorted(effects, key=lambda effect: effect.cell[axis] or 0):
        first, percent = (groups[-1][0] if groups else effect).percent, effect.percent
        if not (
            groups and _is_precise(first) and _is_precise(percent) and _are_alike(first.value, percent.value)
        ):
            groups.append([])
        groups[-1].append(effect)

    def describe(group: Sequence[Effect]) -> str:
        first, last = (axis_label(sweep, axis, effect.cell[axis]) for effect in (group[0], group[-1]))
        if len(group) == 1:
            return f"{_increase_phrase(group[0].percent)} at {first}"
        values = sorted(effect.percent.value for effect in group)
        ends = dict.fromkeys(f"{value:+z,.1f}%" for value in (values[0], values[-1]))
        places = (
            f"{first} and {last}" if len(group) == 2 else f"the {len(group)} values from {first} to {last}"
        )
        return f"{' to '.join(ends)} at {places}"

    if len(groups) > _MAX_GROUPS_LISTED:
        groups = [groups[0], groups[len(groups) // 2], groups[-1]]
    return "; ".join(map(describe, groups))


def list_ranking(effect_by_name: dict[str, Effect]) -> str:
    """Lists some profiles with their increases, from the least to the largest."""
    ranked = sorted(effect_by_name.items(), key=lambda item: inf if isnan(v := item[1].percent.value) else v)
    return "; ".join(f"{name} {_increase_phrase(effect.percent)}" for name, effect in ranked)
