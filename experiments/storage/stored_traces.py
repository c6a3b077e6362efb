"""Stores packet traces in the folder `traces/`. Each file has the name of the part whose samples it belongs
to.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...testbed.traces import MessageSize, Trace
from .stored_file import CORRUPTION_ERRORS, damaged_file_error, encode_table, read_table

TRACES_FOLDER = "traces"
# These column names are the stored format. They are in the order of the fields of `Packet` and of
# `MessageSize`.
_PACKET_COLUMNS: dict[str, pa.DataType] = {
    "is_up": pa.bool_(),
    "sent_ns": pa.int64(),
    "arrived_ns": pa.int64(),
    "offset": pa.int64(),
    "data_bytes": pa.int32(),
    "frame_bytes": pa.int32(),
}
# Only QUIC's traces have these further fields of `Packet`, and the traces of earlier releases lack the
# columns.
_DATAGRAM_COLUMNS = {"content": pa.string(), "trigger": pa.int32(), "wait": pa.string(), "timer": pa.string()}
_MESSAGE_SIZE_COLUMNS = {"weight_is_up": pa.bool_(), "weight_part": pa.string(), "weight_bytes": pa.int32()}
_NEVER_NULL = (_PACKET_COLUMNS | _MESSAGE_SIZE_COLUMNS).keys() - {"arrived_ns"}
_OPTIONAL_COLUMNS = {*_DATAGRAM_COLUMNS, "hello_offer"}
_SCHEMA = pa.schema(
    {"row": pa.int64(), "hello_offer": pa.list_(pa.string())}
    | {
        name: pa.list_(of)
        for name, of in (_PACKET_COLUMNS | _DATAGRAM_COLUMNS | _MESSAGE_SIZE_COLUMNS).items()
    }
)


def encode_traces(traces: Mapping[int, Trace]) -> bytes:
    """Encodes traces, which are given by the rows that their samples have in the part."""

    def transpose_to_columns(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> dict[str, Any]:
        return dict(zip(names, zip(*rows, strict=True), strict=False))

    rows = [
        {
            "row": row,
            "hello_offer": trace.hello_offer,
            **transpose_to_columns(_PACKET_COLUMNS | _DATAGRAM_COLUMNS, trace.packets),
            **transpose_to_columns(_MESSAGE_SIZE_COLUMNS, trace.message_sizes),
        }
        for row, trace in traces.items()
    ]
    return encode_table(pa.Table.from_pylist(rows, _SCHEMA), compression="zstd")


def read_traces(part: Path, rows: Iterable[int], *, has_checksum: bool) -> dict[int, Trace]:
    """Returns the traces of these rows of a part. A row that has no trace is left out."""
    path = part.parent.with_name(TRACES_FOLDER) / part.name
    if not os.path.lexists(path):
        return {}
    try:
        table = read_table(path, has_checksum=has_checksum)
        for name in _OPTIONAL_COLUMNS - set(table.schema.names):
            table = table.append_column(name, pa.nulls(len(table)))
        table = table.select(_SCHEMA.names).cast(_SCHEMA)
        wanted = set(rows)
        found: list[dict[str, Any]] = table.filter(
            pa.array([row in wanted for row in table["row"].to_pylist()], pa.bool_())
        ).to_pylist()
        if any(None in trace[name] for trace in found for name in _NEVER_NULL if trace[name]):
            raise ValueError("it has gaps")
        return {
            trace["row"]: Trace(
                list(
                    zip(
                        *(
                            trace[name] or ()
                            for name in _PACKET_COLUMNS | (_DATAGRAM_COLUMNS if trace["content"] else {})
                        ),
                        strict=True,
                    )
                ),
                [
                    MessageSize(*size)
                    for size in zip(*(trace[name] or () for name in _MESSAGE_SIZE_COLUMNS), strict=True)
                ],
                hello_offer=[line for line in trace["hello_offer"] or () if line and line.isprintable()],
            )
            for trace in found
        }
    except CORRUPTION_ERRORS as error:
        raise damaged_file_error(path, error) from None
