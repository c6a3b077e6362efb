"""This module finds the numeric axes along which a set of cells runs, for default figures and findings."""

from collections.abc import Sequence
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.values.axes import CHAIN, CLIENT_CHAIN, PAYLOAD, TOP_LEVEL_AXES, Axis


def swept_axes(cells: Sequence[Cell]) -> list[Axis[Any]]:
    """Returns the numeric axes that are swept, those with the most values first, and of those the payload.

    An axis is swept if some cells differ on it and agree on every other top-level axis.
    """

    def is_swept(axis: Axis[Any]) -> bool:
        others = [other for other in TOP_LEVEL_AXES if other is not axis]
        lines: dict[object, set[object]] = {}
        for cell in cells:
            line = cell.profile, cell.link_name, *(cell[other] for other in others)
            lines.setdefault(line, set()).add(cell[axis])
        return any(len(values - {None}) > 1 for values in lines.values())

    swept = [axis for axis in (*TOP_LEVEL_AXES, CHAIN, CLIENT_CHAIN) if axis.unit and is_swept(axis)]
    return sorted(swept, key=lambda axis: (-value_count(cells, axis), axis is not PAYLOAD))


def value_count(cells: Sequence[Cell], axis: Axis[Any]) -> int:
    return len({cell[axis] for cell in cells})
