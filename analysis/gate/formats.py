"""Sets a check's findings as a table, as Markdown for a pull request, as JSON or as JUnit XML."""

import json
from collections import Counter
from collections.abc import Callable
from math import isnan
from xml.etree import ElementTree

from ...experiments.values.axes import TOP_LEVEL_AXES
from ..summaries.digest import Column, Digest
from ..summaries.formats import as_markdown, as_table, escape_markdown, records
from .check import CellCheck, Check
from .verdicts import Judgement, Verdict

_INCREASES = {
    "handshake_bytes_up": ("bytes up", ",.0f"),
    "handshake_bytes_down": ("bytes down", ",.0f"),
    "handshake_round_trips": ("round trips", "g"),
    "handshake_p50_ms": ("handshake ms", ",.1f"),
    "ttlb_p50_ms": ("TTLB ms", ",.1f"),
    "client_handshake_cpu_ms": ("client CPU ms", ",.2f"),
    "server_handshake_cpu_ms": ("server CPU ms", ",.2f"),
    "server_cpu_ms": ("server CPU ms, in all", ",.2f"),
}
_JUNIT = {Verdict.REGRESSION: "failure", Verdict.UNSETTLED: "error", Verdict.UNMATCHED: "skipped"}


def _names(check: Check) -> list[str]:
    """The profile, and whatever else tells the cells apart."""
    rows = [cell.row for cell in check.cells]
    links = {row["link"] for row in rows}
    axes = [a.column for a in TOP_LEVEL_AXES if len({(r["link"], r[a.column]) for r in rows}) > len(links)]
    return [
        ", ".join(
            [f"{row['profile']} {row['variant']}".strip()]
            + [row["link"]] * (len(links) > 1)
            + [f"{name} {row[name]}" for name in axes]
        )
        for row in rows
    ]


def _sentences(cell: CellCheck) -> list[str]:
    """Beside a regression, what is unsettled does not matter."""
    hidden = Verdict.UNSETTLED if cell.verdict is Verdict.REGRESSION else Verdict.PASS
    worst_first = sorted(cell.judgements, key=lambda one: one.verdict.rank)
    told = [_sentence(one) for one in worst_first if one.message and one.verdict is not hidden]
    changes = ["it changed: " + ", ".join(cell.changes)] if cell.changes and told else []
    return list(dict.fromkeys(told + changes))


def _sentence(one: Judgement) -> str:
    remedy = f"; about {one.samples_needed:,} samples a cell would settle it" if one.samples_needed else ""
    return "improved: " * (one.verdict is Verdict.IMPROVEMENT) + one.message + remedy


def _findings(check: Check) -> list[str]:
    """The worst first."""
    named = sorted(zip(_names(check), check.cells, strict=True), key=lambda n: n[1].verdict.rank)
    return [f"{name}: {sentence}" for name, cell in named for sentence in _sentences(cell)]


def _notes(check: Check) -> list[str]:
    return [*check.notes, *(f"Warning: {warning}" for warning in check.warnings)]


def _conclusion(check: Check) -> str:
    counts = Counter(cell.verdict for cell in check.cells)
    tally = ", ".join(f"{verdict} in {counts[verdict]}" for verdict in Verdict if counts[verdict])
    headline = (
        "Pass, with an improvement" if check.verdict is Verdict.IMPROVEMENT else check.verdict.capitalize()
    )
    return f"{headline}. Of {len(check.cells):,} cell{'s' * (len(check.cells) > 1)}: {tally}."


def _grid(check: Check) -> list[Column]:
    columns = [Column("cell", _names(check), numeric=False)]
    increases = [
        {one.metric: one for one in cell.judgements if not isnan(one.baseline)} for cell in check.cells
    ]
    for metric, (heading, spec) in _INCREASES.items():
        texts = [_shown(own[metric], spec) if metric in own else "" for own in increases]
        columns += [Column(heading, texts)] * any(texts)
    budgets = [{one.metric: one for one in cell.judgements if isnan(one.baseline)} for cell in check.cells]
    for metric in dict.fromkeys(m for own in budgets for m, one in own.items() if not isnan(one.candidate)):
        columns.append(
            Column(metric, [_number(own[metric].candidate) if metric in own else "" for own in budgets])
        )
    return [*columns, Column("verdict", [cell.verdict for cell in check.cells], numeric=False)]


def _number(value: float) -> str:
    return "–" if isnan(value) else f"{round(value, 2):,.10g}"


def _shown(one: Judgement, spec: str) -> str:
    return "–" if isnan(one.judged.value) else f"{one.candidate:{spec}} ({one.judged.value:+z{spec}})"


def _as_table(check: Check) -> str:
    findings = _findings(check)
    lines = [*findings, *[""] * bool(findings), *_notes(check), _conclusion(check)]
    return as_table(Digest(_grid(check), lines, []))


def _as_markdown(check: Check) -> str:
    findings = "".join(f"- {escape_markdown(finding)}\n" for finding in _findings(check))
    table = as_markdown(Digest(_grid(check), check.notes, check.warnings))
    return "\n".join(filter(None, [f"**pqttlb: {_conclusion(check)}**\n", findings, table]))


def _as_json(check: Check) -> str:
    verdict = Verdict.PASS if check.verdict is Verdict.IMPROVEMENT else check.verdict
    document = {
        "verdict": verdict,
        "findings": _findings(check),
        "notes": _notes(check),
        "rows": records(check.frame),
    }
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _as_junit(check: Check) -> str:
    """One test a cell. Too little evidence is an error, since a skip would pass."""
    kinds = Counter(_JUNIT.get(cell.verdict) for cell in check.cells)
    counts = {
        "tests": len(check.cells),
        "failures": kinds["failure"],
        "errors": kinds["error"],
        "skipped": kinds["skipped"],
    }
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {"name": "pqttlb"} | {k: str(n) for k, n in counts.items()}
    )
    for name, cell in zip(_names(check), check.cells, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname="pqttlb.check", name=name)
        sentences = _sentences(cell)
        if kind := _JUNIT.get(cell.verdict):
            ElementTree.SubElement(case, kind, message=sentences[0]).text = "\n".join(sentences)
        elif sentences:
            ElementTree.SubElement(case, "system-out").text = "\n".join(sentences)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(_notes(check))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True).decode() + "\n"


CHECK_FORMATS: dict[str, Callable[[Check], str]] = {
    "table": _as_table,
    "markdown": _as_markdown,
    "json": _as_json,
    "junit": _as_junit,
}
