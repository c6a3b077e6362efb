"""Encodes the Parquet files of a results folder with a checksum, and reads them with limits, since they may
come from a stranger.
"""

import errno
import hashlib
import stat
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError

_MAX_FILE_BYTES = 2**28
# A part holds a few seconds of samples, so a file that claims more rows than this is damaged.
_MAX_ROWS = 10**6
_CHECKSUM_MARKER, _CHECKSUM_PLACEHOLDER = b"pqttlb-sha256:", b"0" * 64


def read_stored_file(path: Path) -> bytes:
    """Reads a regular file of bounded size, or raises OSError. Reading a FIFO or a device might never end."""
    found = path.stat()
    if not stat.S_ISREG(found.st_mode) or found.st_size > _MAX_FILE_BYTES:
        raise OSError(errno.EINVAL, "it is not a plain file of up to 256 MiB")
    return path.read_bytes()


def encode_table(table: pa.Table, **options: Any) -> bytes:  # noqa: ANN401
    """Encodes a table as Parquet, with a SHA-256 of the whole file in its footer. The hash is computed with
    zeros in its own place.

    Parquet's own checksums cover the data pages but not the footer, where one flipped bit can change the
    values that are read.
    """
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, write_statistics=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": (_CHECKSUM_MARKER + _CHECKSUM_PLACEHOLDER).decode()})  # pyright: ignore[reportUnknownMemberType, reportAttributeAccessIssue]
    before, marker, after = sink.getvalue().to_pybytes().rpartition(_CHECKSUM_MARKER)
    return before + marker + _checksum(before, after) + after[len(_CHECKSUM_PLACEHOLDER) :]


def _checksum(before_mark: bytes, after_mark: bytes) -> bytes:
    return (
        hashlib.sha256(
            before_mark + _CHECKSUM_MARKER + _CHECKSUM_PLACEHOLDER + after_mark[len(_CHECKSUM_PLACEHOLDER) :]
        )
        .hexdigest()
        .encode()
    )


def read_table(path: Path, *, has_checksum: bool, columns: list[str] | None = None) -> pa.Table:
    """Reads a Parquet file and verifies its checksum. A damaged file raises one of CORRUPTION_ERRORS."""
    # The file is read in one system call, where pyarrow would make one for each column.
    content = pa.BufferReader(stored := read_stored_file(path))
    before, marker, after = stored.rpartition(_CHECKSUM_MARKER)
    if has_checksum and not (marker and after.startswith(_checksum(before, after))):
        raise ValueError("its checksum is wrong")
    with pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True) as file:
        if (rows := file.metadata.num_rows) > _MAX_ROWS:
            raise ValueError(f"it has {rows:,} rows")
        if len(table := file.read(columns, use_threads=False)) != rows:  # pyright: ignore[reportUnknownMemberType]
            raise ValueError("some of its rows are missing")
        return table


CORRUPTION_ERRORS = (OSError, KeyError, TypeError, ValueError, pa.ArrowException)


def damaged_file_error(path: Path, error: Exception) -> InputError:
    why = getattr(error, "strerror", None) or " ".join(str(error).split())
    return InputError(f"{path} is damaged ({why}): restore it, or move it away to read the rest")
