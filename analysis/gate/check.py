"""This module runs `pqttlb check`: it matches cells with baselines and budgets, and collects the verdicts.

The rules for a verdict are in `counts.py`, `timings.py` and `budgets.py`.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import scipy

from ...experiments.cells.selection import parse_conditions
from ...experiments.errors import InputError
from ...experiments.storage.columns import IDENTITY_COLUMNS, OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.values.axes import AXIS_BY_KEY, PROFILE_AXES, SCTS
from ...experiments.values.commands_and_paths import path_digest_note
from ...experiments.values.table import normalise_key
from ..summaries.comparison import NOT_OVERALL, CellFilter, Comparison, Weighting, read_cells, read_comparison
from ..summaries.summary_row import SummaryRow, interval_columns
from .budgets import judge_budgets
from .counts import judge_counts
from .pairs import CellPair, have_same_loss_and_jitter_draws
from .stored_summary import read_stored_summary
from .timings import Tolerance, judge_timings, parse_tolerance, time_metrics_to_compare
from .verdicts import Judgement, Verdict, worst_verdict

_PathLike = str | os.PathLike[str]
# A check of unchanged code reports a regression with at most this probability, however many cells it has.
_FALSE_ALARM_RATE = 0.025


@dataclass(frozen=True)
class CheckedCell:
    """A `CheckedCell` is one cell with the judgements of all its metrics."""

    row: SummaryRow
    judgements: list[Judgement]
    profile_changes: Sequence[str] = ()
    """Each text names a TLS setting that differs from the baseline's, as in "group x25519 → MLKEM768"."""

    @property
    def verdict(self) -> Verdict:
        return worst_verdict(judgement.verdict for judgement in self.judgements)


@dataclass(frozen=True)
class CheckResult:
    """A `CheckResult` is the outcome of one `pqttlb check`. Its verdict is the worst verdict of any cell."""

    cells: list[CheckedCell]
    notes: list[str]
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        return worst_verdict(cell.verdict for cell in self.cells)

    @property
    def frame(self) -> pd.DataFrame:
        """Returns a data frame with one row for each metric that was judged in each cell."""
        rows = (
            cell.row.identity_columns
            | {"metric": j.metric, "verdict": str(j.verdict), "baseline": j.baseline}
            | {"candidate": j.candidate, **interval_columns("judged", j.judged), "limit": j.limit}
            | {"samples_needed": j.samples_needed, "changes": "; ".join(cell.profile_changes)}
            | {"message": j.message}
            for cell in self.cells
            for j in cell.judgements
        )
        counts = ["samples_needed", *(name for name in OPTIONAL_CELL_COUNTS if name in IDENTITY_COLUMNS)]
        return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64")).round(6)


def check_results(
    folder: _PathLike,
    earlier: _PathLike | None,
    where: CellFilter,
    baseline: CellFilter,
    tolerance_text: str | None = None,
    counts_only: bool = False,
    weighting: Weighting = NOT_OVERALL,
) -> CheckResult:
    """Checks a results folder against `earlier` results, or else against its budgets and `baseline`."""
    if counts_only and tolerance_text is not None:
        raise InputError("--tolerance is about times, which --counts-only leaves out: keep one of the two")
    tolerance = Tolerance() if tolerance_text is None else parse_tolerance(tolerance_text)
    if earlier is None:
        return _check_within_run(folder, where, baseline, None if counts_only else tolerance, weighting)
    if baseline:
        raise InputError("--baseline compares cells within one run: leave it out, or name only one folder")
    return _check_against_earlier_run(earlier, folder, where, None if counts_only else tolerance, weighting)


def _check_against_earlier_run(
    baseline: _PathLike,
    candidate: _PathLike,
    where: CellFilter,
    tolerance: Tolerance | None,
    weighting: Weighting,
) -> CheckResult:
    """Compares each candidate cell with the cell of the same id in a results folder or a JSON summary."""
    if keys := [key for key in where if AXIS_BY_KEY.get(normalise_key(key)) in PROFILE_AXES]:
        raise InputError(f"--where {keys[0]} would hide a cell in which that has changed: choose by profile")
    path = Path(baseline)
    # A selection changes the shares of an overall row, so it applies to both runs alike.
    is_overall, is_folder = weighting != NOT_OVERALL, os.path.isdir(path)  # noqa: PTH112
    earlier = read_comparison(path, where if is_overall else {}, weighting=weighting) if is_folder else None
    old_rows = list(map(earlier.summary_row, earlier.cells)) if earlier else read_stored_summary(path)
    if len(old := {row.cell_id: row for row in old_rows}) < len(old_rows):
        remedy = "write it again with `pqttlb summary DIR --format json`"
        raise InputError(f"{baseline} has a cell twice: {remedy}")
    later = read_comparison(candidate, where, weighting=weighting)
    new = {cell.id: later.summary_row(cell) for cell in later.cells}
    pairs = {key: CellPair(old[key], row) for key, row in new.items() if key in old}
    if not pairs:
        reason = _why_no_cell_matches(old.values(), new.values())
        raise InputError(
            f"{baseline} and {candidate} have no cell in common: {reason}{path_digest_note(reason)}"
        )
    if earlier and earlier.results.sweep.seed == later.results.sweep.seed:
        before, after = ({c.id: s.samples for c, s in run.summaries.items()} for run in (earlier, later))
        for key, pair in pairs.items():
            if have_same_loss_and_jitter_draws(before[key], after[key]):
                pairs[key] = replace(pair, paired_samples=(before[key], after[key]))
    cells, notes = _judge_pairs(pairs.values(), tolerance)
    for side, run in (("baseline", earlier), ("candidate", later)):
        if run and any(run.results.chain_info[cell].is_rebuilt for cell in run.cells):
            notes.append(f"The {side} measured a rebuilt stand-in in the place of a chain file.")
    cells += [
        _cell_without_counterpart(row, "only in the candidate") for key, row in new.items() if key not in old
    ]
    gone = "only in the baseline, so what became of it is not known: measure it again, or renew the baseline"
    for row in _select_rows(
        [row for key, row in old.items() if key not in new], later, {} if is_overall else where
    ):
        cells.append(CheckedCell(row, [Judgement("", Verdict.INCONCLUSIVE, gone)]))
    return CheckResult(list(map(_mark_if_run_unfinished, cells)), notes, later.warnings)


def _check_within_run(
    folder: _PathLike,
    where: CellFilter,
    baseline: CellFilter,
    tolerance: Tolerance | None,
    weighting: Weighting,
) -> CheckResult:
    """Holds the cells of one run to the sweep's budgets, and compares them with `baseline`, if given."""
    measured = read_cells(folder, where, baseline, weighting)
    comparison = weighting.apply(measured).ranked()
    if not baseline and not comparison.results.sweep.budgets:
        raise InputError(
            f"{folder}: its sweep has no [[budget]], so there is nothing to check: add one, give "
            "--baseline profile=NAME, or name earlier results first"
        )
    rows = {cell: comparison.summary_row(cell) for cell in comparison.summaries}
    checked, notes = {cell: CheckedCell(rows[cell], []) for cell in comparison.cells}, list[str]()
    if baseline:
        if not (compared := {cell: comparison.baselines[cell] for cell in comparison.compared_cells}):
            raise InputError("--baseline: no other cell is left to compare with it")
        batches = {cell: summary.samples.batches for cell, summary in comparison.summaries.items()}
        pairs = [CellPair(rows[old], rows[c], batches[old] == batches[c]) for c, old in compared.items()]
        judged, notes = _judge_pairs(pairs, tolerance)
        checked |= zip(compared, judged, strict=True)
        for cell in checked.keys() - comparison.baselines.keys():
            checked[cell] = _cell_without_counterpart(rows[cell], "it has no baseline")
    by_id = {cell.id: its for cell, its in checked.items()}
    for row, judgement in judge_budgets(measured, are_overall=comparison.results is not measured.results):
        by_id.setdefault(row.cell_id, CheckedCell(row, [])).judgements.append(judgement)
    if not any(cell.judgements for cell in by_id.values()):
        raise InputError("--where: no budget is about these cells")
    # An unfinished cell is reported even if nothing was asked of it, because it may be another cell's
    # baseline.
    cells = [cell for cell in map(_mark_if_run_unfinished, by_id.values()) if cell.judgements]
    return CheckResult(cells, notes, comparison.warnings)


def _select_rows(rows: list[SummaryRow], candidate: Comparison, where: CellFilter) -> list[SummaryRow]:
    """Applies `--where` to the baseline's rows, looking its values up among the candidate's cells."""
    for condition in parse_conditions(candidate.results.chain_info, where, "--where"):
        column = AXIS_BY_KEY[condition.key].column if condition.key in AXIS_BY_KEY else condition.key
        values = {cell_columns(cell, None)[column] for cell in condition.cells}
        rows = [row for row in rows if row.identity_columns[column] in values]
    return rows


def _mark_if_run_unfinished(cell: CheckedCell) -> CheckedCell:
    """Keeps an unfinished cell from passing, because its remaining samples could show anything."""
    return replace(cell, judgements=[*_judge_missing_samples(cell.row, "the run"), *cell.judgements])


def _judge_missing_samples(row: SummaryRow, run_name: str) -> Iterator[Judgement]:
    if row.missing:
        yield Judgement("missing", Verdict.INCONCLUSIVE, f"{run_name} is unfinished: go on with run --resume")


def _why_no_cell_matches(*both_sides: Collection[SummaryRow]) -> str:
    """Names a column in which the baseline's rows and the candidate's rows have no value in common."""
    for name in IDENTITY_COLUMNS:
        old, new = (dict.fromkeys(repr(row.identity_columns[name]) for row in rows) for rows in both_sides)
        if old and old.keys().isdisjoint(new):
            one, other = (", ".join([*side][:3] + ["…"] * (len(side) > 3)) for side in (old, new))
            return f"{name} is {one} in one and {other} in the other".replace("None", "not set")
    return "run the same sweep for both"


def _cell_without_counterpart(row: SummaryRow, message: str) -> CheckedCell:
    return CheckedCell(row, [Judgement("", Verdict.UNMATCHED, message)])


def _judge_pairs(
    pairs: Collection[CellPair], tolerance: Tolerance | None
) -> tuple[list[CheckedCell], list[str]]:
    """Judges each pair of cells, and adds notes on the method. With no tolerance, only counts are judged."""
    # The Bonferroni correction divides the false alarm rate among the failure rates and times of all cells.
    z_score = -float(
        scipy.special.ndtri(_FALSE_ALARM_RATE / sum(1 + len(time_metrics_to_compare(pair)) for pair in pairs))
    )
    cells: list[CheckedCell] = []
    for pair in pairs:
        judgements = [*_judge_missing_samples(pair.old, "the baseline's run")]
        judgements += judge_counts(pair.old, pair.new, z_score)
        judgements += judge_timings(pair, tolerance, z_score) if tolerance else ()
        cells.append(CheckedCell(pair.new, judgements, _profile_changes(pair.old, pair.new)))
    return cells, list(_method_notes(pairs, cells, tolerance))


def _profile_changes(old: SummaryRow, new: SummaryRow) -> list[str]:
    # A baseline of an earlier release does not know its number of SCTs.
    known = (axis for axis in PROFILE_AXES if axis is not SCTS or None not in (old[axis], new[axis]))
    settings = [(axis.column, old[axis], new[axis]) for axis in known]
    chosen = ((name, old.choices[name], after) for name, after in new.choices.items())
    settings = [*(setting for setting in chosen if None not in setting), *settings]
    return [f"{name} {before} → {after}" for name, before, after in settings if before != after]


def _method_notes(
    pairs: Collection[CellPair], cells: list[CheckedCell], tolerance: Tolerance | None
) -> Iterator[str]:
    """Yields the notes that tell the user what was compared, and what the intervals allow for."""
    if skipped := sum(all(j.metric != "handshake_round_trips" for j in cell.judgements) for cell in cells):
        yield (
            f"Round trips were not compared in {skipped:,} of the cells: that needs connections with "
            "no loss or "
            "retransmission, and counts from packets on both sides."
        )
    if not tolerance:
        yield "Only counts were checked, not times or CPU."
        return
    yield f"Times and CPU may rise by {tolerance}."
    if not all(pair.is_interleaved for pair in pairs):
        yield "Their increases allow for the host's speed in each run, and for drift between the runs."
    if any(pair.paired_samples for pair in pairs):
        yield "The runs share a seed, so samples that met the same loss and jitter are compared as pairs."
    hosts = ((p.old.measured_on, p.new.measured_on) for p in pairs if not p.has_same_host_and_version)
    for old, new in filter(all, dict.fromkeys(hosts)):
        yield (
            "The hosts or the releases differ, so only a large change in time or CPU can be told: the "
            f"baseline is from {old}, and the candidate from {new}. Measure both on one host, or use "
            "--counts-only."
        )
