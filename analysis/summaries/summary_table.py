"""This module builds the table that `pqttlb summary` prints: the few columns that a person wants to see.

It calls profiles and links by the names that `--where` takes. `chosen_table.py` calls them by their labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import nan
from typing import Any

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import chain_notes_for
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import (
    BANDWIDTH,
    CLIENT_COMMAND,
    HANDSHAKE,
    LINK_AXES,
    LOSS,
    PAYLOAD,
    RTT,
    TOP_LEVEL_AXES,
    Axis,
)
from .cell_names import baseline_name, join_as_prose, join_with_commas, profile_name, varying_axes
from .comparison import Comparison, lacks_ttfb
from .metric_columns import default_table_metrics, legend_notes, metric_column
from .overall import OverallResults
from .text_table import Column, TextTable

_EXPECTED_OF_POPULATION: tuple[Axis[Any], ...] = (RTT, BANDWIDTH, LOSS)
_DEFAULT_CIPHER_SUITE = "TLS_AES_128_GCM_SHA256"


def cell_name_columns(sweep: Sweep, cells: Sequence[Cell]) -> list[Column]:
    """Returns the columns that identify each cell: link, varying axes, payload and profile."""

    def axis_column(axis: Axis[Any]) -> Column:
        values = [cell[axis] for cell in cells]
        numbers = [nan if value is None else value for value in values] if axis.unit else []
        return Column(
            axis.key,
            ["mixed" if axis in cell.mixed else sweep.spelling(axis, cell[axis]) for cell in cells],
            sort_values=numbers,
        )

    varying, is_mixed = varying_axes(sweep.cells), all(PAYLOAD in cell.mixed for cell in cells)
    return [
        Column("link", [cell.link for cell in cells], is_numeric=False),
        *(
            axis_column(axis)
            for axis in TOP_LEVEL_AXES
            if axis in varying or (axis is PAYLOAD and not is_mixed)
        ),
        Column("profile", [profile_name(cell) for cell in cells], is_numeric=False),
    ]


def summary_table(comparison: Comparison) -> TextTable:
    cells = comparison.cells
    numbers = [
        metric_column(comparison, cells, m, m.title.replace("Hand", "hand") if m.is_time else m.name)
        for m in default_table_metrics(comparison)
    ]
    columns = [*cell_name_columns(comparison.results.sweep, cells), *numbers]
    columns[0] = replace(columns[0], heading=comparison.link_heading)
    notes = [*_setup_notes(comparison), "Times are in ms.", *legend_notes(numbers)]
    return TextTable(columns, notes, comparison.warnings)


def short_summary_table(comparison: Comparison, max_rows: int) -> TextTable:
    """Returns the table's first rows. If the sweep ranks its profiles, they are the first of each ranking."""
    groups = [list(cells) for _, cells in groupby(comparison.cells, lambda cell: cell.key_without_profile)]
    if not comparison.results.sweep.sort or len(comparison.cells) <= max_rows or len(groups) > max_rows:
        return summary_table(comparison).truncated(max_rows)
    shown = [cell for cells in groups for cell in cells[: max_rows // len(groups)]]
    table = summary_table(replace(comparison, cells=shown))
    return replace(table, notes=["`pqttlb summary` shows the whole of each ranking.", *table.notes])


def _setup_notes(comparison: Comparison) -> Iterator[str]:
    """Yields notes on what no column shows: fixed settings, chains, cipher suites and baselines."""
    results, axes = comparison.results, varying_axes(comparison.results.sweep.cells)
    links = {cell.link_name: cell for cell in comparison.cells if cell.link_name and not cell.has_mixed_link}
    fixed = [axis for axis in TOP_LEVEL_AXES if axis not in axes and axis is not PAYLOAD]
    setup = [f"{name} is {cell.describe(a for a in fixed if a in LINK_AXES)}" for name, cell in links.items()]
    setup.append(join_with_commas(*(comparison.cells[0].describe([a]) for a in fixed if a not in LINK_AXES)))
    if results.sweep.placement == "sender":
        setup.append("netem on the senders")
    if any(setup):
        yield "Set-up: " + "; ".join(filter(None, setup)) + "."
    yield from measurement_notes(comparison)
    if baseline := baseline_name(comparison.baselines, axes):
        yield f"Increases are over {baseline}."


def measurement_notes(comparison: Comparison) -> Iterator[str]:
    """Yields notes on chains that are padded or stand-ins, on what programs chose, and on batches."""
    results = comparison.results
    if isinstance(results, OverallResults):
        yield from results.notes
    if draws := comparison.cells[0].draws:
        yield (
            f"Each sample's {join_as_prose(draws.values)} come from the population, alike for every profile."
        )
        for axis in _EXPECTED_OF_POPULATION:
            values = {cell[axis] for cell in results.sweep.cells if axis not in cell.mixed}
            if axis.key not in draws.values and len(values) == 1:
                yield f"The population gives no {axis.key}, so that is {axis.format(values.pop())} for all."
    yield from chain_notes_for({cell: results.chain_info[cell] for cell in comparison.summaries})
    profiles_by_suite: dict[str, dict[str, None]] = {}
    for cell, summary in comparison.summaries.items():
        for suite in set(summary.chosen("cipher_suite")) - {_DEFAULT_CIPHER_SUITE}:
            profiles_by_suite.setdefault(suite, {})[cell.profile] = None
    for suite, profiles in profiles_by_suite.items():
        yield f"The server chose {suite}, not {_DEFAULT_CIPHER_SUITE}, in {join_as_prose(profiles)}."
    yield from _notes_on_users_programs(comparison)
    if results.manifest.batch:
        yield "An increase rests on the batches that a cell shares with its baseline."


def _notes_on_users_programs(comparison: Comparison) -> Iterator[str]:
    profiles_by_note: dict[str, dict[str, None]] = {}
    for cell, summary in comparison.summaries.items():
        samples, has_client = summary.samples, cell[CLIENT_COMMAND]
        given = len(comparison.results.chain_info[cell].issuers)
        notes = {
            "Timed from a client_command's packets, with its start-up in client_cpu_ms": has_client,
            "The packets do not show the time to first byte": lacks_ttfb(cell),
            "Without TLS secrets, QUIC hides the handshake's sizes": has_client
            and (samples.reached_stage_mask("handshake") & np.isnan(samples["handshake_bytes_down"])).any(),
            "The server asked for another hello, which takes a round trip": cell[HANDSHAKE] != "retry"
            and (samples["hello_retries"] > 0).any(),
            "The client made further connections, and the counts are of the one with the body": has_client
            and (samples["connections"] > 1).any(),
            "The server sent more certificates than it was given": (
                samples["certificates_sent"] > given
            ).any(),
        }
        for note in (note for note, applies in notes.items() if applies):
            profiles_by_note.setdefault(note, {})[cell.profile] = None
    yield from (f"{note}: {join_as_prose(profiles)}." for note, profiles in profiles_by_note.items())
