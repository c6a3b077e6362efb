"""This module renders frames and tables as CSV, JSON, plain text, Markdown or LaTeX.

Every format escapes the names that a user chose, so that a name is never read as markup or as a formula.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import pandas as pd
from rich.cells import cell_len

from .csv_text import as_csv
from .latex_table import as_latex, escape_latex
from .text_table import Column, TextTable


def frame_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns a frame's rows as dictionaries of plain Python values, with None for an unknown value."""
    with_none = frame.astype(object).where(frame.notna(), None)
    return cast(list[dict[str, Any]], with_none.to_dict(orient="records"))


def as_json(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _padded_texts(column: Column) -> list[str]:
    """Returns a column's heading and texts, each padded with spaces to the column's width on a terminal."""
    texts = [column.heading, *column.texts]
    width = max(map(cell_len, texts))
    gaps = (" " * (width - cell_len(text)) for text in texts)
    return [gap + text if column.is_numeric else text + gap for text, gap in zip(texts, gaps, strict=True)]


def as_plain_text(table: TextTable) -> str:
    """Renders a table for a terminal. A narrow terminal may wrap a line, but no digit is ever cut off.

    The columns are aligned here because `rich.table` needs about 1.5 s for a table of 1,000 rows.
    """
    columns = [_padded_texts(column) for column in table.columns]
    heading, *rows = map("  ".join, zip(*columns, strict=True))
    grid = _join_lines(heading, "─" * cell_len(heading), *rows)
    return _join_lines(grid, *table.notes, *(f"Warning: {warning}" for warning in table.warnings))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def as_markdown(table: TextTable) -> str:
    def row(*texts: str) -> str:
        return "| " + " | ".join(texts) + " |"

    return _join_lines(
        row(*(escape_markdown(column.heading) for column in table.columns)),
        row(*("---:" if column.is_numeric else "---" for column in table.columns)),
        *(row(*map(escape_markdown, texts)) for texts in table.rows),
        "",
        escape_markdown(" ".join(table.notes)),
        *(f"\n**Warning:** {escape_markdown(warning)}" for warning in table.warnings),
    )


def _join_lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)


def format_frame(output_format: str, frame: pd.DataFrame) -> str:
    """Renders a whole frame in the format `csv` or `json`."""
    return as_csv(frame) if output_format == "csv" else as_json(frame_records(frame))


def format_table(output_format: str, table: TextTable, latex_width: str = "auto") -> str:
    """Renders a table for people in the format `table`, `markdown` or `latex`."""
    if output_format == "latex":
        return as_latex(table, latex_width)
    return {"table": as_plain_text, "markdown": as_markdown}[output_format](table.without_groups())


def format_sentences(output_format: str, sentences: Sequence[str]) -> str:
    """Renders one sentence on each line, escaped for the format `table`, `markdown` or `latex`."""
    if output_format == "latex":
        return _join_lines(*map(escape_latex, sentences))
    return _join_lines(*(map(escape_markdown, sentences) if output_format == "markdown" else sentences))


def format_frame_or_table(
    output_format: str, frame: Callable[[], pd.DataFrame], table: Callable[[], TextTable]
) -> str:
    """Renders the whole frame for `csv` and `json`, and the short table for the other formats.

    The frame and the table are passed as functions, so that only the one that is needed gets computed.
    """
    is_data = output_format in ("csv", "json")
    return format_frame(output_format, frame()) if is_data else format_table(output_format, table())
