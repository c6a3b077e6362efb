"""Reduces a HAR file to a `Page`: the sizes, the order and the numbered origins of its requests."""

import json
from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from ...testbed.workloads import Page, PageRequest
from ..errors import InputError
from .har_entry import HarEntry, HeaderField, Json
from .recording import read_bounded

MAX_FILE_BYTES = 2 * 2**30
MAX_ENTRIES = 200_000
# HAR files give a start to the millisecond, so a request may seem to begin this much before its cause ends.
_CLOCK_RESOLUTION_MS = 1


class RecordedPage(NamedTuple):
    """A page from a HAR file, with sentences on what was left out or assumed."""

    page: Page
    remarks: list[str]


def read_har(path: Path, page_number: int) -> RecordedPage:
    """Reads one page of a HAR file. Pages are numbered from 1, in the order in which they began."""
    pages = _split_into_pages(_read_entries(path))
    if not 1 <= page_number <= len(pages):
        raise InputError(f"it has no page {page_number}: choose from 1 to {len(pages)}")
    entries = pages[page_number - 1]
    left_out = Counter(filter(None, (entry.why_left_out for entry in entries)))
    listed = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    if not (kept := [entry for entry in entries if not entry.why_left_out]):
        raise InputError(
            f"no request of its page crossed the network ({listed}): record it with the cache off"
        )
    multiplexed, guessed = _multiplexed_origins(kept)
    page = _page_of(entries, multiplexed)
    counts = {
        "Requests in plain HTTP, which are made over TLS": sum(
            e.origin is not None and e.origin[0] == "http" for e in kept
        ),
        "Responses with no size on the wire, which get that of their content": sum(
            not e.has_wire_size for e in kept
        ),
        "Origins with no known version, which get HTTP/2 if they had TLS": guessed,
    }
    remarks = [f"Entries left out: {listed}."] * bool(left_out)
    remarks += [f"{what}: {count:,}." for what, count in counts.items() if count]
    if len(pages) > 1:
        remarks.append(f"This is page {page_number} of the file's {len(pages)}, and FILE#N chooses another.")
    return RecordedPage(page, remarks)


def _without_content(table: dict[str, Any]) -> dict[str, Any]:
    """Drops a response's body as soon as it is parsed, since bodies are most of a large file."""
    if "size" in table:
        table.pop("text", None)
    return table


def _read_entries(path: Path) -> list[HarEntry]:
    content = read_bounded(path, MAX_FILE_BYTES, "save it without content")
    try:
        log = Json(json.loads(content, object_hook=_without_content))["log"]
    except json.JSONDecodeError as error:
        raise InputError(
            f"it is cut short or not JSON, at line {error.lineno}, column {error.colno}: save it again as HAR"
        ) from None
    except (ValueError, RecursionError):
        raise InputError(
            "it is not JSON text: unpack it if it is compressed, or save it again as HAR"
        ) from None
    creator = log["creator"]["name"].text.lower()
    if not (entries := [HarEntry(entry, creator) for entry in log["entries"]]):
        raise InputError(
            "it has no log.entries: save the browser's network log as HAR, after loading the page"
        )
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"it has over {MAX_ENTRIES:,} entries: record one page at a time")
    for number, entry in enumerate(entries, start=1):
        try:
            _ = entry.start_ms
        except (ValueError, OverflowError):
            raise InputError(f"entry {number} has no startedDateTime in ISO 8601: save it again") from None
    return sorted(entries, key=lambda entry: entry.start_ms)


def _split_into_pages(entries: Sequence[HarEntry]) -> list[list[HarEntry]]:
    """An entry that names no page belongs to the page of the entry before it, or else to the first."""
    names = [entry.entry["pageref"].text for entry in entries]
    pages, name = defaultdict[str, list[HarEntry]](list), next(filter(None, names), "")
    for entry, own_name in zip(entries, names, strict=True):
        pages[name := own_name or name].append(entry)
    return list(pages.values())


def _multiplexed_origins(entries: Sequence[HarEntry]) -> tuple[set[Hashable], int]:
    """Returns the origins that have HTTP/2 or HTTP/3, and for how many origins that had to be guessed."""
    versions = defaultdict[tuple[str, str, int] | None, set[bool | None]](set)
    for entry in entries:
        versions[entry.origin].add(entry.is_multiplexed)
    unknown = [origin for origin, seen in versions.items() if origin and seen == {None}]
    multiplexed = {origin for origin, seen in versions.items() if True in seen}
    return {*multiplexed, *(origin for origin in unknown if origin[0] == "https")}, len(unknown)


def _page_of(entries: Sequence[HarEntry], multiplexed: set[Hashable]) -> Page:
    numbers: dict[Hashable, int] = {}
    sent_fields = defaultdict[Hashable, set[HeaderField]](set)
    requests: list[PageRequest] = []
    for entry, waits_for in _with_dependencies(entries):
        up, down = (sent_fields[entry.origin, way] if entry.origin in multiplexed else None for way in "ud")
        origin = numbers.setdefault(entry.origin, len(numbers))
        requests.append(PageRequest(origin, waits_for, entry.request_bytes(up), entry.response_bytes(down)))
    return Page(tuple(requests), frozenset(n for origin, n in numbers.items() if origin not in multiplexed))


def _with_dependencies(entries: Sequence[HarEntry]) -> Iterator[tuple[HarEntry, int | None]]:
    """Yields each entry that crossed the network, with the number of the one that it waited for.

    That is the redirect to it, or its initiator, or else the last one that had ended before it began. If none
    had ended, it is the last that had begun to arrive, since a browser reads a document as it comes. An entry
    that is left out passes on what it had waited for itself.
    """
    by_url: dict[str, int | None] = {}
    by_redirect: dict[str, int | None] = {}
    ends, first_bytes = list[tuple[float, int]](), list[tuple[float, int]]()
    for entry in entries:
        if entry.url in by_redirect:
            waits_for = by_redirect.pop(entry.url)
        elif entry.initiator_url and entry.initiator_url in by_url:
            waits_for = by_url[entry.initiator_url]
        else:
            limit = entry.start_ms + _CLOCK_RESOLUTION_MS, inf
            earlier = (
                events[at - 1][1] for events in (ends, first_bytes) if (at := bisect_right(events, limit))
            )
            waits_for = next(earlier, None)
        provider = waits_for
        if not entry.why_left_out:
            yield entry, waits_for
            # Requests that began at the same time did not wait for each other, however quick they were.
            provider, least_ms = len(ends), entry.start_ms + 2 * _CLOCK_RESOLUTION_MS
            insort(ends, (max(entry.end_ms, least_ms), provider))
            insort(first_bytes, (max(entry.first_byte_ms, least_ms), provider))
        by_url[entry.url] = provider
        if target := entry.redirect_url:
            by_redirect[target] = provider
