"""The words for a set of cells, in figures and findings: what each one has, and what all of them share."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.sweep import NamedTable, Sweep
from ...experiments.values.axes import (
    AXES,
    AXIS_BY_KEY,
    AXIS_DEFAULTS,
    BANDWIDTH,
    INITCWND,
    LINK_AXES,
    LOSS,
    PAYLOAD,
    PROFILE_AXES,
    RTT,
    TOP_LEVEL_AXES,
    Axis,
)

CONNECTION_KEYS = tuple(axis.key for axis in TOP_LEVEL_AXES if axis not in LINK_AXES)
_ALWAYS_TOLD: tuple[Axis[Any], ...] = (RTT, BANDWIDTH, LOSS, INITCWND, PAYLOAD)


def amount(axis: Axis[Any], value: object) -> str:
    """As print has it: `1 Mbit/s` for `1Mbit`."""
    text = axis.format(value)
    if axis.unit is None:
        return text
    return re.sub(r"(?<=\d)(?=[a-zA-Z])", " ", "0KiB" if text == "0B" else text).replace("bit", "bit/s")


def phrase(axis: Axis[Any], value: object) -> str:
    return ("{} RTT" if axis is RTT else axis.phrase).format(amount(axis, value))


def listed(texts: Iterable[str], word: str = "and") -> str:
    *most, last = texts
    return f"{', '.join(most)} {word} {last}" if most else last


def warning_line(labels: Collection[str]) -> str:
    """What a figure prints of its cells' warnings. Empty if they have none."""
    return f"Warning: {'; '.join(labels)}." if labels else ""


class Labels:
    """`profile` and `link` stand for all their axes but for the `placed` ones, which are shown elsewhere."""

    def __init__(self, sweep: Sweep, cells: Sequence[Cell], placed: Collection[str] = ()) -> None:
        self._cells, self._placed = cells, placed
        self._profiles, self._links = _unlike_labels(sweep.profiles), _unlike_labels(sweep.links)
        self._varying = [axis for axis in AXES if len({cell[axis] for cell in cells}) > 1]
        self._link_axes = self._unplaced(LINK_AXES)

    def value(self, key: str, cell: Cell) -> Hashable:
        if key == "profile":
            return cell.profile, *(cell[axis] for axis in self._variant_axes(cell))
        if key == "link":
            return cell.link_name, *(cell[axis] for axis in self._link_axes)
        return cell.variant if key == "variant" else cell[AXIS_BY_KEY[key]]

    def text(self, key: str, cell: Cell) -> str:
        if key == "profile":
            return _joined(self._profiles[cell.profile], *_phrases(cell, self._variant_axes(cell)))
        if key == "link":
            return self._link_text(cell)
        if key == "variant":
            return _joined(*_phrases(cell, cell.varied)) or "no variant"
        return phrase(AXIS_BY_KEY[key], cell[AXIS_BY_KEY[key]])

    def untold(self) -> list[str]:
        """The keys that must be placed too, or unlike cells would fall together."""
        names = [("profile", PROFILE_AXES), ("link", LINK_AXES)]
        keys = [key for key, axes in names if not self._follows_from_placed(key, axes)] + [*CONNECTION_KEYS]
        return [key for key in keys if key not in self._placed and self.varies(key)]

    def varies(self, key: str) -> bool:
        return len({self.value(key, cell) for cell in self._cells}) > 1

    def shared_profile(self) -> str:
        return "" if self.varies("profile") else self.text("profile", self._cells[0])

    def shared_setting(self) -> str:
        first = self._cells[0]
        one_link = len({cell.link_name for cell in self._cells}) == 1
        fixed = (a for a in TOP_LEVEL_AXES if a not in self._varying and a.key not in self._placed)
        return _joined(self._links.get(first.link_name, "") if one_link else "", *_telling(first, fixed))

    def _link_text(self, cell: Cell) -> str:
        axes = self._link_axes
        told = _joined(*((len(axes) > 2 and _telling(cell, axes)) or _phrases(cell, axes)))
        name = self._links.get(cell.link_name, "")
        return f"{name} ({told})" if name and told else name or told or cell.link

    def _unplaced(self, axes: Collection[Axis[Any]]) -> list[Axis[Any]]:
        return [axis for axis in self._varying if axis in axes and axis.key not in self._placed]

    def _variant_axes(self, cell: Cell) -> list[Axis[Any]]:
        return [] if "variant" in self._placed else [a for a in cell.varied if a.key not in self._placed]

    def _follows_from_placed(self, key: str, axes: Collection[Axis[Any]]) -> bool:
        pairs = {(tuple(cell[axis] for axis in axes), self.value(key, cell)) for cell in self._cells}
        return not self._unplaced(axes) and len(pairs) == len(dict(pairs))


def baseline_label(sweep: Sweep, baselines: Mapping[Cell, Cell]) -> str:
    """What the baselines have that their cells lack."""
    labels, links = Labels(sweep, list(baselines.values())), _unlike_labels(sweep.links)
    texts = [
        {cell: labels.text("profile", cell) for cell in (*baselines, *baselines.values())},
        {cell: links.get(cell.link_name, "") for cell in (*baselines, *baselines.values())},
    ]
    renamed = any(cell.link_name != baseline.link_name for cell, baseline in baselines.items())
    for axis in TOP_LEVEL_AXES:
        if not (renamed and axis in LINK_AXES):
            texts.append({cell: phrase(axis, cell[axis]) for cell in texts[0]})
    return _joined(
        *(
            listed(dict.fromkeys(text[baseline] for baseline in baselines.values()), "or")
            for text in texts
            if any(text[cell] != text[baseline] for cell, baseline in baselines.items())
        )
    )


def _unlike_labels(all_named: Sequence[NamedTable]) -> dict[str, str]:
    counts = Counter(named.label for named in all_named)
    return {n.name: n.label if counts[n.label] == 1 else f"{n.label} ({n.name})" for n in all_named}


def _phrases(cell: Cell, axes: Iterable[Axis[Any]]) -> list[str]:
    return [phrase(axis, cell[axis]) for axis in axes]


def _telling(cell: Cell, axes: Iterable[Axis[Any]]) -> list[str]:
    return _phrases(
        cell, (axis for axis in axes if axis in _ALWAYS_TOLD or cell[axis] != AXIS_DEFAULTS[axis])
    )


def _joined(*texts: str) -> str:
    return ", ".join(filter(None, texts))
