"""This module defines a table of texts, which is rendered as plain text, Markdown, LaTeX or HTML."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...experiments.statistics.estimates import Estimate

UNKNOWN_MARK = "–"


@dataclass(frozen=True)
class Column:
    """A `Column` is one column of a `TextTable`: a heading, and one formatted text for each row."""

    heading: str
    texts: list[str]
    is_numeric: bool = True
    """A numeric column is aligned to the right."""
    sort_values: Sequence[float] = ()
    """The HTML report sorts the rows by these numbers. If there are none, it sorts by the column's texts."""
    group: str = ""
    """The columns of a pivot that hold the same metric have its title as their group."""


@dataclass(frozen=True)
class TextTable:
    """A `TextTable` holds columns for a person to read, with the notes and warnings that go below them."""

    columns: list[Column]
    notes: list[str]
    warnings: Sequence[str] = ()
    warned_rows: Collection[int] = ()
    """The rows with these indices have a warning. The LaTeX format marks each of them with a dagger."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts for column in self.columns), strict=True))

    def without_groups(self) -> "TextTable":
        """Returns the table for a format with one line of headings.

        A single group is named in a note, and several groups are named in their columns' headings.
        """
        groups = list(dict.fromkeys(column.group for column in self.columns if column.group))
        if len(groups) == 1:
            return replace(self, notes=[f"The values are {groups[0]}.", *self.notes])
        columns = [replace(c, heading=f"{c.group}: {c.heading}") if c.group else c for c in self.columns]
        return replace(self, columns=columns)

    def truncated(self, max_rows: int) -> "TextTable":
        """Returns the table with only its first rows. The warnings about all the rows are kept."""
        if (left_out := len(self.rows) - max_rows) <= 0:
            return self
        columns = [replace(column, texts=column.texts[:max_rows]) for column in self.columns]
        note = f"`pqttlb summary` shows the other {left_out:,} cells."
        return replace(self, columns=columns, notes=[note, *self.notes])


def format_margins(estimate: Estimate, digits: int = 1) -> str:
    """Formats a confidence interval as "±" its wider side, or as "+above/-below" where "±" would mislead.

    "±" misleads if the interval is lopsided, or if it would make an interval that excludes 0 seem to include
    0.
    """
    if not estimate.is_bounded:
        return "±?"
    # No measurement is exact, so a margin is at least one unit of the last digit that is shown.
    digit = 10**-digits
    above, below = max(estimate.hi - estimate.value, digit), max(estimate.value - estimate.lo, digit)
    wider, gap = max(above, below), abs(above - below)
    is_lopsided = gap > max(2 * digit, wider / 4, abs(estimate.value) / 100)
    if is_lopsided or (estimate.excludes_zero and wider >= abs(estimate.value) and gap >= digit):
        return f"+{above:,.{digits}f}/-{below:,.{digits}f}"
    return f"±{wider:,.{digits}f}"
