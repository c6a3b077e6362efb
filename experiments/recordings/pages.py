"""Reads a page from a HAR file, and stores it as a `[replay.NAME]` table."""

import os
import re
from pathlib import Path
from typing import ClassVar

from ...testbed.workloads import Page, PageRequest
from ..errors import InputError
from ..values.axes import MAX_PAYLOAD_BYTES, MAX_REQUESTS
from ..values.named_files import MEDIAN, NamedFile
from ..values.table import Table
from .har import read_har
from .median_page import median_page

MAX_CONNECTIONS = 1000
_REQUEST_LINE = re.compile(r"(\d{1,5}) (\d{1,5}) (\d{1,10}) (\d{1,10})")
_WITH_PAGE_NUMBER = re.compile(r"(.+)#(\d{1,6})")


class Pages:
    """The `RecordingKind` of the axis `page`. In its table, origins and requests are numbered from 1."""

    table_key: ClassVar[str] = "replay"

    def read(self, named: NamedFile, path: Path) -> tuple[Page, str]:
        if named.public == MEDIAN:
            page, remarks = median_page(), ["Its totals are published ones, and its order is assumed."]
        elif not os.path.lexists(path) and (numbered := _WITH_PAGE_NUMBER.fullmatch(str(path))):
            page, remarks = read_har(Path(numbered[1]), int(numbered[2]))
        else:
            page, remarks = read_har(path, 1)
        requests, origins = len(page.requests), len(set(page.connection_origins))
        totals = (
            f"has {requests:,} request{'s' * (requests > 1)} to {origins:,} origin{'s' * (origins > 1)} "
            f"({len(page.http1_origins):,} with HTTP/1.1), with {page.payload_bytes:,} bytes down and "
            f"{page.upload_bytes:,} up."
        )
        return _checked(page), " ".join([totals, *remarks])

    def to_table(self, contents: Page) -> dict[str, object]:
        lines = [
            f"{origin + 1} {0 if waits_for is None else waits_for + 1} {upload_bytes} {payload_bytes}"
            for origin, waits_for, upload_bytes, payload_bytes in contents.requests
        ]
        return {"http1_origins": sorted(origin + 1 for origin in contents.http1_origins), "requests": lines}

    def from_table(self, table: Table) -> Page:
        table.refuse_unknown_keys(("http1_origins", "requests"), {})
        origins, lines = (table.list_value(key) for key in ("http1_origins", "requests"))
        requests: list[PageRequest] = []
        for number, line in enumerate(lines, start=1):
            if (
                not (found := _REQUEST_LINE.fullmatch(str(line)))
                or int(found[2]) >= number
                or not int(found[1])
            ):
                raise InputError(
                    f'request {number} of its table is not "ORIGIN EARLIER_REQUEST BYTES_UP BYTES_DOWN"'
                )
            origin, waits_for, upload_bytes, payload_bytes = map(int, found.groups())
            requests.append(
                PageRequest(origin - 1, waits_for - 1 if waits_for else None, upload_bytes, payload_bytes)
            )
        used = [request.origin + 1 for request in requests]
        if not used or any(type(origin) is not int or origin not in used for origin in origins):
            raise InputError("its table needs requests, and http1_origins must list numbers of their origins")
        return _checked(
            Page(tuple(requests), frozenset(r.origin for r in requests if r.origin + 1 in origins))
        )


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
