"""This module renders a table as LaTeX that needs no package, and that fits a column or a page.

The width of each text is estimated from its characters. A table that is too wide gets wrapped texts, then a
smaller font, and at last is cut into parts, each of which repeats the columns that name the rows.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product, takewhile

from .text_table import Column, TextTable

# These are the narrowest usual widths, in points: `article` with two columns, with one, and a page with
# margins of an inch.
_COLUMN_PT, _ONE_COLUMN_TEXT_PT, _PAGE_PT = 229, 345, 469
_FONT_SIZES_PT = (9, 8, 7)
# A text that is not a number is wrapped to the first of these widths, in em, with which the table fits.
_WRAP_WIDTHS_EM = (30, 16, 9, 5)
_COLUMN_GAP_EM = 0.9
# Computer Modern's smaller sizes have wider letters.
_LETTER_WIDENING = {9: 1.03, 8: 1.07, 7: 1.15}
_CHARACTER_WIDTHS_EM = {
    **dict.fromkeys("ijl.,:;!'[]", 0.28),
    **dict.fromkeys(" ft-", 0.36),
    **dict.fromkeys("rs()", 0.4),
    **dict.fromkeys("0123456789aceogz/?–", 0.5),
    **dict.fromkeys("mw%+\N{MINUS SIGN}=<>&#±", 0.84),
    **dict.fromkeys("MW", 1.0),
}
# A page of 550 pt holds this many points of rows, beside the headings and a caption.
_ROWS_HEIGHT_PT = 450
_MINUS = re.compile(r"-(?=\d)")
# The two margins of a lopsided interval are set one above the other, in script size.
_LOPSIDED_MARGINS = re.compile(r" \+([\d,.]+)/\N{MINUS SIGN}([\d,.]+)")
_SCRIPT_WIDTH_SHARE = 0.85
_DAGGER = r"$^\dagger$"
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # LaTeX would read a bracket or a star at the start of a row as an argument of the `\\` before it.
        **{sign: "{" + sign + "}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "–": "--",
        "\N{MINUS SIGN}": "$-$",
        "×": r"$\times$",
        "µ": r"$\mu$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "→": r"$\to$",
    }
)


def escape_latex(text: str) -> str:
    return text.translate(_ESCAPES)


def _typeset(text: str) -> str:
    if not (found := _LOPSIDED_MARGINS.search(text)):
        return escape_latex(text)
    above, below = (margin.replace(",", "{,}") for margin in _margins(found))
    return f"{escape_latex(text[: found.start()])}$^{{+{above}}}_{{-{below}}}${_typeset(text[found.end() :])}"


def _margins(found: re.Match[str]) -> list[str]:
    """Returns the two margins of a lopsided interval. One of 10 or more loses its decimals."""
    return [
        f"{size:,.0f}" if (size := float(text.replace(",", ""))) >= 10 else text for text in found.groups()
    ]


def _width_em(text: str) -> float:
    if found := _LOPSIDED_MARGINS.search(text):
        scripts_em = _SCRIPT_WIDTH_SHARE * max(_width_em(f"+{margin}") for margin in _margins(found))
        return _width_em(_LOPSIDED_MARGINS.sub("", text)) + scripts_em
    return sum(_CHARACTER_WIDTHS_EM.get(c, 0.56 if c.islower() else 0.76) for c in text)


def _wrap(text: str, max_em: float) -> list[str]:
    """Breaks a text at its spaces into lines of about the given width. A long word stays whole."""
    if _width_em(text) <= max_em:
        return [text]
    characters = max(1, int(len(text) * max_em / _width_em(text)))
    return textwrap.wrap(text, characters, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True)
class _WrappedColumn:
    """A `_WrappedColumn` is a column whose heading and texts are broken into lines."""

    column: Column
    max_text_em: float

    @cached_property
    def cells(self) -> list[list[str]]:
        return [
            [_MINUS.sub("\N{MINUS SIGN}", text)] if self.column.is_numeric else _wrap(text, self.max_text_em)
            for text in self.column.texts
        ]

    @cached_property
    def heading(self) -> list[str]:
        widest = max(
            map(_width_em, [*self.column.heading.split(), *(t for cell in self.cells for t in cell)])
        )
        return _wrap(self.column.heading, max(widest, self.max_text_em / 2.5))

    @cached_property
    def width_em(self) -> float:
        return max(_width_em(line) for lines in (self.heading, *self.cells) for line in lines)


@dataclass(frozen=True)
class _Tabular:
    """A `_Tabular` is a set of columns side by side, in one font size."""

    columns: Sequence[_WrappedColumn]
    font_pt: int

    @property
    def line_pt(self) -> float:
        """Returns the distance between lines, which is larger if some margins are set as scripts."""
        lines = (line for column in self.columns for cell in column.cells for line in cell)
        return self.font_pt * (1.55 if any(map(_LOPSIDED_MARGINS.search, lines)) else 1.25)

    def width_pt(self, columns: Sequence[_WrappedColumn]) -> float:
        """Returns the width of some of the columns together, with the gaps between them."""
        text_em = _LETTER_WIDENING[self.font_pt] * sum(column.width_em for column in columns)
        return self.font_pt * (text_em + _COLUMN_GAP_EM * (len(columns) - 1))

    def fits(self, max_pt: float) -> bool:
        # One em is kept for the dagger of a row that has a warning.
        return self.width_pt(self.columns) + self.font_pt <= max_pt


def as_latex(table: TextTable, width: str) -> str:
    """Renders a table for the `width` `column`, `page` or `auto`.

    With `auto`, the table takes a column if that needs no font under 8 pt, and otherwise the text of a paper
    with one column. The notes become comments, from which the author can write a caption. Warnings must not
    go unseen, so they are printed: as a dagger on each row that they concern, and as a footnote.
    """
    max_pt = {"column": _COLUMN_PT, "page": _PAGE_PT, "auto": _ONE_COLUMN_TEXT_PT}[width]
    wrapped = [[_WrappedColumn(column, em) for column in table.columns] for em in _WRAP_WIDTHS_EM]
    tries = [_Tabular(columns, size) for size, columns in product(_FONT_SIZES_PT, wrapped)]
    if width == "auto" and any(t.fits(_COLUMN_PT) for t in tries if t.font_pt >= 8):
        max_pt = _COLUMN_PT
    whole = next((tabular for tabular in tries if tabular.fits(max_pt)), tries[-1])
    parts = [(part, rows) for part in _split_columns(whole, max_pt) for rows in _split_rows(whole)]
    size = whole.font_pt
    lines = [
        f"% It fits a width of {max_pt} pt."
        if all(part.fits(max_pt) for part, _ in parts)
        else f"% It is wider than {max_pt} pt: narrow it with --where.",
        rf"{{\fontsize{{{size}}}{{{whole.line_pt:g}}}\selectfont"
        rf"\setlength{{\tabcolsep}}{{{_COLUMN_GAP_EM * size / 2:g}pt}}%",
        "\\par\\medskip\n".join(_tabular_text(table, part, rows) for part, rows in parts) + "}",
        *(f"% {note}" for note in table.notes),
    ]
    return "".join(f"{line}\n" for line in lines)


def _split_columns(whole: _Tabular, max_pt: float) -> Iterator[_Tabular]:
    """Yields the fewest parts that fit. Each has the columns that name the rows, and at least one more."""
    names = list(takewhile(lambda wrapped: not wrapped.column.sort_values, whole.columns))
    names = names if len(names) < len(whole.columns) else names[:1]
    part = names
    for column in whole.columns[len(names) :]:
        if len(part) > len(names) and not replace(whole, columns=[*part, column]).fits(max_pt):
            yield replace(whole, columns=part)
            part = names
        part = [*part, column]
    yield replace(whole, columns=part)


def _split_rows(tabular: _Tabular) -> list[range]:
    """Returns equally long runs of rows that each fit a page, because LaTeX cannot break a `tabular`."""
    heights = [max(map(len, row)) for row in zip(*(column.cells for column in tabular.columns), strict=True)]
    pages = 1 + int(sum(heights) * tabular.line_pt / _ROWS_HEIGHT_PT)
    return [range(len(heights) * page // pages, len(heights) * (page + 1) // pages) for page in range(pages)]


def _stacked(lines: Sequence[str], alignment: str, baseline: str) -> str:
    text = r"\\".join(map(_typeset, lines))
    return (
        rf"\begin{{tabular}}[{baseline}]{{@{{}}{alignment}@{{}}}}{text}\end{{tabular}}" if lines[1:] else text
    )


def _tabular_text(table: TextTable, tabular: _Tabular, rows: range) -> str:
    columns, warned = tabular.columns, set(table.warned_rows).intersection(rows)
    sides = ["r" if wrapped.column.is_numeric else "l" for wrapped in columns]
    lines = [rf"\noindent\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}{'l@{}' * bool(warned)}}}", r"\hline"]
    if any(wrapped.column.group for wrapped in columns):
        lines.append(" & ".join(_group_headings(tabular)) + r" \\")
    lines.append(
        " & ".join(_stacked(c.heading, s, "b") for c, s in zip(columns, sides, strict=True)) + r" \\"
    )
    lines.append(r"\hline")
    for row in rows:
        texts = [_stacked(c.cells[row], side, "t") for c, side in zip(columns, sides, strict=True)]
        lines.append(" & ".join(texts + [_DAGGER] * (row in warned)) + r" \\")
    lines.append(r"\hline")
    is_last = rows.stop == len(table.rows) and columns[-1].column is table.columns[-1]
    for warning in table.warnings if is_last else ():
        box = rf"\parbox[t]{{{max(150, 0.95 * tabular.width_pt(columns)):.0f}pt}}"
        text = rf"\raggedright {_DAGGER}Warning: {escape_latex(warning)}\strut"
        lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{{box}{{{text}}}}} \\")
    return "\n".join([*lines, r"\end{tabular}"])


def _group_headings(tabular: _Tabular) -> Iterator[str]:
    for title, members in groupby(tabular.columns, lambda wrapped: wrapped.column.group):
        columns = list(members)
        lines = _wrap(title, tabular.width_pt(columns) / tabular.font_pt / _LETTER_WIDENING[tabular.font_pt])
        alignment = "c" + "@{}" * (columns[-1] is tabular.columns[-1])
        yield (
            rf"\multicolumn{{{len(columns)}}}{{{alignment}}}{{{_stacked(lines, 'c', 'b')}}}"
            if title
            else " & " * (len(columns) - 1)
        )
