"""Declares the columns of a stored sample: those that describe its cell, and those that were measured."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import pyarrow as pa

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo, padded_keys
from ..values.axes import AXES, CHAIN, TOP_LEVEL_AXES
from ..values.metrics import HANDSHAKE_COUNTS

CELL_COLUMNS = ("profile", "variant", "link", *(axis.column for axis in AXES), "padded", "cell_id")
IDENTITY_COLUMNS = ("profile", "variant", "link", *(axis.column for axis in TOP_LEVEL_AXES))
# These integer columns can be null, so they need a nullable type, or pandas would turn them into floats.
OPTIONAL_CELL_COUNTS = {
    axis.column: "Int64" for axis in AXES if axis.to_column(axis.default) is None and axis is not CHAIN
}


def describe_cell(cell: Cell, chain_info: ChainInfo | None) -> dict[str, object]:
    """Returns the columns that describe a cell. Without `chain_info`, a chain's natural size stays null."""
    return {
        "profile": cell.profile,
        "variant": cell.variant,
        "link": cell.link,
        **{
            axis.column: axis.to_column(chain_info.value(cell, axis) if chain_info else cell[axis])
            for axis in AXES
        },
        "padded": " and ".join(padded_keys(cell)) or "none",
        "cell_id": cell.id,
    }


@dataclass(frozen=True)
class MeasuredColumn:
    """A stored column, with the function that takes its value from a `Measurement`."""

    name: str
    type: pa.DataType
    value_of: Callable[[Measurement], object]


def _milliseconds(name: str, value_ns: Callable[[Measurement], int | None]) -> MeasuredColumn:
    return MeasuredColumn(name, pa.float64(), lambda m: None if (ns := value_ns(m)) is None else ns / 1e6)


MEASURED_COLUMNS = (
    MeasuredColumn("outcome", pa.string(), lambda m: m.outcome),
    _milliseconds("connect_ms", lambda m: m.connect_ns),
    _milliseconds("handshake_ms", lambda m: m.handshake_ns),
    _milliseconds("ttfb_ms", lambda m: m.ttfb_ns),
    _milliseconds("ttlb_ms", lambda m: m.ttlb_ns),
    *(MeasuredColumn(name, pa.int64(), attrgetter(name)) for name in HANDSHAKE_COUNTS),
    MeasuredColumn("retransmits", pa.int64(), lambda m: m.retransmits),
    MeasuredColumn("queue_drops", pa.int64(), lambda m: m.queue_drops),
    _milliseconds("client_cpu_ms", lambda m: m.client_cpu_ns),
    _milliseconds("server_cpu_ms", lambda m: m.server_cpu_ns),
    _milliseconds("client_handshake_cpu_ms", lambda m: m.client_handshake_cpu_ns),
    _milliseconds("server_handshake_cpu_ms", lambda m: m.server_handshake_cpu_ns),
    _milliseconds("yardstick_ms", lambda m: m.yardstick_ns),
    _milliseconds("distortion_ms", lambda m: m.distortion_ns),
    _milliseconds("handshake_distortion_ms", lambda m: m.handshake_distortion_ns),
    _milliseconds("ttfb_distortion_ms", lambda m: m.ttfb_distortion_ns),
    MeasuredColumn("cipher_suite", pa.string(), lambda m: m.cipher_suite),
    MeasuredColumn("x25519_backend", pa.string(), lambda m: m.x25519_backend),
    MeasuredColumn("error", pa.string(), lambda m: m.error),
)


DEFAULT_CELL = describe_cell(Cell("", (), "", tuple(axis.default for axis in AXES)), None)


def _schema() -> pa.Schema:
    # An axis whose default is None holds integers. An axis of names stores a word, such as "none", instead.
    arrow_types: dict[type, pa.DataType] = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}
    types = {name: arrow_types.get(type(value), pa.int64()) for name, value in DEFAULT_CELL.items()}
    types |= {"sample": pa.int64(), "batch": pa.int64(), "redone": pa.bool_()}
    types |= {column.name: column.type for column in MEASURED_COLUMNS}
    return pa.schema(types | {"host": pa.string(), "capture": pa.string()})


SCHEMA = _schema()
