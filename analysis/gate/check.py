"""`check`: finds the cells to compare or to hold to budgets, and gathers what is found of each."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isnan
from pathlib import Path

import pandas as pd
from scipy.special import ndtri

from ...experiments.cells.cell import Cell
from ...experiments.cells.selection import parse_conditions
from ...experiments.errors import InputError
from ...experiments.storage.columns import IDENTITY_COLUMNS, OPTIONAL_CELL_COUNTS, describe_cell
from ...experiments.storage.results import read_results
from ...experiments.values.axes import AXIS_BY_KEY, PROFILE_AXES
from ...experiments.values.table import normalise_key
from ..summaries.comparison import Comparison, compare
from ..summaries.digest import warnings_of
from ..summaries.formats import records
from .budgets import judge_budgets
from .counts import judge_counts
from .pairs import are_pairs, paired_increase
from .stored_summary import read_stored_summary, with_nan
from .timings import PairedIncrease, Tolerance, are_unlike, judge_timings, read_tolerance, timed_metrics
from .verdicts import Judgement, Row, Verdict, worst

Source = str | os.PathLike[str]
_FALSE_ALARMS = 0.025
_CHANGEABLE = (*(axis.column for axis in PROFILE_AXES), "cipher_suite")


@dataclass(frozen=True)
class CellCheck:
    row: Row
    judgements: list[Judgement]
    changes: Sequence[str] = ()
    """How its profile differs from its baseline's."""

    @property
    def verdict(self) -> Verdict:
        return worst(judgement.verdict for judgement in self.judgements)


@dataclass(frozen=True)
class Check:
    cells: list[CellCheck]
    notes: list[str]
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        return worst(cell.verdict for cell in self.cells)

    @property
    def frame(self) -> pd.DataFrame:
        rows = (
            {name: cell.row[name] for name in IDENTITY_COLUMNS}
            | {"metric": one.metric, "verdict": str(one.verdict), "baseline": one.baseline}
            | {"candidate": one.candidate, "judged": one.judged.value}
            | {"judged_lo": one.judged.lo, "judged_hi": one.judged.hi, "limit": one.limit}
            | {
                "samples_needed": one.samples_needed,
                "changes": "; ".join(cell.changes),
                "message": one.message,
            }
            for cell in self.cells
            for one in cell.judgements
        )
        counts = ["samples_needed", *(name for name in OPTIONAL_CELL_COUNTS if name in IDENTITY_COLUMNS)]
        return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64")).round(6)


@dataclass(frozen=True)
class _Pair:
    old: Row
    new: Row
    one_run: bool
    paired: PairedIncrease | None = None


def find_verdicts(
    folder: Source,
    earlier: Source | None,
    where: Mapping[str, object],
    baseline: Mapping[str, object],
    tolerance: str | None = None,
    counts_only: bool = False,
) -> Check:
    if counts_only and tolerance is not None:
        raise InputError("--tolerance is about times, which --counts-only leaves out: keep one of the two")
    tolerated = None if counts_only else Tolerance() if tolerance is None else read_tolerance(tolerance)
    if earlier is None:
        return _check_run(folder, where, baseline, tolerated)
    if baseline:
        raise InputError("--baseline compares cells within one run: leave it out, or name only one folder")
    return _check_runs(earlier, folder, where, tolerated)


def _check_runs(
    baseline: Source, candidate: Source, where: Mapping[str, object], tolerance: Tolerance | None
) -> Check:
    if changeable := [key for key in where if AXIS_BY_KEY.get(normalise_key(key)) in PROFILE_AXES]:
        raise InputError(
            f"--where {changeable[0]} would hide a cell in which that has changed: choose by profile"
        )
    path = Path(baseline)
    earlier = compare(read_results(path), {}, {}) if os.path.isdir(path) else None  # noqa: PTH112
    old_rows = _rows(earlier).values() if earlier else read_stored_summary(path)
    olds = {row["cell_id"]: row for row in old_rows}
    if len(olds) < len(old_rows):
        raise InputError(
            f"{baseline} has a cell twice: write it again with `pqttlb summary DIR --format json`"
        )
    comparison = compare(read_results(candidate), where, {})
    rows = _rows(comparison)
    news = {cell.id: rows[cell] for cell in comparison.cells}
    paired = _paired(earlier, comparison) if earlier else {}
    pairs = [_Pair(olds[key], row, False, paired.get(key)) for key, row in news.items() if key in olds]
    if not pairs:
        raise InputError(
            f"{baseline} and {candidate} have no cell in common: {_why_apart(olds.values(), news.values())}"
        )
    alone = [_unmatched(row, "only in the candidate") for key, row in news.items() if key not in olds]
    chosen = _chosen([row for key, row in olds.items() if key not in news], comparison, where)
    gone = "only in the baseline, so what became of it is not known: measure it again, or renew the baseline"
    alone += [CellCheck(row, [Judgement("", Verdict.UNSETTLED, gone)]) for row in chosen]
    judged = _judge_pairs(pairs, tolerance)
    notes = _notes(pairs, judged, tolerance)
    return Check(list(map(_if_finished, judged + alone)), notes, warnings_of(comparison))


def _paired(earlier: Comparison, later: Comparison) -> dict[str, PairedIncrease]:
    """By their ids, the cells whose samples met the same loss and jitter in both runs."""
    if earlier.results.sweep.seed != later.results.sweep.seed:
        return {}
    olds, news = ({c.id: own.samples for c, own in run.summaries.items()} for run in (earlier, later))
    shared = (key for key in olds.keys() & news.keys() if are_pairs(olds[key], news[key]))
    return {key: partial(paired_increase, olds[key], news[key]) for key in shared}


def _chosen(rows: list[Row], comparison: Comparison, where: Mapping[str, object]) -> list[Row]:
    """Those of the baseline's rows that `where` asks for. Each of its values is that of some candidate."""
    for condition in parse_conditions(comparison.results.chain_info, where, "--where"):
        column = AXIS_BY_KEY[condition.key].column if condition.key in AXIS_BY_KEY else condition.key
        values = {describe_cell(cell, None)[column] for cell in condition.cells}
        rows = [row for row in rows if row[column] in values]
    return rows


def _if_finished(cell: CellCheck) -> CellCheck:
    """What a cell's remaining samples would show is not known, so an unfinished one never passes."""
    if not cell.row["missing"]:
        return cell
    return replace(cell, judgements=[_unfinished("the run"), *cell.judgements])


def _unfinished(whose: str) -> Judgement:
    return Judgement("missing", Verdict.UNSETTLED, f"{whose} is unfinished: go on with run --resume")


def _check_run(
    folder: Source, where: Mapping[str, object], baseline: Mapping[str, object], tolerance: Tolerance | None
) -> Check:
    """Against the sweep's budgets, and with a `baseline` against that too."""
    results = read_results(folder)
    if not baseline and not results.sweep.budgets:
        raise InputError(
            f"{folder}: its sweep has no [[budget]], so there is nothing to check: add one, give "
            "--baseline profile=NAME, or name earlier results first"
        )
    comparison = compare(results, where, baseline)
    rows = _rows(comparison)
    found: dict[Cell, CellCheck] = {}
    notes: list[str] = []
    if baseline:
        others = {cell: base for cell, base in comparison.baselines.items() if base != cell}
        if not others:
            raise InputError("--baseline: no other cell is left to compare with it")
        batches = {cell: summary.samples.batches for cell, summary in comparison.summaries.items()}
        pairs = [
            _Pair(rows[base], rows[cell], batches[cell] == batches[base]) for cell, base in others.items()
        ]
        found |= zip(others, judged := _judge_pairs(pairs, tolerance), strict=True)
        found |= {
            c: _unmatched(rows[c], "it has no baseline")
            for c in comparison.cells
            if c not in comparison.baselines
        }
        notes = _notes(pairs, judged, tolerance)
    for cell, judgement in judge_budgets(comparison, rows):
        known = found.get(cell, CellCheck(rows[cell], []))
        found[cell] = replace(known, judgements=[*known.judgements, judgement])
    if not found:
        raise InputError("--where: no budget is about these cells")
    # A cell that nothing is asked of may be the baseline of one that something is.
    found |= {c: CellCheck(rows[c], []) for c in comparison.cells if c not in found and rows[c]["missing"]}
    cells = [_if_finished(found[cell]) for cell in comparison.cells if cell in found]
    return Check(cells, notes, warnings_of(comparison))


def _rows(comparison: Comparison) -> dict[Cell, Row]:
    """Of the chosen cells, and of their baselines."""
    cells = list(comparison.summaries)
    return dict(zip(cells, map(with_nan, records(replace(comparison, cells=cells).frame)), strict=True))


def _why_apart(olds: Collection[Row], news: Collection[Row]) -> str:
    for name in IDENTITY_COLUMNS:
        was, now = (dict.fromkeys(f"{row[name]!r}" for row in rows) for rows in (olds, news))
        if was and was.keys().isdisjoint(now):
            return f"{name} is {', '.join(list(was)[:3])} in one and {', '.join(list(now)[:3])} in the other"
    return "run the same sweep for both"


def _unmatched(row: Row, message: str) -> CellCheck:
    return CellCheck(row, [Judgement("", Verdict.UNMATCHED, message)])


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and isnan(value)


def _judge_pairs(pairs: list[_Pair], tolerance: Tolerance | None) -> list[CellCheck]:
    # Bonferroni's: all the noisy numbers together share one chance of a false alarm.
    z = -float(ndtri(_FALSE_ALARMS / sum(1 + len(timed_metrics(pair.old, pair.new)) for pair in pairs)))
    return [
        CellCheck(
            pair.new,
            [
                *[_unfinished("the baseline's run")] * bool(pair.old["missing"]),
                *judge_counts(pair.old, pair.new, z),
                *(
                    judge_timings(pair.old, pair.new, tolerance, z, one_run=pair.one_run, paired=pair.paired)
                    if tolerance
                    else ()
                ),
            ],
            [
                f"{name} {pair.old[name]} → {pair.new[name]}"
                for name in _CHANGEABLE
                if pair.old[name] != pair.new[name]
                and not (_is_nan(pair.old[name]) or _is_nan(pair.new[name]))
            ],
        )
        for pair in pairs
    ]


def _notes(pairs: list[_Pair], judged: list[CellCheck], tolerance: Tolerance | None) -> list[str]:
    notes: list[str] = []
    if uncounted := sum(
        all(one.metric != "handshake_round_trips" for one in cell.judgements) for cell in judged
    ):
        notes.append(
            f"Round trips were not compared in {uncounted:,} of the cells: that takes no loss or "
            "retransmission, and counts from packets on both sides."
        )
    if not tolerance:
        return [*notes, "Only counts were checked, not times or CPU."]
    notes += [f"Times and CPU may rise by {tolerance}."]
    if not all(pair.one_run for pair in pairs):
        notes.append(
            "Their increases allow for the host's speed in each run, and for drift between the runs."
        )
    if any(pair.paired for pair in pairs):
        notes.append(
            "The runs share a seed, so samples that met the same loss and jitter are compared as pairs."
        )
    unlike = (pair for pair in pairs if are_unlike(pair.old, pair.new))
    hosts = dict.fromkeys((pair.old["measured_on"], pair.new["measured_on"]) for pair in unlike)
    return notes + [
        f"The hosts or the releases differ, so only a large change in time or CPU can be told: the baseline "
        f"is from {old}, and the candidate from {new}. Measure both on one host, or use --counts-only."
        for old, new in hosts
        if old and new
    ]
