"""The words that tell cells apart, in tables and figures alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.values.axes import LINK_AXES, TOP_LEVEL_AXES, Axis


def varying_axes(cells: Sequence[Cell]) -> list[Axis[Any]]:
    """The top-level axes that vary, but for those that the link's name or description already tells."""

    def varies(axis: Axis[Any]) -> bool:
        pairs = {(cell.link if axis in LINK_AXES else "", cell[axis]) for cell in cells}
        return len(pairs) > len({link for link, _ in pairs})

    return [axis for axis in TOP_LEVEL_AXES if varies(axis)]


def profile_text(cell: Cell) -> str:
    return f"{cell.profile} {cell.variant}" if cell.variant else cell.profile


def cell_text(cell: Cell, axes: Sequence[Axis[Any]]) -> str:
    return ", ".join([cell.link, *(axis.describe(cell[axis]) for axis in axes), profile_text(cell)])


def baseline_text(baselines: Mapping[Cell, Cell], axes: Sequence[Axis[Any]]) -> str:
    """What the baselines have that their cells lack. Empty if each cell is its own."""

    def trait(text: Callable[[Cell], str]) -> list[str]:
        differs = any(text(cell) != text(baseline) for cell, baseline in baselines.items())
        return [" or ".join(dict.fromkeys(map(text, baselines.values())))] if differs else []

    traits = trait(profile_text) + trait(lambda cell: cell.link)
    for axis in axes:
        traits += trait(lambda cell, axis=axis: axis.describe(cell[axis]))
    return ", ".join(traits)
