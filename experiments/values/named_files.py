"""Defines the value of an axis that names a recording: a HAR file, a population or a trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .commands_and_paths import FILE, CommandOrPath
from .quantities import ValueType

MEDIAN = "median"


@dataclass(frozen=True)
class NamedFile(CommandOrPath):
    """A recording that a sweep names. It has its `contents` once the sweep has been read."""

    contents: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Draws:
    """The rows that were drawn from a population. The n-th entry of each list is that of sample n."""

    values: Mapping[str, Sequence[Any]]
    """The values of each axis that the population has a column for, by the axis's key."""
    columns: Mapping[str, Sequence[str]]
    """The texts of the population's own columns that the sweep keeps."""
    lines: Sequence[int] = field(default=(), compare=False)
    """The rows' lines in the file, for messages. Results do not store them."""

    @property
    def count(self) -> int:
        return len(next(iter(self.values.values())))

    def first(self, count: int) -> "Draws":
        values, columns = (
            {key: each[:count] for key, each in part.items()} for part in (self.values, self.columns)
        )
        return Draws(values, columns, self.lines[:count])


def named_file_type(built_in: str = "") -> ValueType[NamedFile | None]:
    """Returns the type of a recording's path, or of the one `built_in` name."""

    def parse(given: object) -> NamedFile:
        if isinstance(given, NamedFile):
            return given
        path = FILE.parse(given)
        return NamedFile(built_in) if path.public.lower() == built_in else NamedFile(path.public, path.text)

    return ValueType(parse, str).with_word_for_none("none")
