"""Builds the page that `page = "median"` loads. `docs/pages.md` has its sources and its assumptions."""

from itertools import cycle
from typing import NamedTuple

from ...testbed.workloads import Page, PageRequest


class _Kind(NamedTuple):
    """One kind of resource: its published count and weight, and the origins and order that are assumed."""

    requests: int
    kilobytes: int
    origins: range
    waits_for: int | None
    """The position in `_KINDS` of the kind whose responses, in turn, lead to these requests."""


_HTML, _STYLES, _SCRIPTS = 0, 1, 2
_KINDS = (
    _Kind(1, 18, range(1), None),
    _Kind(8, 73, range(2), _HTML),
    _Kind(22, 558, range(6), _HTML),
    _Kind(16, 900, range(2), _HTML),
    # Style sheets name the fonts.
    _Kind(3, 111, range(6, 7), _STYLES),
    # These make up the median's 66 requests, 2,311 kB and 12 connections. Scripts fetch them.
    _Kind(16, 651, range(7, 12), _SCRIPTS),
)
_REQUEST_BYTES = 100


def median_page() -> Page:
    requests: list[PageRequest] = []
    numbers_by_kind: list[range] = []
    for count, kilobytes, origins, waits_for in _KINDS:
        numbers_by_kind.append(range(len(requests), len(requests) + count))
        parents = cycle([None] if waits_for is None else numbers_by_kind[waits_for])
        sizes = ((1000 * kilobytes + index) // count for index in range(count))
        requests += (
            PageRequest(origin, parent, _REQUEST_BYTES, size)
            for size, origin, parent in zip(sizes, cycle(origins), parents, strict=False)
        )
    return Page(tuple(requests))
