"""This module builds the table that `pqttlb summary` prints: the few columns that a person wants to see."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import chain_notes_for
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import LINK_AXES, PAYLOAD, TOP_LEVEL_AXES, Axis
from .cell_names import baseline_name, join_as_prose, profile_name, varying_axes
from .comparison import Comparison
from .text_table import UNKNOWN_MARK, Column, TextTable, format_margins

_DEFAULT_CIPHER_SUITE = "TLS_AES_128_GCM_SHA256"
_INTERVAL_NOTE = "Times in ms, with the 95% interval: ± is its wider side, and a lopsided one has both."
_NOTES_BY_SYMBOL = {
    "?": "±? means too few samples to tell: they do not bound the interval.",
    "(": "An increase in brackets has an interval that includes 0, so its sign is not known.",
    UNKNOWN_MARK: f"{UNKNOWN_MARK} is not known: the cell has no baseline, or a warning says why.",
}


def cell_name_columns(sweep: Sweep, cells: Sequence[Cell]) -> list[Column]:
    """Returns the columns that identify each cell: link, varying axes, payload and profile."""

    def axis_column(axis: Axis[Any]) -> Column:
        values = [cell[axis] for cell in cells]
        numbers = [nan if value is None else value for value in values] if axis.unit else []
        return Column(axis.key, [axis.format(value) for value in values], sort_values=numbers)

    varying = varying_axes(sweep.cells)
    return [
        Column("link", [cell.link for cell in cells], is_numeric=False),
        *(axis_column(axis) for axis in TOP_LEVEL_AXES if axis in varying or axis is PAYLOAD),
        Column("profile", [profile_name(cell) for cell in cells], is_numeric=False),
    ]


def summary_table(comparison: Comparison) -> TextTable:
    cells, summaries = comparison.cells, comparison.summaries

    def time_column(heading: str, percentile: int) -> Column:
        times = [comparison.time_ms(cell, heading.lower(), percentile) for cell in cells]
        texts = [UNKNOWN_MARK if isnan(t.value) else f"{t.value:,.1f} {format_margins(t)}" for t in times]
        return Column(f"{heading} p{percentile}", texts, sort_values=[time.value for time in times])

    columns = cell_name_columns(comparison.results.sweep, cells)
    columns.append(Column("n", [str(summaries[cell].n) for cell in cells]))
    if any(summaries[cell].failures for cell in cells):
        columns.append(Column("failures", [str(summaries[cell].failures) for cell in cells]))
    increases = [comparison.median_increase_pct(cell).value for cell in cells]
    times = [
        *(time_column("handshake", 50), time_column("TTLB", 50), time_column("TTLB", 90)),
        Column("TTLB p50 increase", [_format_increase(comparison, c) for c in cells], sort_values=increases),
    ]
    all_texts = "".join(text for column in times for text in column.texts)
    legend = [_INTERVAL_NOTE, *(note for symbol, note in _NOTES_BY_SYMBOL.items() if symbol in all_texts)]
    has_warning = (summaries[c].caveats or summaries[comparison.baseline_or_self(c)].caveats for c in cells)
    warned_rows = {index for index, caveats in enumerate(has_warning) if caveats}
    return TextTable(columns + times, [*_setup_notes(comparison), *legend], comparison.warnings, warned_rows)


def _setup_notes(comparison: Comparison) -> Iterator[str]:
    """Yields notes on what no column shows: fixed settings, chains, cipher suites and baselines."""
    results, axes = comparison.results, varying_axes(comparison.results.sweep.cells)
    links = {cell.link_name: cell for cell in comparison.cells if cell.link_name}
    fixed = [axis for axis in TOP_LEVEL_AXES if axis not in axes and axis is not PAYLOAD]
    setup = [f"{name} is {cell.describe(a for a in fixed if a in LINK_AXES)}" for name, cell in links.items()]
    setup.append(comparison.cells[0].describe(axis for axis in fixed if axis not in LINK_AXES))
    if results.sweep.placement == "sender":
        setup.append("netem on the senders")
    if any(setup):
        yield "Set-up: " + "; ".join(filter(None, setup)) + "."
    yield from chain_notes_for({cell: results.chain_info[cell] for cell in comparison.summaries})
    profiles_by_suite: dict[str, dict[str, None]] = {}
    for cell, summary in comparison.summaries.items():
        for suite in set(summary.cipher_suites) - {_DEFAULT_CIPHER_SUITE}:
            profiles_by_suite.setdefault(suite, {})[cell.profile] = None
    for suite, profiles in profiles_by_suite.items():
        yield f"The server chose {suite}, not {_DEFAULT_CIPHER_SUITE}, in {join_as_prose(profiles)}."
    if baseline := baseline_name(comparison.baselines, axes):
        yield f"Increases are over {baseline}."
    if results.manifest.batch:
        yield "An increase rests on the batches that a cell shares with its baseline."


def _format_increase(comparison: Comparison, cell: Cell) -> str:
    """Formats the increase of a cell's median TTLB. Brackets mark an increase whose interval includes 0."""
    if comparison.baselines.get(cell) == cell:
        return "baseline"
    if isnan((percent := comparison.median_increase_pct(cell)).value):
        return UNKNOWN_MARK
    text = f"{percent.value:+,.1f}% {format_margins(percent)}"
    return f"({text})" if percent.is_bounded and not percent.excludes_zero else text
