"""The columns of a stored sample: those that describe its cell, and what was measured."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from ..testbed.trial import Measurement
from .axes import AXES, CHAIN, TOP_AXES
from .sweep import Cell

CELL_COLUMNS = ("profile", "variant", "link", *(axis.column for axis in AXES))
IDENTITY_COLUMNS = ("profile", "variant", "link", *(axis.column for axis in TOP_AXES))
# Whole numbers that can be null, which pandas would turn into floats.
OPTIONAL_CELL_COUNTS = {axis.column: "Int64" for axis in TOP_AXES if axis.default is None}


def describe_cell(cell: Cell, chain_bytes: int) -> dict[str, object]:
    return {
        "profile": cell.profile,
        "variant": cell.variant,
        "link": cell.link,
        **{axis.column: axis.to_column(cell[axis]) for axis in AXES},
        CHAIN.column: chain_bytes,
    }


@dataclass(frozen=True)
class Measured:
    name: str
    type: pa.DataType
    take: Callable[[Measurement], object]


def _milliseconds(name: str, take_ns: Callable[[Measurement], int | None]) -> Measured:
    return Measured(name, pa.float64(), lambda m: None if (ns := take_ns(m)) is None else ns / 1e6)


MEASURED = (
    Measured("outcome", pa.string(), lambda m: m.outcome),
    _milliseconds("connect_ms", lambda m: m.connect_ns),
    _milliseconds("handshake_ms", lambda m: m.handshake_ns),
    _milliseconds("ttfb_ms", lambda m: m.ttfb_ns),
    _milliseconds("ttlb_ms", lambda m: m.ttlb_ns),
    Measured("handshake_bytes_up", pa.int64(), lambda m: m.handshake_bytes_up),
    Measured("handshake_bytes_down", pa.int64(), lambda m: m.handshake_bytes_down),
    Measured("retransmits", pa.int64(), lambda m: m.retransmits),
    Measured("queue_drops", pa.int64(), lambda m: m.queue_drops),
    _milliseconds("client_cpu_ms", lambda m: m.client_cpu_ns),
    _milliseconds("server_cpu_ms", lambda m: m.server_cpu_ns),
    _milliseconds("distortion_ms", lambda m: m.distortion_ns),
    Measured("x25519_backend", pa.string(), lambda m: m.x25519_backend),
    Measured("error", pa.string(), lambda m: m.error),
)


def _schema() -> pa.Schema:
    defaults = Cell("", (), "", tuple(axis.default for axis in AXES))
    arrow_types: dict[type, pa.DataType] = {str: pa.string(), float: pa.float64()}
    types = {
        name: arrow_types.get(type(value), pa.int64()) for name, value in describe_cell(defaults, 0).items()
    }
    types |= {"sample": pa.int64(), "batch": pa.int64(), "redone": pa.bool_()}
    types |= {column.name: column.type for column in MEASURED}
    return pa.schema(types | {"host": pa.string()})


SCHEMA = _schema()
