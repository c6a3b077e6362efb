"""This module joins weighted cells into one row for each profile, and splits a population by a column.

Each row is a cell whose `mixed` axes have no single value. The rows make up results of their own, on which
tables, figures, findings and `check` work as on any others.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import CHAIN_INFO_AXES, padded_keys
from ...experiments.errors import InputError, did_you_mean
from ...experiments.storage.cell_samples import CellSamples, samples_by_cell
from ...experiments.storage.mixed_samples import MixedSamples
from ...experiments.storage.results import Results
from ...experiments.sweeps.weights import LINK, NOT_WEIGHTED, format_value, weighted_value
from ...experiments.values import axes
from ...experiments.values.quantities import column_name, quote_input
from .cell_names import varying_axes

OVERALL_PERCENTILES = (50, 95)
MAX_GROUPS = 300
_PROFILE_KEYS = {axis.key for axis in axes.PROFILE_AXES}
_SHARE_TOLERANCE = 1e-9
_Shares = Mapping[str, Mapping[Any, float]]


@dataclass(frozen=True)
class OverallResults(Results):
    """Results whose cells are mixtures of the cells that were measured, or parts of a population."""

    samples: Mapping[Cell, CellSamples]
    shown: list[Cell]
    """The rows that hold a selected cell. The others can still be baselines."""
    group_columns: Mapping[Cell, Mapping[str, object]]
    """With `--by`, each row's value in that column, and that value's share of the samples."""
    notes: list[str]


def overall_results(results: Results, selected: Sequence[Cell], by: str | None) -> OverallResults:
    """Mixes the selected cells by the sweep's weights. `by` is a key not to mix over, or a population's
    column.
    """
    sweep, by = results.sweep, by and column_name(by)
    draws = sweep.cells[0].draws
    columns = [*draws.columns, *draws.values] if draws else []
    if not (sweep.weights.shares or draws):
        raise InputError(
            "the results have no weights and no population: give --weights FILE, with a [weights] table"
        )
    if by is not None and by not in (known := [*columns, *sweep.weights.shares]):
        raise InputError(
            f"--by: {quote_input(by)} is no kept column and has no weights: {did_you_mean(by, known)}"
        )
    weights = {key: shares for key, shares in sweep.weights.shares.items() if key != by}
    shares = {
        profile.name: _shares_for(profile.name, weights, sweep.cells, selected) for profile in sweep.profiles
    }
    groups: dict[Hashable, dict[Cell, float]] = {}
    within_links = varying_axes(sweep.cells)
    for cell in sweep.cells:
        own = shares[cell.profile]
        values = ((key, value) for key in own if (value := weighted_value(cell, key)) is not NOT_WEIGHTED)
        if weight := prod(own[key].get(value, 0) for key, value in values):
            groups.setdefault(_group_key(cell, own, within_links), {})[cell] = weight
    stored, chosen = samples_by_cell(results, sweep.cells), set(selected)
    samples, chain_info = dict[Cell, CellSamples](), dict(results.chain_info)
    shown, group_columns = list[Cell](), dict[Cell, Mapping[str, object]]()
    for group in groups.values():
        mixed, typical = _mixed_cell(results, list(group), shares)
        uncovered = max(0, 1 - sum(group.values()) - _SHARE_TOLERANCE)
        for cell, is_member, described in _subsets(mixed, by if by in columns else None):
            parts = [(stored[each].only_samples(is_member), weight) for each, weight in group.items()]
            samples[cell], chain_info[cell] = (
                MixedSamples.of(cell, parts, uncovered),
                results.chain_info[typical],
            )
            group_columns[cell] = described
            shown += [cell] * (not chosen.isdisjoint(group))
    if not shown:
        raise InputError("--where: none of these cells has a weight")
    places = {key: place for place, key in enumerate(dict.fromkeys(c.key_without_profile for c in samples))}
    cells = tuple(sorted(samples, key=lambda cell: places[cell.key_without_profile]))
    mixed_sweep = replace(sweep, given_cells=cells, percentiles=sweep.percentiles or OVERALL_PERCENTILES)
    fields: dict[str, Any] = vars(results) | {
        "sweep": mixed_sweep,
        "chain_info": {cell: chain_info[cell] for cell in cells},
    }
    notes = list(dict.fromkeys(_notes(shares, selected)))
    return OverallResults(
        **fields,
        samples=samples,
        shown=sorted(shown, key=cells.index),
        group_columns=group_columns,
        notes=notes,
    )


def _shares_for(profile: str, weights: _Shares, cells: Sequence[Cell], selected: Sequence[Cell]) -> _Shares:
    """Returns the shares by which a profile's cells are mixed, which add up to 1 among the selected values.

    The weights of a profile's own key count only if the profile has several values, one of them weighted.
    """
    own, found = [cell for cell in cells if cell.profile == profile], dict[str, dict[Any, float]]()
    for key, shares in weights.items():
        among = selected
        if key in _PROFILE_KEYS:
            values = {weighted_value(cell, key) for cell in own}
            if len(values) < 2 or not any(map(shares.get, values)):
                continue
            among = [cell for cell in selected if cell.profile == profile] or own
        present = {weighted_value(cell, key) for cell in among}
        kept = {value: share for value, share in shares.items() if share and value in present}
        found[key] = {value: share / sum(kept.values()) for value, share in kept.items()}
    return found


def _group_key(cell: Cell, shares: _Shares, within_links: Sequence[axes.Axis[Any]]) -> Hashable:
    """Cells are mixed if they differ only in weighted keys, and in what follows from those."""

    def is_kept(axis: axes.Axis[Any]) -> bool:
        if axis.key in shares or (axis.replaced_by and cell[axis.replaced_by]):
            return False
        return (
            axis not in axes.LINK_AXES
            or LINK not in shares
            or (bool(cell.link_name) and axis in within_links)
        )

    top_level = tuple(cell[axis] if is_kept(axis) else None for axis in axes.TOP_LEVEL_AXES)
    variant = tuple((axis, cell[axis]) for axis in cell.varied if axis.key not in shares)
    return cell.profile, variant, LINK in shares or cell.link_name, top_level


def _mixed_cell(results: Results, cells: Sequence[Cell], shares: Mapping[str, _Shares]) -> tuple[Cell, Cell]:
    """Returns the cell of a mixture, and the one of its cells whose chain it is described by.

    That is an emulated or padded one if there is any, so that the mixture is marked as such.
    """
    typical = max(cells, key=lambda cell: (cell[axes.SCHEMES] == axes.EMULATED, len(padded_keys(cell))))

    def values_of(axis: axes.Axis[Any]) -> set[object]:
        if axis in CHAIN_INFO_AXES:
            return {results.chain_info[cell].resolved_axis_value(cell, axis) for cell in cells}
        return {cell[axis] for cell in cells}

    differing, weighted = [axis for axis in axes.AXES if len(values_of(axis)) > 1], shares[typical.profile]
    mixed = replace(
        typical.with_mixed(
            differing, {axes.PAYLOAD: 1, **{a: max(c[a] for c in cells) for a in axes.SLOWDOWNS}}
        ),
        varied=tuple(axis for axis in typical.varied if axis.key not in weighted),
        link_name=typical.link_name if len({cell.link_name for cell in cells}) == 1 else "",
    )
    return mixed, typical


def _subsets(cell: Cell, column: str | None) -> Iterator[tuple[Cell, Any, dict[str, object]]]:
    """Yields a cell for each value of a population's column, the most frequent first, with a mask of its
    samples' numbers.
    """
    if not (column and (draws := cell.draws)):
        yield cell, None, {}
        return
    texts = draws.columns.get(column) or list(map(axes.AXIS_BY_KEY[column].format, draws.values[column]))
    if len(counts := Counter(texts)) > MAX_GROUPS:
        raise InputError(f"--by: {column} has {len(counts):,} values: use a column with up to {MAX_GROUPS}")
    drawn = np.array(texts, dtype=object)
    for text, count in counts.most_common():
        name = text if cell.has_mixed_link and not cell.link_name else f"{cell.link}, {text}"
        described = {column: text} if column in draws.columns else {}
        yield replace(cell, link_name=name), drawn == text, {**described, "share": count / len(texts)}


def _notes(shares: Mapping[str, _Shares], selected: Sequence[Cell]) -> Iterator[str]:
    for profile in dict.fromkeys(cell.profile for cell in selected):
        for key, by_value in shares[profile].items():
            subject = f"{key} in {profile}" if key in _PROFILE_KEYS else key
            listed = ", ".join(f"{format_value(key, v)} {100 * share:.3g}%" for v, share in by_value.items())
            cells = (cell for cell in selected if cell.profile == profile)
            values = dict.fromkeys(weighted_value(cell, key) for cell in cells)
            left_out = [format_value(key, v) for v in values if v not in by_value and v is not NOT_WEIGHTED]
            yield (
                f"Shares of {subject}: {listed}" + f"; none for {', '.join(left_out)}" * bool(left_out) + "."
            )
