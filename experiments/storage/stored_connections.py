"""Stores the connections of page loads in the folder `connections/`, one row each. Each file has the name of
the part whose samples it belongs to.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...testbed.page_load import LoadedConnection, LoadedRequest, PageLoad
from .stored_file import CORRUPTION_ERRORS, damaged_file_error, encode_table, read_table

CONNECTIONS_FOLDER = "connections"
# These column names are the stored format. They are in the order of the fields of `LoadedConnection`, and of
# those of `LoadedRequest` after a request's number.
_CONNECTION_COLUMNS = (
    *("origin", "opened_for", "start_ns", "connect_ns", "handshake_ns"),
    *("handshake_bytes_up", "handshake_bytes_down", "retransmits"),
)
_REQUEST_COLUMNS = ("requests", "sent_ns", "first_byte_ns", "last_byte_ns")
_NEVER_NULL = ("row", "origin", "opened_for", "start_ns", "requests")
_SCHEMA = pa.schema(
    dict.fromkeys(("row", *_CONNECTION_COLUMNS), pa.int64())
    | dict.fromkeys(_REQUEST_COLUMNS, pa.list_(pa.int64()))
)


def encode_page_loads(loads: Mapping[int, PageLoad]) -> bytes:
    """Encodes page loads, which are given by the rows that their samples have in the part."""
    rows: list[dict[str, Any]] = []
    for row, load in loads.items():
        for position, connection in enumerate(load.connections):
            own = [(number, *r[1:]) for number, r in enumerate(load.requests) if r.connection == position]
            requests = {name: [times[at] for times in own] for at, name in enumerate(_REQUEST_COLUMNS)}
            rows.append({"row": row, **dict(zip(_CONNECTION_COLUMNS, connection, strict=True)), **requests})
    return encode_table(pa.Table.from_pylist(rows, _SCHEMA), compression="zstd")


def read_page_loads(part: Path, expected: Mapping[int, tuple[int, float]]) -> dict[int, PageLoad]:
    """Returns the loads of some rows of a part. Each is given with its page's requests, and its TTLB in
    ms."""
    path = part.parent.with_name(CONNECTIONS_FOLDER) / part.name
    if not os.path.lexists(path):
        return {}
    try:
        table = read_table(path, has_checksum=True).select(_SCHEMA.names).cast(_SCHEMA)
        if any(table[name].null_count for name in _NEVER_NULL):
            raise ValueError("it has gaps")
        by_row: dict[int, list[dict[str, Any]]] = {}
        for stored in table.to_pylist():
            by_row.setdefault(stored["row"], []).append(stored)
        return {row: _load_of(by_row[row], *known) for row, known in expected.items() if row in by_row}
    except CORRUPTION_ERRORS as error:
        raise damaged_file_error(path, error) from None


def _load_of(stored: Iterable[Mapping[str, Any]], request_count: int, ttlb_ms: float) -> PageLoad:
    connections, requests = list[LoadedConnection](), [LoadedRequest(None, None, None, None)] * request_count
    for position, row in enumerate(stored):
        connections.append(LoadedConnection(*(row[name] for name in _CONNECTION_COLUMNS)))
        if not all(0 <= number < request_count for number in (row["opened_for"], *row["requests"])):
            raise ValueError("it has a request that its page lacks")
        for number, *times_ns in zip(*(row[name] for name in _REQUEST_COLUMNS), strict=True):
            requests[number] = LoadedRequest(position, *times_ns)
    # A failed load has no TTLB, and so passes.
    if abs(max(request.last_byte_ns or 0 for request in requests) / 1e6 - ttlb_ms) > 1e-3:
        raise ValueError("it belongs to other samples")
    return PageLoad(connections, requests)
