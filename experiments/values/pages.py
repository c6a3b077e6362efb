"""Defines the value of the `page` axis: a HAR file's public name, or the name of the built-in page."""

from dataclasses import dataclass, field

from ...testbed.workloads import Page
from .commands_and_paths import PAGE_FILE, CommandOrPath
from .quantities import ValueType

MEDIAN = "median"


@dataclass(frozen=True)
class NamedPage(CommandOrPath):
    """A page that a sweep names. It has its `contents` once the sweep has been read."""

    contents: Page | None = field(default=None, compare=False, repr=False)


def _parse(given: object) -> NamedPage:
    if isinstance(given, NamedPage):
        return given
    path = PAGE_FILE.parse(given)
    return NamedPage(MEDIAN) if path.public.lower() == MEDIAN else NamedPage(path.public, path.text)


NAMED_PAGE = ValueType(_parse, str)
