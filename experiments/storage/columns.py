"""Declares the columns of a stored sample: those that describe its cell, and those that were measured."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import pyarrow as pa

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo, padded_keys
from ..values.axes import AXES, CHAIN, TOP_LEVEL_AXES
from ..values.metrics import CHOICES, CPU_TIMES, HANDSHAKE_COUNTS

CELL_COLUMNS = (
    "profile",
    "variant",
    "link",
    *(axis.column for axis in AXES),
    "padded",
    "cell_id",
)
IDENTITY_COLUMNS = ("profile", "variant", "link", *(axis.column for axis in TOP_LEVEL_AXES))
# These integer columns can be null, so they need a nullable type, or pandas would turn them into floats.
OPTIONAL_CELL_COUNTS = {
    axis.column: "Int64" for axis in AXES if axis.to_column(axis.default) is None and axis is not CHAIN
}


def cell_columns(cell: Cell, chain_info: ChainInfo | None) -> dict[str, object]:
    """Returns the columns that describe a cell. Without `chain_info`, a chain's natural size stays null."""
    return {
        "profile": cell.profile,
        "variant": cell.variant,
        "link": cell.link,
        **{
            axis.column: cell.to_column(
                axis, chain_info.resolved_axis_value(cell, axis) if chain_info else cell[axis]
            )
            for axis in AXES
        },
        "padded": " and ".join(padded_keys(cell)) or "none",
        "cell_id": cell.id,
    }


def drawn_columns(cell: Cell, sample: int) -> dict[str, object]:
    """Returns what a sample has drawn from its cell's population: values of axes, and the kept columns."""
    if not (draws := cell.draws):
        return {}
    sampled = cell.for_sample(sample)
    own = {name: texts[sample] for name, texts in draws.columns.items()}
    return {**{axis.column: axis.to_column(sampled[axis]) for axis in TOP_LEVEL_AXES}, **own}


@dataclass(frozen=True)
class MeasuredColumn:
    """A stored column, with the function that takes its value from a `Measurement`."""

    name: str
    type: pa.DataType
    value_of: Callable[[Measurement], object]


def _millisecond_column(name: str) -> MeasuredColumn:
    """Declares a column such as `ttlb_ms`, which holds the measurement's `ttlb_ns` in milliseconds."""
    value_ns = attrgetter(name.replace("_ms", "_ns"))
    return MeasuredColumn(name, pa.float64(), lambda m: None if (ns := value_ns(m)) is None else ns / 1e6)


MEASURED_COLUMNS = (
    MeasuredColumn("outcome", pa.string(), attrgetter("outcome")),
    *map(_millisecond_column, ("connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms")),
    *(
        MeasuredColumn(n, pa.int64(), attrgetter(n))
        for n in (*HANDSHAKE_COUNTS, "retransmits", "queue_drops")
    ),
    *map(
        _millisecond_column,
        (*CPU_TIMES, "yardstick_ms", "distortion_ms", "handshake_distortion_ms", "ttfb_distortion_ms"),
    ),
    *(MeasuredColumn(n, pa.string(), attrgetter(n)) for n in (*CHOICES, "x25519_backend", "error")),
)


DEFAULT_CELL = cell_columns(Cell("", (), "", tuple(axis.default for axis in AXES)), None)


def _schema() -> pa.Schema:
    # An axis whose default is None holds integers. An axis of names stores a word, such as "none", instead.
    arrow_types: dict[type, pa.DataType] = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}
    types = {name: arrow_types.get(type(value), pa.int64()) for name, value in DEFAULT_CELL.items()}
    types |= {"sample": pa.int64(), "batch": pa.int64(), "redone": pa.bool_()}
    types |= {column.name: column.type for column in MEASURED_COLUMNS}
    return pa.schema(types | {"host": pa.string(), "capture": pa.string()})


SCHEMA = _schema()
