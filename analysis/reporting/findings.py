"""What the results say, in sentences. A claim rests on an interval, never on a value alone.

The increase is a sawtooth in the payload, so nothing is said of a payload that was not measured.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import copysign, isnan

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate, samples_to_settle
from ...experiments.values.axes import PAYLOAD
from ..simulation.window_limits import RECEIVE_WINDOW
from ..summaries.comparison import Comparison
from ..summaries.labels import Labels, amount, baseline_label, listed

_SMALL_PERCENT = 5
_SAME_PERCENT = 1


class _Kind(StrEnum):
    """What an increase's interval shows."""

    LONGER = "longer"
    SHORTER = "shorter"
    SAME = f"the same to within {_SAME_PERCENT}%"
    UNRESOLVED = "not resolved"
    TOO_FEW = "too sparsely sampled to tell"
    UNKNOWN = "not known"


@dataclass(frozen=True)
class Finding:
    about: str
    text: str


@dataclass(frozen=True)
class Findings:
    overall: str
    each: list[Finding]
    """For each link and profile: those with the most payloads first, and among them the costliest."""


def findings(comparison: Comparison) -> Findings:
    sweep, baselines = comparison.results.sweep, comparison.baselines
    compared = [cell for cell in comparison.cells if baselines.get(cell, cell) != cell]
    cells = compared or comparison.cells
    labels = Labels(sweep, cells, [PAYLOAD.key])
    keys = sorted(labels.untold(), key=lambda key: key == "profile") or ["profile"]
    lines: dict[str, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: cell[PAYLOAD]):
        lines.setdefault(", ".join(labels.text(key, cell) for key in keys), []).append(cell)
    setting = f" Throughout: {shared}." if (shared := labels.shared_setting()) else ""
    if not compared:
        each = [Finding(about, _times(comparison, line)) for about, line in lines.items()]
        return Findings(
            "No cell has a baseline but itself, so there are times and no increases." + setting, each
        )

    def rank(about: str) -> tuple[int, float]:
        values = (_percent(comparison, cell).value for cell in lines[about])
        return len(lines[about]), max((value for value in values if not isnan(value)), default=float("inf"))

    over = baseline_label(sweep, {cell: baselines[cell] for cell in compared})
    who = f"{name} against" if (name := labels.shared_profile()) else "Against"
    return Findings(
        f"{who} {over}: {_tally(comparison, compared)}{setting}",
        [Finding(about, _costs(comparison, lines[about])) for about in sorted(lines, key=rank, reverse=True)],
    )


def _percent(comparison: Comparison, cell: Cell) -> Estimate:
    return comparison.increases(cell, "ttlb", 50)[1]


def _kind(percent: Estimate) -> _Kind:
    if isnan(percent.value):
        return _Kind.UNKNOWN
    if percent.excludes_zero:
        return _Kind.LONGER if percent.lo > 0 else _Kind.SHORTER
    if not percent.is_bounded:
        return _Kind.TOO_FEW
    return _Kind.SAME if max(-percent.lo, percent.hi) <= _SAME_PERCENT else _Kind.UNRESOLVED


def _tally(comparison: Comparison, cells: list[Cell]) -> str:
    counts = Counter(_kind(_percent(comparison, cell)) for cell in cells)
    told = listed(f"{kind} in {count:,}" for kind, count in counts.most_common())
    return f"the median time to last byte (TTLB) is {told} of {len(cells):,} cell{'s' * (len(cells) > 1)}."


def _costs(comparison: Comparison, line: list[Cell]) -> str:
    """`line` differs only in its payload, which rises."""
    loaded = [cell for cell in line if cell[PAYLOAD]]
    # The handshake does not know the payload, so any cell that has its increase can speak for it.
    first = next((c for c in line if not isnan(comparison.increases(c, "handshake", 50)[1].value)), line[0])
    sentences = [f"The median handshake {_change(comparison, first, 'handshake')}."]
    known = [cell for cell in loaded if _kind(_percent(comparison, cell)) is _Kind.LONGER]
    costliest = max(known, key=lambda cell: _percent(comparison, cell).value, default=None)
    for cell in loaded:
        if cell in (costliest, loaded[-1]):
            sentences.append(
                f"With {_payloads([cell])}, the median TTLB {_change(comparison, cell, 'ttlb')}."
            )
    if len(loaded) > 1:
        sentences.append(_at_each_payload(comparison, loaded))
    return " ".join(sentences + _limits(comparison, line))


def _at_each_payload(comparison: Comparison, cells: list[Cell]) -> str:
    def size(percent: Estimate) -> str:
        if percent.hi < 0:
            return "negative"
        if percent.lo >= _SMALL_PERCENT:
            return f"over {_SMALL_PERCENT}%"
        if percent.hi < _SMALL_PERCENT and not isnan(percent.value):
            return f"under {_SMALL_PERCENT}%"
        return "not known" if isnan(percent.value) else f"not known to be over or under {_SMALL_PERCENT}%"

    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(size(_percent(comparison, cell)), []).append(cell)
    told = "; ".join(f"{words} at {_payloads(own)}" for words, own in groups.items())
    return f"Of the payloads measured, the increase is {told}."


def _limits(comparison: Comparison, line: list[Cell]) -> list[str]:
    held = [c for c in line if any(one.label == RECEIVE_WINDOW for one in comparison.summaries[c].caveats)]
    return [f"With {_payloads(held)}, {RECEIVE_WINDOW}, so its initcwnd is not all used."] if held else []


def _change(comparison: Comparison, cell: Cell, stage: str) -> str:
    ms, percent = comparison.increases(cell, stage, 50)
    size = f"{percent.value:+,.1f}%, {_interval(percent, '+,.1f')}"
    match kind := _kind(percent):
        case _Kind.UNKNOWN:
            return f"has no known increase: {comparison.why_unknown(cell, stage, 50)}"
        case _Kind.LONGER | _Kind.SHORTER:
            return f"is {abs(ms.value):,.1f} ms {kind} ({size})"
        case _Kind.SAME:
            return f"is {kind} ({size})"
        case _Kind.TOO_FEW:
            return f"has too few samples to tell whether it differs ({percent.value:+,.1f}% so far)"
        case _Kind.UNRESOLVED:
            return f"has a difference that is not resolved ({size}): {_remedy(comparison, cell, stage)}"


def _remedy(comparison: Comparison, cell: Cell, stage: str) -> str:
    """Either an interval that leaves out 0 would resolve it, or one that is narrow enough."""
    both = [comparison.summaries[one] for one in (cell, comparison.baselines[cell])]
    percent, n = comparison.increases(cell, stage, 50)[1], min(summary.n for summary in both)
    late_ms = max(float(np.median(summary.samples.times_by_number(stage)[1])) for summary in both)
    late = 100 * late_ms / comparison.time_ms(cell, stage, 50).value
    limits = (0, copysign(_SAME_PERCENT, percent.value)) if abs(percent.value) < _SAME_PERCENT else (0,)
    needed = min(filter(None, (samples_to_settle(n, percent, limit, late) for limit in limits)), default=None)
    return f"about {needed:,} samples a cell would do it" if needed else "that takes a quieter host"


def _times(comparison: Comparison, line: list[Cell]) -> str:
    def told(cell: Cell, stage: str) -> str:
        if isnan((found := comparison.time_ms(cell, stage, 50)).value):
            return f"is not known: {comparison.why_unknown(cell, stage, 50)}"
        return f"is {found.value:,.1f} ms ({_interval(found, ',.1f')})"

    sentences = [f"The median handshake {told(line[0], 'handshake')}."]
    if line[-1][PAYLOAD]:
        sentences.append(f"With {_payloads(line[-1:])}, the median TTLB {told(line[-1], 'ttlb')}.")
    return " ".join(sentences + _limits(comparison, line))


def _interval(estimate: Estimate, form: str) -> str:
    if not estimate.is_bounded:
        return "too few samples for an interval"
    return f"interval {estimate.lo:{form}} to {estimate.hi:{form}}"


def _payloads(cells: Sequence[Cell]) -> str:
    return listed(amount(PAYLOAD, cell[PAYLOAD]) for cell in cells)
