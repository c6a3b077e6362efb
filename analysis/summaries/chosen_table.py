"""This module fills in the columns that `column_choice.py` has laid out: as a data frame, or as a table for
people, which calls profiles and links by their labels.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.values.axes import AXIS_BY_KEY, LINK_AXES
from ...experiments.values.metrics import Metric
from .cell_names import (
    CellLabels,
    axis_heading,
    baseline_label,
    join_with_commas,
    typeset_value,
    unique_labels,
    warnings_with_cell_names,
)
from .column_choice import ColumnChoice, IntervalEnd, Value, ValueColumn
from .comparison import Comparison
from .metric_columns import decimals_for, distortion_warnings, legend_notes, metric_column
from .summary_row import round_estimate
from .summary_table import measurement_notes
from .text_table import UNKNOWN_MARK, Column, TextTable


def chosen_frame(comparison: Comparison, choice: ColumnChoice) -> pd.DataFrame:
    """Returns the chosen columns under the summary's own names.

    A pivot's columns are named by their labels, after the value's name if the labels are ambiguous.
    """
    described = pd.DataFrame([cell_columns(c, comparison.results.chain_info[c]) for c in choice.row_cells])
    described = described.astype(OPTIONAL_CELL_COUNTS)
    uses = Counter([*described, *(c.pivot_label for c in choice.columns if isinstance(c, ValueColumn))])
    are_labels_unique = max(uses.values()) == 1
    frame: dict[str, object] = {}
    if choice.pivot != "link":
        groups = [comparison.group_columns(cell) for cell in choice.row_cells]
        frame |= {name: [group[name] for group in groups] for name in groups[0]}
    for column in choice.columns:
        if isinstance(column, str):
            name = AXIS_BY_KEY[column].column if column in AXIS_BY_KEY else column
            frame[name] = described[name]
            continue
        value, label = column.value, column.pivot_label
        is_count = isinstance(value, Metric) and value.is_exact and not decimals_for(value, ())
        values = [cell and _raw_value(comparison, cell, value) for cell in column.cells]
        name = label if label and are_labels_unique else f"{value.name} {label}".strip()
        frame[name] = pd.Series(values, dtype="Int64" if is_count else None)
    return pd.DataFrame(frame)


def _raw_value(comparison: Comparison, cell: Cell, value: Value) -> object:
    if isinstance(value, Metric):
        return round_estimate(comparison.estimate(cell, value)).value
    if isinstance(value, IntervalEnd):
        return getattr(round_estimate(comparison.estimate(cell, value.metric)), value.end)
    described = cell_columns(cell, comparison.results.chain_info[cell])
    return (described | comparison.summary_row(cell).measured_columns)[value.name]


def chosen_warnings(comparison: Comparison, choice: ColumnChoice) -> list[str]:
    """Returns the cells' warnings. Distortion is mentioned only if it withholds a metric of the table."""
    cells = (*comparison.cells, *comparison.baselines.values())
    caveats = {cell: comparison.summaries[cell].caveats_besides_distortion for cell in cells}
    others = warnings_with_cell_names(comparison.results.sweep, caveats)
    return [*others, *distortion_warnings(comparison, choice.metrics)]


def chosen_table(comparison: Comparison, choice: ColumnChoice, *, has_intervals: bool) -> TextTable:
    columns, numbers, warned_rows = list[Column](), list[Column](), set[int]()
    for column in choice.columns:
        if isinstance(column, str):
            columns.append(_key_column(comparison, choice.row_cells, column))
            continue
        shown = _value_column(comparison, column, has_intervals=has_intervals)
        numbers += [shown] * isinstance(column.value, Metric)
        columns.append(
            replace(shown, heading=column.pivot_label, group=shown.heading) if column.pivot_label else shown
        )
        warned_rows |= {
            row
            for row, cell in enumerate(column.cells)
            if cell and _has_warning(comparison, cell, column.value)
        }
    notes = [*_setting_notes(comparison, choice), *legend_notes(numbers)]
    return TextTable(columns, notes, chosen_warnings(comparison, choice), warned_rows)


def _has_warning(comparison: Comparison, cell: Cell, value: Value) -> bool:
    sides = cell, comparison.baseline_or_self(cell)
    has_other = any(comparison.summaries[side].caveats_besides_distortion for side in sides)
    return has_other or (isinstance(value, Metric) and comparison.is_distorted(cell, value))


def _key_column(comparison: Comparison, cells: Sequence[Cell], key: str) -> Column:
    sweep, chain_info = comparison.results.sweep, comparison.results.chain_info
    if axis := AXIS_BY_KEY.get(key):
        # The word "natural" says more than a chain's size, and an algorithm more than "original".
        values = [
            cell[axis] if axis.unit else chain_info[cell].resolved_axis_value(cell, axis) for cell in cells
        ]
        texts = [
            "mixed" if axis in c.mixed else typeset_value(sweep, axis, v)
            for c, v in zip(cells, values, strict=True)
        ]
        return Column(axis_heading(axis), texts, bool(axis.unit))
    labels = CellLabels(sweep, comparison.cells, AXIS_BY_KEY if key == "profile" or sweep.links else ())
    heading = comparison.link_heading if key == "link" else key
    return Column(heading.capitalize(), [labels.label(key, cell) for cell in cells], is_numeric=False)


def _value_column(comparison: Comparison, column: ValueColumn, *, has_intervals: bool) -> Column:
    if isinstance(value := column.value, Metric):
        heading = value.title if value.unit == "%" else value.title_with_unit
        return metric_column(comparison, column.cells, value, heading, has_intervals=has_intervals)
    if isinstance(value, IntervalEnd):
        ends = {c: getattr(comparison.estimate(c, value.metric), value.end) for c in column.cells if c}
        decimals = decimals_for(value.metric, list(ends.values()))
        texts = {cell: UNKNOWN_MARK if isnan(end) else f"{end:z,.{decimals}f}" for cell, end in ends.items()}
        heading = f"{value.metric.title_with_unit}, 95% {'low' if value.end == 'lo' else 'high'}"
        return Column(heading, [texts[cell] if cell else "" for cell in column.cells])
    texts = [str((cell and _raw_value(comparison, cell, value)) or "") for cell in column.cells]
    return Column(value.name.replace("_", " ").capitalize(), texts, is_numeric=False)


def _setting_notes(comparison: Comparison, choice: ColumnChoice) -> Iterator[str]:
    """Yields notes on what no column shows: shared settings, what a label stands for, and the baselines."""
    sweep, cells = comparison.results.sweep, comparison.cells
    keys = {choice.pivot, *(column for column in choice.columns if isinstance(column, str))}
    labels = CellLabels(sweep, cells, keys)
    profile = "" if "profile" in keys else labels.shared_profile_label()
    senders = "netem on the senders" * (sweep.placement == "sender")
    if shared := join_with_commas(profile, labels.shared_settings_label(), senders):
        yield f"Throughout: {shared}."
    links = {cell.link_name: cell for cell in cells}
    unshown = CellLabels(sweep, cells, keys - {"link"})
    if len(links) > 1 and any(unshown.varies(axis.key) for axis in LINK_AXES if axis.key not in keys):
        yield "Links: " + "; ".join(unshown.label("link", cell) for cell in links.values()) + "."
    if "profile" not in keys and len(profiles := dict.fromkeys(cell.profile for cell in cells)) > 1:
        yield (
            "Profiles, in order: " + "; ".join(map(unique_labels(sweep.profiles).__getitem__, profiles)) + "."
        )
    yield from measurement_notes(comparison)
    if any(metric.increase for metric in choice.metrics) and (
        name := baseline_label(sweep, comparison.baselines)
    ):
        yield f"Increases are over {name}."
