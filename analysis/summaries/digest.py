"""The few columns of a summary that a person wants, as plain text for any format to set."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import chain_notes_for
from ...experiments.statistics.estimates import Estimate
from ...experiments.storage.caveats import Caveat
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import LINK_AXES, PAYLOAD, TOP_LEVEL_AXES, Axis
from .comparison import Comparison
from .labels import listed
from .naming import baseline_text, cell_text, profile_text, varying_axes

NOT_KNOWN = "–"
_CELLS_NAMED = 3
_USUAL_SUITE = "TLS_AES_128_GCM_SHA256"


@dataclass(frozen=True)
class Column:
    heading: str
    texts: list[str]
    numeric: bool = True
    numbers: Sequence[float] = ()
    """To sort by, where the texts would not do."""


@dataclass(frozen=True)
class Digest:
    columns: list[Column]
    notes: list[str]
    warnings: list[str]
    warned_rows: Collection[int] = field(default=frozenset[int]())
    """The numbers of the rows that a warning is about."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts for column in self.columns), strict=True))

    def first(self, count: int) -> "Digest":
        """Only so many rows, and still every warning."""
        if (left_out := len(self.rows) - count) <= 0:
            return self
        columns = [replace(column, texts=column.texts[:count]) for column in self.columns]
        return replace(
            self,
            columns=columns,
            notes=[f"`pqttlb summary` shows the other {left_out:,} cells.", *self.notes],
        )


def naming_columns(sweep: Sweep, cells: Sequence[Cell]) -> list[Column]:
    """Those that tell a sweep's cells apart."""
    telling = varying_axes(sweep.cells)
    axes = [axis for axis in TOP_LEVEL_AXES if axis in telling or axis is PAYLOAD]
    return [
        Column("link", [cell.link for cell in cells], numeric=False),
        *(_axis_column(axis, [cell[axis] for cell in cells]) for axis in axes),
        Column("profile", [profile_text(cell) for cell in cells], numeric=False),
    ]


def _axis_column(axis: Axis[Any], values: list[Any]) -> Column:
    numbers = [nan if value is None else value for value in values] if axis.unit else []
    return Column(axis.key, [axis.format(value) for value in values], numbers=numbers)


def digest(comparison: Comparison) -> Digest:
    cells, summaries = comparison.cells, comparison.summaries

    def time_column(heading: str, metric: str, percent: int) -> Column:
        times = [comparison.time_ms(cell, metric, percent) for cell in cells]
        return Column(
            f"{heading} p{percent}", list(map(_time, times)), numbers=[time.value for time in times]
        )

    axes = varying_axes(comparison.results.sweep.cells)
    columns = [
        *naming_columns(comparison.results.sweep, cells),
        Column("n", [str(summaries[cell].n) for cell in cells]),
    ]
    if any(summaries[cell].failures for cell in cells):
        columns.append(Column("failures", [str(summaries[cell].failures) for cell in cells]))
    columns += [
        time_column("handshake", "handshake", 50),
        time_column("TTLB", "ttlb", 50),
        time_column("TTLB", "ttlb", 90),
        Column(
            "TTLB p50 increase",
            [_increase(comparison, cell) for cell in cells],
            numbers=[comparison.increases(cell, "ttlb", 50)[1].value for cell in cells],
        ),
    ]
    warned = {
        row
        for row, cell in enumerate(cells)
        if summaries[cell].caveats or summaries[comparison.baselines.get(cell, cell)].caveats
    }
    return Digest(
        columns, _setting_notes(comparison, axes) + _notes(columns[-4:]), warnings_of(comparison), warned
    )


def _setting_notes(comparison: Comparison, axes: list[Axis[Any]]) -> list[str]:
    """What was measured, where no column says it."""
    links = {cell.link_name: cell for cell in comparison.cells if cell.link_name}
    fixed = [axis for axis in TOP_LEVEL_AXES if axis not in axes and axis is not PAYLOAD]
    told = [f"{name} is {cell.describe(a for a in fixed if a in LINK_AXES)}" for name, cell in links.items()]
    told.append(comparison.cells[0].describe(axis for axis in fixed if axis not in LINK_AXES))
    if comparison.results.sweep.placement == "sender":
        told.append("netem on the senders")
    notes = ["Set-up: " + "; ".join(filter(None, told)) + "."] if any(told) else []
    notes += chain_notes_for({cell: comparison.results.chain_info[cell] for cell in comparison.summaries})
    for suite, profiles in _unusual_suites(comparison).items():
        notes.append(f"The server chose {suite}, not {_USUAL_SUITE}, in {listed(profiles)}.")
    if baseline := baseline_text(comparison.baselines, axes):
        notes.append(f"Increases are over {baseline}.")
    if comparison.results.manifest.batch:
        notes.append("An increase rests on the batches that a cell shares with its baseline.")
    return notes


def _unusual_suites(comparison: Comparison) -> dict[str, dict[str, None]]:
    profiles: dict[str, dict[str, None]] = {}
    for cell, summary in comparison.summaries.items():
        for suite in set(summary.cipher_suites) - {_USUAL_SUITE}:
            profiles.setdefault(suite, {})[cell.profile] = None
    return profiles


def margins(estimate: Estimate, digits: int = 1) -> str:
    """The wider side, or both sides where one alone would mislead."""
    if not estimate.is_bounded:
        return "±?"
    # At least the last digit shown: nothing here is known exactly.
    digit = 10**-digits
    above, below = max(estimate.hi - estimate.value, digit), max(estimate.value - estimate.lo, digit)
    wider, gap = max(above, below), abs(above - below)
    is_lopsided = gap > max(2 * digit, wider / 4, abs(estimate.value) / 100)
    if is_lopsided or (estimate.excludes_zero and wider >= abs(estimate.value) and gap >= digit):
        return f"+{above:,.{digits}f}/-{below:,.{digits}f}"
    return f"±{wider:,.{digits}f}"


def _time(estimate: Estimate) -> str:
    return NOT_KNOWN if isnan(estimate.value) else f"{estimate.value:,.1f} {margins(estimate)}"


def _increase(comparison: Comparison, cell: Cell) -> str:
    if comparison.baselines.get(cell) == cell:
        return "baseline"
    _, percent = comparison.increases(cell, "ttlb", 50)
    if isnan(percent.value):
        return NOT_KNOWN
    text = f"{percent.value:+,.1f}% {margins(percent)}"
    return f"({text})" if percent.is_bounded and not percent.excludes_zero else text


def _notes(columns: list[Column]) -> list[str]:
    shown = "".join(f"\n{text}" for column in columns for text in column.texts)
    signs = {
        "?": "±? means too few samples to tell: they do not bound the interval.",
        "(": "An increase in brackets has an interval that includes 0, so its sign is not known.",
        NOT_KNOWN: f"{NOT_KNOWN} is not known: the cell has no baseline, or a warning says why.",
    }
    return [
        "Times in ms, with the 95% interval: ± is its wider side, and a lopsided one has both.",
        *(signs[s] for s in signs if s in shown),
    ]


def warnings_of(comparison: Comparison) -> list[str]:
    """Those of baselines count too, since the increases rest on them."""
    cells = dict.fromkeys([*comparison.cells, *comparison.baselines.values()])
    return with_their_cells(comparison.results.sweep, {c: comparison.summaries[c].caveats for c in cells})


def with_their_cells(sweep: Sweep, caveats: Mapping[Cell, Iterable[Caveat]]) -> list[str]:
    """Each caveat once, with the names of the first few cells that have it."""
    affected: dict[str, list[Cell]] = {}
    for cell, own in caveats.items():
        for caveat in own:
            affected.setdefault(caveat.text, []).append(cell)
    axes = varying_axes(sweep.cells) if affected else []

    def names(cells: list[Cell]) -> str:
        if len(cells) == len(caveats) > 1:
            return "every cell"
        named = [cell_text(cell, axes) for cell in cells[:_CELLS_NAMED]]
        return "; ".join(named) + (f"; and {len(cells) - len(named)} more" if len(cells) > len(named) else "")

    return [f"{warning} [{names(cells)}]" for warning, cells in affected.items()]
