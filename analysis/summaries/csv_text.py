"""This module renders frames as CSV, a column at a time, which is many times as fast as pandas's `to_csv`.

Arrow's own writer would put every text in quotes, and would leave the decimal point off a whole time.
"""
# pyarrow's compute functions are generated when it is imported, and so have no types.
# pyright: reportUnknownMemberType=false, reportAttributeAccessIssue=false

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from ...experiments.cells.cell import Cell
from ...experiments.storage.results import Results

_FORMULA_START, _NEEDS_QUOTES = re.compile(r"\s*[-=+@]"), re.compile(r'[,"\r\n]')
# Arrow writes a number from this size on with an exponent.
_MIN_WITH_EXPONENT = 1e10
_ROWS_PER_PIECE = 20_000
_compute: Any = pyarrow.compute

Cleaner = Callable[[str], str]


def as_csv(frame: pd.DataFrame) -> str:
    """Renders a frame as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return (csv_header(frame.columns, str) + _as_bytes(_rows(frame, str))).decode()


def csv_header(names: Iterable[str], clean: Cleaner) -> bytes:
    return (",".join(_field(name, clean) for name in names) + "\n").encode(errors="replace")


def samples_as_csv(results: Results, cells: Sequence[Cell], clean: Cleaner) -> Iterable[bytes]:
    """Yields the header of `Results.samples_of`, and then its rows in pieces. `clean` sees every text."""
    if cells[0].draws:
        yield csv_header((frame := results.samples_of(cells)).columns, clean)
        yield _as_bytes(_rows(frame, clean))
        return
    # Two thirds of the columns describe the cell, so those are rendered only once for each cell.
    described, owners, measured = results.samples_by_owner(cells)
    yield csv_header([*described.columns, *measured.columns], clean)
    cell_rows = _rows(described, clean)
    for start in range(0, len(owners), _ROWS_PER_PIECE):
        piece = slice(start, start + _ROWS_PER_PIECE)
        yield _as_bytes(_join([cell_rows.take(owners[piece]), _rows(measured[piece], clean)], ","))


def _field(value: object, clean: Cleaner) -> str:
    text = clean(str(value))
    text = "'" + text if isinstance(value, str) and _FORMULA_START.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _fields(column: "pd.Series[Any]", clean: Cleaner) -> Any:  # noqa: ANN401
    """Returns a column as an Arrow array of texts, with null for an unknown value."""
    if pd.api.types.is_integer_dtype(column):
        return pa.array(column).cast(pa.string())
    if pd.api.types.is_float_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        texts = _compute.cast(pa.array(numbers, from_pandas=True), pa.string())
        is_whole = (np.trunc(numbers) == numbers) & (np.abs(numbers) < _MIN_WITH_EXPONENT)
        return _compute.if_else(is_whole, _join([texts, ".0"], ""), texts)
    indexes, values = pd.factorize(column)
    return pa.array([*(_field(value, clean) for value in values), ""]).take(indexes % (len(values) + 1))


def _rows(frame: pd.DataFrame, clean: Cleaner) -> Any:  # noqa: ANN401
    return _join([_fields(column, clean) for _, column in frame.items()], ",")


def _join(arrays: Sequence[object], separator: str) -> Any:  # noqa: ANN401
    return _compute.binary_join_element_wise(*arrays, separator, null_handling="replace")


def _as_bytes(rows: Any) -> bytes:  # noqa: ANN401
    return b"\n".join([*rows.cast(pa.binary()).to_pylist(), b""])
