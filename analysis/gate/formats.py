"""This module renders the result of `pqttlb check` as a text table, Markdown, JSON or JUnit XML."""

from collections import Counter
from collections.abc import Callable
from math import isnan
from xml.etree import ElementTree

from ..summaries.cell_names import row_names
from ..summaries.formats import as_json, as_markdown, as_plain_text, escape_markdown, frame_records
from ..summaries.text_table import UNKNOWN_MARK, Column, TextTable
from .check import CheckedCell, CheckResult
from .verdicts import Judgement, Verdict, format_number

_HEADING_AND_FORMAT_BY_METRIC = {
    "handshake_bytes_up": ("bytes up", ",.0f"),
    "handshake_bytes_down": ("bytes down", ",.0f"),
    "handshake_round_trips": ("round trips", "g"),
    "handshake_p50_ms": ("handshake ms", ",.1f"),
    "ttlb_p50_ms": ("TTLB ms", ",.1f"),
    "client_handshake_cpu_ms": ("client CPU ms", ",.2f"),
    "client_cpu_ms": ("client CPU ms, in all", ",.2f"),
    "server_handshake_cpu_ms": ("server CPU ms", ",.2f"),
    "server_cpu_ms": ("server CPU ms, in all", ",.2f"),
}
# Too little evidence is a JUnit error, not a skip, because CI systems count a skipped test as a success.
_JUNIT_TAGS = {Verdict.REGRESSION: "failure", Verdict.INCONCLUSIVE: "error", Verdict.UNMATCHED: "skipped"}


def _cells_with_names(result: CheckResult) -> list[tuple[str, CheckedCell]]:
    return list(zip(row_names([cell.row for cell in result.cells]), result.cells, strict=True))


def _cell_messages(cell: CheckedCell) -> list[str]:
    """Returns a cell's messages, the worst first. A regression hides the cell's inconclusive metrics."""
    hidden = Verdict.INCONCLUSIVE if cell.verdict is Verdict.REGRESSION else Verdict.PASS
    worst_first = sorted(cell.judgements, key=lambda judgement: judgement.verdict.sort_key)
    messages = [_format_judgement(j) for j in worst_first if j.message and j.verdict is not hidden]
    if messages and cell.profile_changes:
        messages.append("it changed: " + ", ".join(cell.profile_changes))
    return list(dict.fromkeys(messages))


def _format_judgement(judgement: Judgement) -> str:
    needed = judgement.samples_needed
    remedy = f"; about {needed:,} samples a cell would settle it" if needed else ""
    return "improved: " * (judgement.verdict is Verdict.IMPROVEMENT) + judgement.message + remedy


def _all_cell_message_lines(result: CheckResult) -> list[str]:
    """Returns the messages of all the cells, each after its cell's name, with the worst cells first."""
    worst_first = sorted(_cells_with_names(result), key=lambda named: named[1].verdict.sort_key)
    return [f"{name}: {message}" for name, cell in worst_first for message in _cell_messages(cell)]


def _notes_and_warnings(result: CheckResult) -> list[str]:
    return [*result.notes, *(f"Warning: {warning}" for warning in result.warnings)]


def _conclusion_line(result: CheckResult) -> str:
    counts, verdict = Counter(cell.verdict for cell in result.cells), result.verdict
    tally = ", ".join(f"{kind} in {counts[kind]}" for kind in Verdict if counts[kind])
    headline = "Pass, with an improvement" if verdict is Verdict.IMPROVEMENT else verdict.capitalize()
    return f"{headline}. Of {len(result.cells):,} cell{'s' * (len(result.cells) > 1)}: {tally}."


def _table_columns(result: CheckResult) -> list[Column]:
    """Returns the columns of the check's table: cell, compared metrics, budgets and verdict."""
    columns = [Column("cell", [name for name, _ in _cells_with_names(result)], is_numeric=False)]
    compared = [{j.metric: j for j in cell.judgements if not isnan(j.baseline)} for cell in result.cells]
    for metric, (heading, spec) in _HEADING_AND_FORMAT_BY_METRIC.items():
        texts = [_format_with_increase(row[metric], spec) if metric in row else "" for row in compared]
        if any(texts):
            columns.append(Column(heading, texts))
    budgeted = [{j.metric: j.candidate for j in c.judgements if isnan(j.baseline)} for c in result.cells]
    for metric in dict.fromkeys(name for row in budgeted for name, value in row.items() if not isnan(value)):
        texts = [format_number(row[metric], UNKNOWN_MARK) if metric in row else "" for row in budgeted]
        columns.append(Column(metric, texts))
    return [*columns, Column("verdict", [cell.verdict for cell in result.cells], is_numeric=False)]


def _format_with_increase(judgement: Judgement, spec: str) -> str:
    increase = judgement.judged.value
    return UNKNOWN_MARK if isnan(increase) else f"{judgement.candidate:{spec}} ({increase:+z{spec}})"


def _as_table(result: CheckResult) -> str:
    findings = _all_cell_message_lines(result)
    lines = [*findings, *[""] * bool(findings), *_notes_and_warnings(result), _conclusion_line(result)]
    return as_plain_text(TextTable(_table_columns(result), lines))


def _as_markdown(result: CheckResult) -> str:
    findings = "".join(f"- {escape_markdown(finding)}\n" for finding in _all_cell_message_lines(result))
    table = as_markdown(TextTable(_table_columns(result), result.notes, result.warnings))
    return "\n".join(filter(None, [f"**pqttlb: {_conclusion_line(result)}**\n", findings, table]))


def _as_json(result: CheckResult) -> str:
    verdict = Verdict.PASS if result.verdict is Verdict.IMPROVEMENT else result.verdict
    findings, notes, rows = (
        _all_cell_message_lines(result),
        _notes_and_warnings(result),
        frame_records(result.frame),
    )
    return as_json({"verdict": verdict, "findings": findings, "notes": notes, "rows": rows})


def _as_junit(result: CheckResult) -> str:
    """Renders the check as one JUnit test suite, with one test case for each cell."""
    tags = Counter(_JUNIT_TAGS.get(cell.verdict) for cell in result.cells)
    counts = {"failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    attributes = {"name": "pqttlb", "tests": str(tags.total())} | {k: str(n) for k, n in counts.items()}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", attributes)
    for name, cell in _cells_with_names(result):
        case = ElementTree.SubElement(suite, "testcase", classname="pqttlb.check", name=name)
        messages = _cell_messages(cell)
        if tag := _JUNIT_TAGS.get(cell.verdict):
            ElementTree.SubElement(case, tag, message=messages[0]).text = "\n".join(messages)
        elif messages:
            ElementTree.SubElement(case, "system-out").text = "\n".join(messages)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(_notes_and_warnings(result))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True).decode() + "\n"


CHECK_FORMATS: dict[str, Callable[[CheckResult], str]] = {
    "table": _as_table,
    "markdown": _as_markdown,
    "json": _as_json,
    "junit": _as_junit,
}
