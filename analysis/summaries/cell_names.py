"""This module builds every name that the output gives to a cell or to a baseline.

A name mentions only what tells a cell from the others. The output has three spellings:

- Tables and warnings use the sweep's spelling: "35ms 100Mbit, initcwnd 20, pq chain=8KiB" (`cell_name`).
- `check` uses the summary's columns, which are all that a stored baseline has: "pq, loss 0.03" (`row_names`).
- Figures and findings use the sweep's labels and typeset units: "ML-DSA, 8 KiB chain" (`CellLabels`).
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, cast

from ...experiments.cells.cell import Cell
from ...experiments.storage.caveats import Caveat
from ...experiments.sweeps.sweep import ProfileOrLinkTable, Sweep
from ...experiments.values.algorithms import scheme_names
from ...experiments.values.axes import (
    ALGORITHM_AXES,
    AXES,
    AXIS_BY_KEY,
    AXIS_DEFAULTS,
    EMULATED,
    LINK_AXES,
    PROFILE_AXES,
    RTT,
    SCHEMES,
    TOP_LEVEL_AXES,
    TRANSPORT,
    Axis,
)
from .summary_row import SummaryRow

# A label mentions these axes even at their default values, because a reader always asks for them.
_ALWAYS_LABELLED_KEYS = ("rtt", "bandwidth", "loss", "initcwnd", "payload")
_MAX_CELLS_NAMED_IN_WARNING = 3
EMULATED_MARK = f" ({EMULATED})"


def join_with_commas(*texts: str) -> str:
    """Joins the texts with commas, and leaves out any text that is empty."""
    return ", ".join(filter(None, texts))


def join_as_prose(texts: Iterable[str], conjunction: str = "and") -> str:
    """Joins the texts as a sentence lists things: "a, b and c"."""
    *others, last = texts
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def varying_axes(
    cells: Sequence[Cell | SummaryRow], per_link_axes: Collection[Axis[Any]] = LINK_AXES
) -> list[Axis[Any]]:
    """Returns the top-level axes that a name must mention to tell the given cells apart.

    An axis in `per_link_axes` counts only if it varies within one link, because a name has the link anyway.
    """
    links = [cell.link for cell in cells]

    def varies(axis: Axis[Any]) -> bool:
        values = [cell[axis] for cell in cells]
        if axis not in per_link_axes:
            return len(set(values)) > 1
        return len(set(zip(links, values, strict=True))) > len(set(links))

    return [axis for axis in TOP_LEVEL_AXES if varies(axis)]


def profile_name(cell: Cell | SummaryRow) -> str:
    """Returns the name of the cell's profile, followed by its variant if it has one: "pq chain=8KiB"."""
    name = f"{cell.profile} {cell.variant}" if cell.variant else cell.profile
    return name + EMULATED_MARK * (cell[SCHEMES] == EMULATED and f"={EMULATED}" not in cell.variant)


def cell_name(cell: Cell, axes: Sequence[Axis[Any]]) -> str:
    """Names a cell in the sweep's spelling, by its link, its values on the given axes, and its profile."""
    return join_with_commas(
        cell.link, *(a.describe(cell[a]) for a in axes if cell.has(a)), profile_name(cell)
    )


def row_names(rows: Sequence[SummaryRow]) -> list[str]:
    """Names each summary row by its profile, and by the link and the columns in which the rows differ."""
    axes, link_varies = varying_axes(rows, TOP_LEVEL_AXES), len({row.link for row in rows}) > 1
    return [
        join_with_commas(profile_name(row), row.link * link_varies, *(f"{a.column} {row[a]}" for a in axes))
        for row in rows
    ]


def warnings_with_cell_names(sweep: Sweep, caveats: Mapping[Cell, Iterable[Caveat]]) -> list[str]:
    """Returns the text of each caveat once, followed by the names of the first few cells that have it."""
    affected: dict[str, list[Cell]] = {}
    for cell, cell_caveats in caveats.items():
        for caveat in cell_caveats:
            affected.setdefault(caveat.text, []).append(cell)
    axes = varying_axes(sweep.cells) if affected else []

    def name_cells(cells: list[Cell]) -> str:
        if len(cells) == len(caveats) > 1:
            return "every cell"
        names = [cell_name(cell, axes) for cell in cells[:_MAX_CELLS_NAMED_IN_WARNING]]
        return "; ".join(names) + (f"; and {len(cells) - len(names)} more" if len(cells) > len(names) else "")

    return [f"{warning} [{name_cells(cells)}]" for warning, cells in affected.items()]


def typeset_unit(unit: str) -> str:
    return {"us": "µs"}.get(unit, unit.replace("bit", "bit/s"))


def typeset_value(sweep: Sweep, axis: Axis[Any], value: object) -> str:
    """Formats an axis value in the user's unit, as a paper would print it: "1 Mbit/s" for `1Mbit`."""
    if axis is TRANSPORT:
        return axis.format(value).upper()
    if axis in ALGORITHM_AXES and sweep.always_emulated.intersection(scheme_names([cast(Any, value)])):
        return axis.format(value) + EMULATED_MARK
    if axis.unit is None or value is None:
        return axis.format(value)
    text = sweep.spelling(axis, value) if value else "0" + sweep.unit_of(axis)
    return re.sub(r"[a-zA-Z]+", lambda unit: " " + typeset_unit(unit[0]), text)


def axis_label(sweep: Sweep, axis: Axis[Any], value: object) -> str:
    """Returns a typeset value together with a word for its axis, such as "35 ms RTT" or "3% loss"."""
    return ("{} RTT" if axis is RTT else axis.phrase_for(value)).format(typeset_value(sweep, axis, value))


def axis_heading(axis: Axis[Any]) -> str:
    """Returns an axis's title without its unit, for values that carry their own."""
    return axis.title.partition(" (")[0]


class CellLabels:
    """`CellLabels` words what differs among a set of cells, and what they share, for figures and findings.

    A key is the key of an axis, or `profile`, `variant` or `link`. The `placed_keys` are already shown
    somewhere, for example along the x axis. The label of a profile or a link mentions each of its axes that
    varies and is not placed.
    """

    def __init__(self, sweep: Sweep, cells: Sequence[Cell], placed_keys: Collection[str] = ()) -> None:
        self._sweep, self._cells, self._placed_keys = sweep, cells, placed_keys
        self._profile_labels, self._link_labels = unique_labels(sweep.profiles), unique_labels(sweep.links)
        self._varying_axes = [axis for axis in AXES if len({cell[axis] for cell in cells}) > 1]
        self._link_axes = self._unplaced_varying_axes(LINK_AXES)

    def value(self, key: str, cell: Cell) -> Hashable:
        """Returns a cell's value for one key, in a form by which cells can be grouped and sorted."""
        if key == "profile":
            return cell.profile, *(cell[axis] for axis in self._unplaced_variant_axes(cell))
        if key == "link":
            return cell.link_name, *(cell[axis] for axis in self._link_axes)
        return cell.variant if key == "variant" else cell[AXIS_BY_KEY[key]]

    def label(self, key: str, cell: Cell) -> str:
        """Returns the words for a cell's value for one key, such as "35 ms RTT" for the key `rtt`."""
        if key == "profile":
            variant = self._axis_labels(cell, self._unplaced_variant_axes(cell))
            fixed = scheme_names(cell[axis] for axis in ALGORITHM_AXES if axis not in cell.varied)
            is_emulated = (
                bool(fixed)
                and cell[SCHEMES] == EMULATED
                and SCHEMES not in cell.varied
                and EMULATED_MARK not in variant
            )
            return join_with_commas(self._profile_labels[cell.profile] + EMULATED_MARK * is_emulated, variant)
        if key == "link":
            axes, name = self._link_axes, self._link_labels.get(cell.link_name, cell.link_name)
            values = (len(axes) > 2 and self._notable_axis_labels(cell, axes)) or self._axis_labels(
                cell, axes
            )
            return f"{name} ({values})" if name and values else name or values or cell.link
        if key == "variant":
            return self._axis_labels(cell, cell.varied) or "no variant"
        return self._axis_labels(cell, [AXIS_BY_KEY[key]])

    def combined_label(self, keys: Sequence[str], cell: Cell) -> str:
        """Returns the labels of a cell for several keys, joined with commas."""
        meant = [key for key in keys if key not in AXIS_BY_KEY or cell.has(AXIS_BY_KEY[key])]
        return ", ".join(self.label(key, cell) for key in meant or keys)

    def unplaced_keys(self) -> list[str]:
        """Returns the keys that must be shown besides the placed ones, so that no two cells look alike."""
        groups = [("profile", PROFILE_AXES), ("link", LINK_AXES)]
        keys = [key for key, axes in groups if not self._is_implied_by_placed_axes(key, axes)]
        keys += [axis.key for axis in TOP_LEVEL_AXES if axis not in LINK_AXES and not self._is_replaced(axis)]
        return [key for key in keys if key not in self._placed_keys and self.varies(key)]

    def _is_replaced(self, axis: Axis[Any]) -> bool:
        """Tells whether an axis varies only because the pages that replace it do."""
        return bool(axis.replaced_by) and len({cell[axis] for cell in self._cells if cell.has(axis)}) < 2

    def varies(self, key: str) -> bool:
        return len({self.value(key, cell) for cell in self._cells}) > 1

    def shared_profile_label(self) -> str:
        """Returns the label of the profile that all the cells have, or "" if their profiles differ."""
        return "" if self.varies("profile") else self.label("profile", self._cells[0])

    def shared_settings_label(self) -> str:
        """Returns the words for the link and the top-level axes on which all the cells agree."""
        first, has_one_link = self._cells[0], len({cell.link_name for cell in self._cells}) == 1
        fixed = (a for a in TOP_LEVEL_AXES if a not in self._varying_axes and a.key not in self._placed_keys)
        link = self._link_labels.get(first.link_name, "") if has_one_link else ""
        link = link or ("All clients" if first.draws else "Overall") * (
            bool(first.mixed) and not first.link_name
        )
        return join_with_commas(
            link, self._notable_axis_labels(first, fixed, varying_axes(self._sweep.cells))
        )

    def _axis_labels(self, cell: Cell, axes: Iterable[Axis[Any]]) -> str:
        return join_with_commas(
            *(axis_label(self._sweep, axis, cell[axis]) for axis in axes if cell.shows(axis))
        )

    def _notable_axis_labels(
        self, cell: Cell, axes: Iterable[Axis[Any]], also: Collection[Axis[Any]] = ()
    ) -> str:
        """Labels the axes on which a cell is not at the default, those in `also`, and a few others."""
        notable = (
            a for a in axes if a.key in _ALWAYS_LABELLED_KEYS or cell[a] != AXIS_DEFAULTS[a] or a in also
        )
        return self._axis_labels(cell, notable)

    def _unplaced_varying_axes(self, axes: Collection[Axis[Any]]) -> list[Axis[Any]]:
        return [axis for axis in self._varying_axes if axis in axes and axis.key not in self._placed_keys]

    def _unplaced_variant_axes(self, cell: Cell) -> list[Axis[Any]]:
        placed = self._placed_keys
        return [] if "variant" in placed else [axis for axis in cell.varied if axis.key not in placed]

    def _is_implied_by_placed_axes(self, key: str, axes: Collection[Axis[Any]]) -> bool:
        """Returns whether the placed axes alone determine each cell's profile or link, as `key` says."""
        pairs = {(tuple(cell[axis] for axis in axes), self.value(key, cell)) for cell in self._cells}
        return not self._unplaced_varying_axes(axes) and len(pairs) == len(dict(pairs))


def baseline_name(baselines: Mapping[Cell, Cell], axes: Sequence[Axis[Any]]) -> str:
    """Names the baselines in the sweep's spelling. The name is empty if every cell is its own baseline."""

    def name_parts(cell: Cell) -> list[str]:
        return [profile_name(cell), cell.link, *(axis.describe(cell[axis]) for axis in axes)]

    return ", ".join(" or ".join(texts) for texts in _differing_name_parts(baselines, name_parts))


def baseline_label(sweep: Sweep, baselines: Mapping[Cell, Cell]) -> str:
    """Names the baselines for a figure or a finding, with the sweep's labels and typeset units."""
    labels, links = CellLabels(sweep, list(baselines.values())), unique_labels(sweep.links)
    # When cells are compared across named links, the link's label stands for all of the link's axes.
    link_differs = any(cell.link_name != baseline.link_name for cell, baseline in baselines.items())
    axes = [axis for axis in TOP_LEVEL_AXES if not (link_differs and axis in LINK_AXES)]

    def name_parts(cell: Cell) -> list[str]:
        values = (axis_label(sweep, axis, cell[axis]) * cell.shows(axis) for axis in axes)
        return [labels.label("profile", cell), links.get(cell.link_name, ""), *values]

    return join_with_commas(*(join_as_prose(t, "or") for t in _differing_name_parts(baselines, name_parts)))


def _differing_name_parts(
    baselines: Mapping[Cell, Cell], name_parts: Callable[[Cell], list[str]]
) -> Iterable[list[str]]:
    """Yields the baselines' distinct texts for each part of a name that differs from their cells'."""
    of_cells, of_baselines = (zip(*map(name_parts, s), strict=True) for s in (baselines, baselines.values()))
    return (list(dict.fromkeys(old)) for new, old in zip(of_cells, of_baselines, strict=True) if new != old)


def unique_labels(tables: Sequence[ProfileOrLinkTable]) -> dict[str, str]:
    """Maps the name of each profile or link to its label. A label that two share gets the name appended."""
    counts = Counter(table.label for table in tables)
    return {t.name: t.label if counts[t.label] == 1 else f"{t.label} ({t.name})" for t in tables}
