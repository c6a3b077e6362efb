"""This module words what is known about each series of a comparison: its effects, their causes and remedies.

A *series* is a list of cells that differ only in the payload and along one long axis.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import ceil, copysign, inf, isnan

import numpy as np

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate, samples_needed_for_verdict
from ...experiments.values.axes import PAYLOAD, PROFILE_AXES, REQUESTS
from ...experiments.values.metrics import Metric
from ..summaries.cell_names import (
    CellLabels,
    axis_label,
    baseline_label,
    join_as_prose,
    join_with_commas,
    typeset_value,
)
from ..summaries.comparison import Comparison
from ..summaries.swept_axes import swept_axes, value_count
from .effect_causes import find_causes
from .effects import NO_CHANGE_PCT, Effect, Resolution, largest_resolved, leading_effect
from .overviews import list_along_axis, list_ranking
from .wording import Finding, count_phrase, format_ms, interval_phrase, time_phrase

_SMALL_INCREASE_PCT = 5
# Only the first findings name a cause, because each one reads packet traces and runs the model.
_MAX_EXPLAINED = 6
# An axis with up to this many values has a series for each, unless it is the payload.
_MAX_SEPARATE_VALUES = 3
_MAX_PAYLOADS_LISTED = 10
_MIN_PROFILES_RANKED = 3
_PROFILE_KEYS = {"variant", *(axis.key for axis in PROFILE_AXES)}


class SeriesWriter:
    """A `SeriesWriter` names the series of a comparison, and words what is known about each."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._sweep = comparison, comparison.results.sweep
        cells = comparison.compared_cells or comparison.cells
        swept = sorted(swept_axes(cells), key=lambda axis: axis is not REQUESTS)
        self._axis = next(
            (a for a in swept if a in (PAYLOAD, REQUESTS) or value_count(cells, a) > _MAX_SEPARATE_VALUES),
            PAYLOAD,
        )
        self.labels = CellLabels(self._sweep, cells, [self._axis.key, PAYLOAD.key])
        self._setting_keys = [key for key in self.labels.unplaced_keys() if key != "profile"]
        self._varies_along_axis = value_count(cells, self._axis) > 1

    def series_name(self, cell: Cell) -> str:
        return self.labels.combined_label(["profile", *self._setting_keys], cell)

    def describe_series(self, effects: Sequence[Effect], rank: int) -> str:
        """Describes the largest effect of a series with its cause and remedy, and then the other times."""
        leading = leading_effect(effects)
        assert leading
        sentences = [self._describe_effect(leading, names_baseline=not rank)]
        if rank < _MAX_EXPLAINED:
            sentences += self._describe_causes(leading, effects)
        for quantity in dict.fromkeys(effect.metric.quantity for effect in (leading, *effects)):
            sentences += self._describe_time([e for e in effects if e.metric.quantity is quantity], leading)
        of_ttlb = [effect for effect in effects if effect.metric.quantity.name == "ttlb"]
        lowest = min((effect.metric.percentile or 50 for effect in of_ttlb), default=50)
        sentences += self._describe_reuse(
            [effect for effect in of_ttlb if effect.metric.percentile == lowest]
        )
        return " ".join(sentences)

    def _describe_time(self, effects: Sequence[Effect], leading: Effect) -> Iterator[str]:
        """Yields the largest effect on one time, and then that cell's other percentiles, in brief."""
        largest, lowest = largest_resolved(effects), min(effect.metric.percentile or 50 for effect in effects)
        at_lowest = [effect for effect in effects if effect.metric.percentile == lowest]
        along_axis = list(self._describe_along_axis(at_lowest, (largest or leading).cell))
        if largest is not leading:
            bound_pct = float(np.max([np.abs([e.percent.lo, e.percent.hi]) for e in at_lowest]))
            is_small = bound_pct <= (NO_CHANGE_PCT if along_axis else _SMALL_INCREASE_PCT)
            if is_small and (not largest or largest.is_negligible):
                scope = (
                    ""
                    if effects[0].metric.ends_with_handshake or not leading.cell.has(PAYLOAD)
                    else " at each payload measured"
                )
                bound = f"{max(NO_CHANGE_PCT, ceil(bound_pct))}%{scope}"
                yield f"The {time_phrase(at_lowest[0].metric)} is the same to within {bound}."
                return
            if not largest or largest.is_negligible or (along_axis and largest in at_lowest):
                yield from along_axis
                return
            yield self._describe_effect(largest)
        for other in (e for e in effects if largest and e.cell == largest.cell and e is not largest):
            size = f"{other.absolute.value:+,.1f} ms ({other.percent.value:+,.1f}%)"
            if other.is_negligible or other.resolution is Resolution.RESOLVED:
                change = (
                    f"is the same to within {NO_CHANGE_PCT}%" if other.is_negligible else f"differs by {size}"
                )
                yield f"Its {time_phrase(other.metric)} {change}."
        yield from along_axis
        if effects[0].metric.quantity.name == "ttlb":
            yield from self._describe_each_payload(at_lowest)

    def _describe_along_axis(self, effects: Sequence[Effect], named: Cell) -> Iterator[str]:
        """Yields the increase at each value of the series' axis, with the payload of the cell just named."""
        if self._axis is not PAYLOAD and len({effect.cell[self._axis] for effect in effects}) > 1:
            payloads = {effect.cell[PAYLOAD] for effect in effects}
            payload = named[PAYLOAD] if named[PAYLOAD] in payloads else max(payloads)
            is_handshake = effects[0].metric.ends_with_handshake
            kept = [effect for effect in effects if is_handshake or effect.cell[PAYLOAD] == payload]
            size = typeset_value(self._sweep, PAYLOAD, payload)
            subject = "The" if is_handshake or not named.has(PAYLOAD) else f"With {size}, the"
            increases = list_along_axis(self._sweep, self._axis, kept)
            yield f"{subject} {time_phrase(kept[0].metric)} changes by {increases}."

    def rank_profiles(self, effects: Sequence[Effect], leading: Effect) -> Iterator[Finding]:
        """Ranks the profiles in each setting that has several, at the leading effect's metric and place."""
        place = self._place(leading.cell, leading.metric, " ")
        profile_keys = ["profile", *(key for key in self._setting_keys if key in _PROFILE_KEYS)]
        other_keys = [key for key in self._setting_keys if key not in profile_keys]
        by_setting: dict[str, dict[str, Effect]] = {}
        for effect in effects:
            if effect.metric == leading.metric and self._place(effect.cell, effect.metric, " ") == place:
                setting, name = (
                    self.labels.combined_label(k, effect.cell) for k in (other_keys, profile_keys)
                )
                by_setting.setdefault(setting, {})[name] = effect
        for setting, by_name in by_setting.items():
            if len(by_name) >= _MIN_PROFILES_RANKED:
                order = f"By the increase in the {time_phrase(leading.metric)}{place}, least first"
                text = f"{order}: {list_ranking(by_name)}."
                yield Finding(join_with_commas("Ranking", setting), text)

    def describe_unresolved(self, effects: Sequence[Effect]) -> Iterator[str]:
        """Yields one sentence on all that is not resolved or not known, and what would settle it."""
        unresolved, unknown = (
            [e for e in effects if e.resolution is r] for r in (Resolution.UNRESOLVED, Resolution.UNKNOWN)
        )
        clauses: list[str] = []
        if unresolved:
            largest = max(unresolved, key=_distance_from_zero)
            times = join_as_prose(dict.fromkeys(time_phrase(effect.metric) for effect in unresolved))
            verb = "is" if len(unresolved) == 1 else f"of the {times} are"
            clauses.append(
                f"{len(unresolved):,} {verb} not resolved, "
                f"the clearest being {largest.percent.value:+,.1f}% in the {time_phrase(largest.metric)} for "
                f"{self.series_name(largest.cell)}{self._place(largest.cell, largest.metric, ' ')} "
                f"(that may be chance: {self._what_would_resolve(largest)})"
            )
        if unknown:
            reasons = dict.fromkeys(
                self._comparison.why_unknown(effect.cell, effect.metric) for effect in unknown
            )
            clauses.append(
                f"{len(unknown):,} {'is' if len(unknown) == 1 else 'are'} not known ({'; '.join(reasons)})"
            )
        if clauses:
            yield f"Of {count_phrase(len(effects), 'comparison')}, {', and '.join(clauses)}."

    def describe_times(self, wanted: Sequence[tuple[Cell, Metric]]) -> list[Finding]:
        """Gives each series' times at its first and its last cell, for results that have no increases."""
        by_series: dict[str, dict[Metric, list[Cell]]] = {}
        for cell, metric in wanted:
            by_series.setdefault(self.series_name(cell), {}).setdefault(metric, []).append(cell)

        def describe_time(cell: Cell, metric: Metric) -> str:
            place = self._place(cell, metric, " ", has_scope=False)
            if isnan((time := self._comparison.estimate(cell, metric)).value):
                return f"not known{place} ({self._comparison.why_unknown(cell, metric)})"
            return f"{format_ms(time.value)} ms ({interval_phrase(time, ',.1f')}){place}"

        def describe(metric: Metric, cells: list[Cell]) -> str:
            ends = dict.fromkeys((cells[0], cells[-1]))
            times = ", and ".join(describe_time(cell, metric) for cell in ends)
            return f"The {time_phrase(metric)} {_scope(cells[0], metric)} is {times}."

        return [
            Finding(name, " ".join(describe(*time) for time in times.items()))
            for name, times in by_series.items()
        ]

    def _place(self, cell: Cell, metric: Metric, prefix: str = "", *, has_scope: bool = True) -> str:
        """Says where in its series a cell lies, as in "at 3% loss for one connection with 50 KiB"."""
        has_payload = not metric.ends_with_handshake
        parts = [f"at {axis_label(self._sweep, self._axis, cell[self._axis])}"] * (
            self._axis is not PAYLOAD
            and self._varies_along_axis
            and (has_payload or self._axis is not REQUESTS)
        )
        parts += [_scope(cell, metric)] * has_scope
        if has_payload and cell.has(PAYLOAD):
            parts.append(f"with {typeset_value(self._sweep, PAYLOAD, cell[PAYLOAD])}")
        return prefix + " ".join(parts) if parts else ""

    def _describe_effect(self, effect: Effect, *, names_baseline: bool = False) -> str:
        place, baseline = self._place(effect.cell, effect.metric), self._comparison.baselines[effect.cell]
        new_ms = self._comparison.estimate(effect.cell, effect.metric).value
        than = f" than with {baseline_label(self._sweep, {effect.cell: baseline})}" * names_baseline
        return (
            f"{place[:1].upper()}{place[1:]}, the {time_phrase(effect.metric)} "
            f"takes {format_ms(new_ms)} ms, which is {format_ms(abs(effect.absolute.value))} ms "
            f"{'longer' if effect.absolute.value > 0 else 'shorter'}{than} "
            f"({effect.percent.value:+,.1f}%, {interval_phrase(effect.percent, '+,.1f')})."
        )

    def _describe_causes(self, leading: Effect, effects: Sequence[Effect]) -> Iterator[str]:
        """Yields the causes of the leading effect, and then any other cause at the far end of the axis."""
        causes = find_causes(self._comparison, leading)
        yield from causes.sentences
        large = (
            effect
            for effect in effects
            if effect.metric == leading.metric and effect.resolution is Resolution.RESOLVED
            if effect.percent.lo > _SMALL_INCREASE_PCT and effect.cell[self._axis] != leading.cell[self._axis]
        )
        distances = {abs((e.cell[self._axis] or 0) - (leading.cell[self._axis] or 0)): e for e in large}
        if distances and self._axis is not PAYLOAD:
            far = distances[max(distances)]
            if (far_causes := find_causes(self._comparison, far)).large - causes.large:
                yield from (self._describe_effect(far), *far_causes.sentences)

    def _describe_each_payload(self, effects: Sequence[Effect]) -> Iterator[str]:
        """Yields a sentence on where the increase is large, since it rises and falls with the payload."""
        if self._axis is not PAYLOAD or len(effects) < 2:
            return
        groups: dict[str, list[str]] = {}
        for effect in sorted(effects, key=lambda effect: effect.cell[PAYLOAD]):
            groups.setdefault(_size_class(effect.percent), []).append(
                typeset_value(self._sweep, PAYLOAD, effect.cell[PAYLOAD])
            )
        is_short = len(effects) <= _MAX_PAYLOADS_LISTED
        text = "; ".join(
            f"{size} at {join_as_prose(at) if is_short else len(at)}" for size, at in groups.items()
        )
        yield f"Of the {'' if is_short else f'{len(effects)} '}payloads measured, the increase is {text}."

    def _describe_reuse(self, effects: Sequence[Effect]) -> Iterator[str]:
        """Yields, for each payload, from how many of the measured requests on the increase stays small."""
        by_payload: dict[int, list[Effect]] = {}
        for effect in sorted(effects, key=lambda effect: -effect.cell[REQUESTS]):
            by_payload.setdefault(effect.cell[PAYLOAD], []).append(effect)
        for payload, series in by_payload.items():
            if not series[0].cell.has(PAYLOAD) or (most := series[0].cell[REQUESTS]) == 1:
                continue
            small = [
                e.cell[REQUESTS] for e in takewhile(lambda e: e.percent.hi < _SMALL_INCREASE_PCT, series)
            ]
            subject = (
                f"With {typeset_value(self._sweep, PAYLOAD, payload)} a request, the handshake's cost is"
            )
            if small:
                least = count_phrase(small[-1], "request")
                yield (
                    f"{subject} under {_SMALL_INCREASE_PCT}% from {least} on one connection, of the "
                    "counts measured."
                )
            else:
                yield (
                    f"{subject} {_size_class(series[0].percent)} even at {most:,} requests, the most "
                    "measured."
                )

    def _what_would_resolve(self, effect: Effect) -> str:
        """Says what would resolve an effect or show that there is none: more samples, or a quieter host."""
        comparison, time, percent = self._comparison, effect.metric.quantity.name, effect.deciding_percent
        both = [comparison.summaries[side] for side in (effect.cell, comparison.baselines[effect.cell])]
        distortion_ms = max(
            float(np.median(summary.samples.times_and_distortions(time)[1])) for summary in both
        )
        distortion_pct = 100 * distortion_ms / comparison.estimate(effect.cell, effect.metric).value
        limits = [0, copysign(NO_CHANGE_PCT, percent.value)] if abs(percent.value) < NO_CHANGE_PCT else [0]
        counts = (
            samples_needed_for_verdict(min(s.n for s in both), percent, limit, distortion_pct)
            for limit in limits
        )
        needed = min(filter(None, counts), default=None)
        return (
            f"about {needed:,} samples a cell would settle it"
            if needed
            else "settling it takes a quieter host"
        )


def _scope(cell: Cell, metric: Metric) -> str:
    """Says whether a time is that of one connection or of a page, and whether it is over all clients."""
    of_page = "the whole page" if metric.quantity.name == "ttlb" else "the page's first connection"
    return f"for {of_page if cell.page else 'one connection'}" + " over all clients" * (
        bool(cell.mixed) and not cell.link_name
    )


def _size_class(percent: Estimate) -> str:
    if isnan(percent.value):
        return "not known"
    if percent.hi < 0:
        return "negative"
    if percent.lo >= _SMALL_INCREASE_PCT:
        return f"over {_SMALL_INCREASE_PCT}%"
    if percent.hi < _SMALL_INCREASE_PCT:
        return f"under {_SMALL_INCREASE_PCT}%"
    return f"not known to be over or under {_SMALL_INCREASE_PCT}%"


def _distance_from_zero(effect: Effect) -> tuple[float, float]:
    """Sorts effects by the end of their 95% interval that is nearer to 0, and then by their size."""
    percent = effect.percent
    return max(percent.lo, -percent.hi) if percent.is_bounded else -inf, abs(percent.value)
