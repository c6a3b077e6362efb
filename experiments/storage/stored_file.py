"""Reads a file of a results folder, which may be a stranger's, and writes and reads its tables."""

import errno
import hashlib
import stat
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError

_MOST_BYTES = 2**28
# A part has the samples of a few seconds.
_MOST_ROWS = 10**6
_MARK, _ZEROS = b"pqttlb-sha256:", b"0" * 64


def read_stored_file(path: Path) -> bytes:
    """Raises OSError. A pipe or a device under a file's name would never end."""
    found = path.stat()
    if not stat.S_ISREG(found.st_mode) or found.st_size > _MOST_BYTES:
        raise OSError(errno.EINVAL, "it is not a plain file of up to 256 MiB")
    return path.read_bytes()


def encode_table(table: pa.Table, **options: Any) -> bytes:  # noqa: ANN401
    """Its footer holds the SHA-256 of the whole file, as that is with zeros in the hash's own place.

    Parquet's own checksums cover the pages and not the footer, in which a flipped bit can give other values.
    """
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, write_statistics=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": (_MARK + _ZEROS).decode()})  # pyright: ignore[reportUnknownMemberType, reportAttributeAccessIssue]
    before, mark, after = sink.getvalue().to_pybytes().rpartition(_MARK)
    return before + mark + _checksum(before, after) + after[len(_ZEROS) :]


def _checksum(before_mark: bytes, after_mark: bytes) -> bytes:
    return hashlib.sha256(before_mark + _MARK + _ZEROS + after_mark[len(_ZEROS) :]).hexdigest().encode()


def read_table(path: Path, *, has_checksum: bool) -> pa.Table:
    """Raises one of DAMAGE."""
    # One read, where the library would make one for each column.
    content = pa.BufferReader(stored := read_stored_file(path))
    before, mark, after = stored.rpartition(_MARK)
    if has_checksum and not (mark and after.startswith(_checksum(before, after))):
        raise ValueError("its checksum is wrong")
    with pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True) as file:
        if (rows := file.metadata.num_rows) > _MOST_ROWS:
            raise ValueError(f"it has {rows:,} rows")
        if len(table := file.read(use_threads=False)) != rows:  # pyright: ignore[reportUnknownMemberType]
            raise ValueError("some of its rows are missing")
        return table


CORRUPTION_ERRORS = (OSError, KeyError, TypeError, ValueError, pa.ArrowException)


def damaged(path: Path, error: Exception) -> InputError:
    why = getattr(error, "strerror", None) or " ".join(str(error).split())
    return InputError(f"{path} is damaged ({why}): restore it, or move it away to read the rest")
