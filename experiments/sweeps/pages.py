"""Gives each `page` of a sweep its requests, and writes those as the `[replay.NAME]` tables that results
store in place of a HAR file.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from ...testbed.workloads import Page, PageRequest
from ..errors import InputError
from ..pages.har import read_har
from ..pages.median import median_page
from ..values.axes import MAX_PAYLOAD_BYTES, MAX_REQUESTS, PAGE
from ..values.pages import MEDIAN, NamedPage
from ..values.table import Table, ValuesByAxis

REPLAY_KEY = "replay"
MAX_CONNECTIONS = 1000
_REQUEST_LINE = re.compile(r"(\d{1,5}) (\d{1,5}) (\d{1,10}) (\d{1,10})")
_WITH_PAGE_NUMBER = re.compile(r"(.+)#(\d{1,6})")


class PageResolver:
    """Reads each page that a sweep names once, and collects what the user is to be told of them."""

    def __init__(self, top: Table, folder: Path) -> None:
        self._tables, self._folder = top.named_tables(REPLAY_KEY), folder
        self._pages: dict[NamedPage, Page] = {}
        self.notes: list[str] = []

    def resolved(self, choices: ValuesByAxis) -> ValuesByAxis:
        if (choice := choices.get(PAGE)) is None:
            return choices
        values: list[NamedPage | None] = []
        for named in choice.values:
            if named and named not in self._pages:
                try:
                    self._pages[named] = _checked(named.contents or self._read(named))
                except InputError as error:
                    raise InputError(f"{choice.origin}: {named.text or named}: {error}") from None
            values.append(named and replace(named, contents=self._pages[named]))
        return {**choices, PAGE: replace(choice, values=tuple(values))}

    def _read(self, named: NamedPage) -> Page:
        path, number = self._folder / os.path.expanduser(named.text), 1  # noqa: PTH111
        if not os.path.lexists(path) and (numbered := _WITH_PAGE_NUMBER.fullmatch(str(path))):
            path, number = Path(numbered[1]), int(numbered[2])
        if (table := self._tables.get(named.public)) and not (named.text and os.path.lexists(path)):
            return _page_from_table(table)
        if named.public == MEDIAN:
            page, remarks = median_page(), ["Its totals are published ones, and its order is assumed."]
        elif named.text:
            page, remarks = read_har(path, number)
        else:
            raise InputError(f"there is no [{REPLAY_KEY}] table of that name: give the path of a HAR file")
        origins = len(set(page.connection_origins))
        self.notes.append(
            f"The page {named.text or named} has {len(page.requests):,} "
            f"request{'s' * (len(page.requests) > 1)} "
            f"to {origins:,} origin{'s' * (origins > 1)} ({len(page.http1_origins):,} with HTTP/1.1), with "
            f"{page.payload_bytes:,} bytes down and {page.upload_bytes:,} up. " + " ".join(remarks)
        )
        return page


def _checked(page: Page) -> Page:
    limits = {
        "requests": (len(page.requests), MAX_REQUESTS),
        "connections": (page.max_connections, MAX_CONNECTIONS),
        "bytes": (max(page.payload_bytes, page.upload_bytes), MAX_PAYLOAD_BYTES),
    }
    for what, (count, most) in limits.items():
        if count > most:
            raise InputError(f"its page has {count:,} {what}, and may have {most:,}: record less of it")
    if not page.payload_bytes:
        raise InputError("none of its responses has a size: save it again from the browser's network log")
    return page


def page_to_table(page: Page) -> dict[str, object]:
    """Origins and requests are numbered from 1 here, and a request that waits for none waits for 0."""
    lines = [
        f"{origin + 1} {0 if waits_for is None else waits_for + 1} {upload_bytes} {payload_bytes}"
        for origin, waits_for, upload_bytes, payload_bytes in page.requests
    ]
    return {"http1_origins": sorted(origin + 1 for origin in page.http1_origins), "requests": lines}


def _page_from_table(table: Table) -> Page:
    table.refuse_unknown_keys(("http1_origins", "requests"), {})
    origins, lines = (table.list_value(key) for key in ("http1_origins", "requests"))
    requests: list[PageRequest] = []
    for number, line in enumerate(lines, start=1):
        if not (found := _REQUEST_LINE.fullmatch(str(line))) or int(found[2]) >= number or not int(found[1]):
            raise InputError(
                f'request {number} of its table is not "ORIGIN EARLIER_REQUEST BYTES_UP BYTES_DOWN"'
            )
        origin, waits_for, upload_bytes, payload_bytes = map(int, found.groups())
        requests.append(
            PageRequest(origin - 1, waits_for - 1 if waits_for else None, upload_bytes, payload_bytes)
        )
    return Page(tuple(requests), frozenset(r.origin for r in requests if r.origin + 1 in origins))
