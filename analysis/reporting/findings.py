"""This module writes the findings of a report: sentences that say what the results show.

Every claim rests on a confidence interval, never on a value alone. The increase is a sawtooth function of the
payload, so nothing is said about a payload that was not measured. A series here is a list of cells that
differ only in their payload, from the smallest payload to the largest.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import copysign, inf, isnan

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate, samples_needed_for_verdict
from ...experiments.values.axes import PAYLOAD
from ..simulation.window_limits import CLIENT_WINDOW_WARNING
from ..summaries.cell_names import CellLabels, baseline_label, join_as_prose, typeset_value
from ..summaries.comparison import Comparison

_SMALL_INCREASE_PCT = 5
_NO_CHANGE_PCT = 1


class _IncreaseKind(StrEnum):
    """An `_IncreaseKind` says what an increase's confidence interval shows, in the words of a finding."""

    LONGER = "longer"
    SHORTER = "shorter"
    SAME = f"the same to within {_NO_CHANGE_PCT}%"
    UNRESOLVED = "not resolved"
    TOO_FEW_SAMPLES = "too sparsely sampled to tell"
    UNKNOWN = "not known"


@dataclass(frozen=True)
class Finding:
    """A `Finding` is a few sentences about one link and profile, across all of their payloads."""

    subject: str
    text: str


@dataclass(frozen=True)
class Findings:
    """`Findings` is the opening of a report: one overall sentence, and a list of detailed findings."""

    overall: str
    by_series: list[Finding]
    """The links and profiles with the most payloads come first, and among those the largest increases."""


def state_findings(comparison: Comparison) -> Findings:
    sweep, baselines, compared = comparison.results.sweep, comparison.baselines, comparison.compared_cells
    cells = compared or comparison.cells
    labels = CellLabels(sweep, cells, [PAYLOAD.key])
    keys = sorted(labels.unplaced_keys(), key=lambda key: key == "profile") or ["profile"]
    series_by_name: dict[str, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: cell[PAYLOAD]):
        series_by_name.setdefault(labels.combined_label(keys, cell), []).append(cell)
    setting = f" Throughout: {shared}." if (shared := labels.shared_settings_label()) else ""
    if not compared:
        by_series = [Finding(name, _describe_times(comparison, s)) for name, s in series_by_name.items()]
        overall = "No cell has a baseline but itself, so there are times and no increases."
        return Findings(overall + setting, by_series)

    def rank(name: str) -> tuple[int, float]:
        values = [comparison.median_increase_pct(cell).value for cell in series_by_name[name]]
        return len(values), max((value for value in values if not isnan(value)), default=inf)

    baseline = baseline_label(sweep, {cell: baselines[cell] for cell in compared})
    lead = f"{name} against" if (name := labels.shared_profile_label()) else "Against"
    names = sorted(series_by_name, key=rank, reverse=True)
    by_series = [Finding(name, _describe_increases(comparison, series_by_name[name])) for name in names]
    return Findings(f"{lead} {baseline}: {_count_by_kind(comparison, compared)}{setting}", by_series)


def _classify(percent: Estimate) -> _IncreaseKind:
    if isnan(percent.value):
        return _IncreaseKind.UNKNOWN
    if percent.excludes_zero:
        return _IncreaseKind.LONGER if percent.lo > 0 else _IncreaseKind.SHORTER
    if not percent.is_bounded:
        return _IncreaseKind.TOO_FEW_SAMPLES
    is_narrow = max(-percent.lo, percent.hi) <= _NO_CHANGE_PCT
    return _IncreaseKind.SAME if is_narrow else _IncreaseKind.UNRESOLVED


def _count_by_kind(comparison: Comparison, cells: list[Cell]) -> str:
    """Says in how many cells the median TTLB is longer, shorter, the same, or not resolved."""
    counts = Counter(_classify(comparison.median_increase_pct(cell)) for cell in cells)
    text = join_as_prose(f"{kind} in {count:,}" for kind, count in counts.most_common())
    return f"the median time to last byte (TTLB) is {text} of {len(cells):,} cell{'s' * (len(cells) > 1)}."


def _describe_increases(comparison: Comparison, series: list[Cell]) -> str:
    """Describes the increases of one series: its handshake, its costliest payload and its largest payload."""
    # The handshake does not depend on the payload, so any cell with a known increase can stand for the
    # series.
    known = (cell for cell in series if not isnan(comparison.median_increase_pct(cell, "handshake").value))
    sentences = [
        f"The median handshake {_describe_increase(comparison, next(known, series[0]), 'handshake')}."
    ]
    increases = {cell: comparison.median_increase_pct(cell) for cell in series if cell[PAYLOAD]}
    longer = [cell for cell, percent in increases.items() if _classify(percent) is _IncreaseKind.LONGER]
    costliest = max(longer, key=lambda cell: increases[cell].value, default=None)
    sentences += [
        f"With {_format_payloads([cell])}, the median TTLB {_describe_increase(comparison, cell, 'ttlb')}."
        for cell in increases
        if cell in (costliest, series[-1])
    ]
    if len(increases) > 1:
        sentences.append(_describe_each_payload(increases))
    return " ".join([*sentences, *_receive_window_remarks(comparison, series)])


def _describe_each_payload(increases: dict[Cell, Estimate]) -> str:
    def size(percent: Estimate) -> str:
        if percent.hi < 0:
            return "negative"
        if percent.lo >= _SMALL_INCREASE_PCT:
            return f"over {_SMALL_INCREASE_PCT}%"
        if percent.hi < _SMALL_INCREASE_PCT and not isnan(percent.value):
            return f"under {_SMALL_INCREASE_PCT}%"
        straddling = f"not known to be over or under {_SMALL_INCREASE_PCT}%"
        return "not known" if isnan(percent.value) else straddling

    groups: dict[str, list[Cell]] = {}
    for cell, increase in increases.items():
        groups.setdefault(size(increase), []).append(cell)
    text = "; ".join(f"{words} at {_format_payloads(cells)}" for words, cells in groups.items())
    return f"Of the payloads measured, the increase is {text}."


def _receive_window_remarks(comparison: Comparison, series: list[Cell]) -> Iterator[str]:
    labels = {cell: [caveat.label for caveat in comparison.summaries[cell].caveats] for cell in series}
    if limited := [cell for cell in series if CLIENT_WINDOW_WARNING in labels[cell]]:
        yield f"With {_format_payloads(limited)}, {CLIENT_WINDOW_WARNING}, so its initcwnd is not all used."


def _describe_increase(comparison: Comparison, cell: Cell, stage: str) -> str:
    ms, percent = comparison.increases(cell, stage)
    size = f"{percent.value:+,.1f}%, {_format_interval(percent, '+,.1f')}"
    match kind := _classify(percent):
        case _IncreaseKind.UNKNOWN:
            return f"has no known increase: {comparison.why_median_is_unknown(cell, stage)}"
        case _IncreaseKind.LONGER | _IncreaseKind.SHORTER:
            return f"is {abs(ms.value):,.1f} ms {kind} ({size})"
        case _IncreaseKind.SAME:
            return f"is {kind} ({size})"
        case _IncreaseKind.TOO_FEW_SAMPLES:
            return f"has too few samples to tell whether it differs ({percent.value:+,.1f}% so far)"
        case _IncreaseKind.UNRESOLVED:
            return (
                f"has a difference that is not resolved ({size}): {_suggest_remedy(comparison, cell, stage)}"
            )


def _suggest_remedy(comparison: Comparison, cell: Cell, stage: str) -> str:
    """Says what would resolve an increase whose interval includes 0: more samples, or a quieter host.

    An increase is resolved once its interval excludes 0, or is narrow enough to show that nothing has
    changed.
    """
    both = [comparison.summaries[side] for side in (cell, comparison.baselines[cell])]
    percent, n = comparison.median_increase_pct(cell, stage), min(summary.n for summary in both)
    distortion_ms = max(float(np.median(summary.samples.times_and_distortions(stage)[1])) for summary in both)
    distortion_pct = 100 * distortion_ms / comparison.time_ms(cell, stage).value
    limits = [0, copysign(_NO_CHANGE_PCT, percent.value)] if abs(percent.value) < _NO_CHANGE_PCT else [0]
    counts = (samples_needed_for_verdict(n, percent, limit, distortion_pct) for limit in limits)
    needed = min(filter(None, counts), default=None)
    return f"about {needed:,} samples a cell would do it" if needed else "that takes a quieter host"


def _describe_times(comparison: Comparison, series: list[Cell]) -> str:
    """Describes the median times of one series, for results in which no cell has a baseline."""

    def describe(cell: Cell, stage: str) -> str:
        if isnan((median := comparison.time_ms(cell, stage)).value):
            return f"is not known: {comparison.why_median_is_unknown(cell, stage)}"
        return f"is {median.value:,.1f} ms ({_format_interval(median, ',.1f')})"

    sentences = [f"The median handshake {describe(series[0], 'handshake')}."]
    if series[-1][PAYLOAD]:
        ttlb = describe(series[-1], "ttlb")
        sentences.append(f"With {_format_payloads(series[-1:])}, the median TTLB {ttlb}.")
    return " ".join([*sentences, *_receive_window_remarks(comparison, series)])


def _format_interval(estimate: Estimate, spec: str) -> str:
    if not estimate.is_bounded:
        return "too few samples for an interval"
    return f"interval {estimate.lo:{spec}} to {estimate.hi:{spec}}"


def _format_payloads(cells: Sequence[Cell]) -> str:
    return join_as_prose(typeset_value(PAYLOAD, cell[PAYLOAD]) for cell in cells)
