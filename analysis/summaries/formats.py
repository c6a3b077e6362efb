"""Sets results as text. In every format, what a user named stays text: it is never markup or a formula."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import pandas as pd
from rich.cells import cell_len

from .digest import Column, Digest

_DAGGER = r"$^\dagger$"
_LATEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # After the end of a row, these would be read as its arguments.
        **{sign: "{" + sign + "}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "–": "--",
        "×": r"$\times$",
    }
)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets the apostrophe that marks it as text."""
    texts = [name for name in frame.columns if not pd.api.types.is_numeric_dtype(frame[name])]
    quoted = {name: frame[name].str.replace(r"^(\s*[-=+@])", r"'\1", regex=True) for name in texts}
    return frame.assign(**quoted).to_csv(index=False, lineterminator="\n")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """In Python's own types, with None for what is not known."""
    return cast(
        list[dict[str, Any]], frame.astype(object).where(frame.notna(), None).to_dict(orient="records")
    )


def _as_json(frame: pd.DataFrame) -> str:
    return json.dumps(records(frame), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _aligned(column: Column) -> list[str]:
    texts = [column.heading, *column.texts]
    widths = list(map(cell_len, texts))
    widest = max(widths)
    gaps = (" " * (widest - width) for width in widths)
    return [gap + text if column.numeric else text + gap for text, gap in zip(texts, gaps, strict=True)]


def as_table(shown: Digest) -> str:
    """A narrow terminal may wrap a line, but no digit is ever cut."""
    columns = [_aligned(column) for column in shown.columns]
    heading, *rows = map("  ".join, zip(*columns, strict=True))
    table = _lines(heading, "─" * cell_len(heading), *rows)
    return _lines(table, *shown.notes, *(f"Warning: {warning}" for warning in shown.warnings))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def as_markdown(shown: Digest) -> str:
    def row(*texts: str) -> str:
        return "| " + " | ".join(texts) + " |"

    return _lines(
        row(*(escape_markdown(column.heading) for column in shown.columns)),
        row(*("---:" if column.numeric else "---" for column in shown.columns)),
        *(row(*map(escape_markdown, texts)) for texts in shown.rows),
        "",
        escape_markdown(" ".join(shown.notes)),
        *(f"\n**Warning:** {escape_markdown(warning)}" for warning in shown.warnings),
    )


def _as_latex(shown: Digest) -> str:
    """A bare tabular that needs no package. The notes are comments, for the author's own caption.

    Warnings are not the author's to leave out unseen, so they print: a dagger on each row, and a footnote.
    """

    def row(texts: Sequence[str], mark: str = "") -> str:
        return " & ".join(text.translate(_LATEX) for text in texts) + mark + r" \\"

    def footnote(warning: str) -> str:
        place = rf"\multicolumn{{{len(shown.columns)}}}{{p{{0.9\linewidth}}}}"
        return rf"{place}{{\footnotesize {_DAGGER}Warning: {warning.translate(_LATEX)}}} \\"

    return _lines(
        r"\begin{tabular}{" + "".join("r" if column.numeric else "l" for column in shown.columns) + "}",
        r"\hline",
        row([column.heading for column in shown.columns]),
        r"\hline",
        *(row(texts, _DAGGER * (number in shown.warned_rows)) for number, texts in enumerate(shown.rows)),
        r"\hline",
        *map(footnote, shown.warnings),
        r"\end{tabular}",
        *(f"% {note}" for note in shown.notes),
    )


def _lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)


def as_data(form: str, frame: pd.DataFrame) -> str:
    return (as_csv if form == "csv" else _as_json)(frame)


def as_text(form: str, shown: Digest) -> str:
    return {"table": as_table, "markdown": as_markdown, "latex": _as_latex}[form](shown)


def as_prose(form: str, sentences: Sequence[str]) -> str:
    if form == "latex":
        return _lines(*(sentence.translate(_LATEX) for sentence in sentences))
    return _lines(*(map(escape_markdown, sentences) if form == "markdown" else sentences))


def formatted(form: str, frame: Callable[[], pd.DataFrame], shown: Callable[[], Digest]) -> str:
    """csv and json hold the whole frame. The others hold what a person wants of it."""
    return as_data(form, frame()) if form in ("csv", "json") else as_text(form, shown())
