"""Defines what a sweep needs of each kind of recording: to read its file, and to store what it took."""

import os
from pathlib import Path
from typing import Any, ClassVar, Protocol

from ..errors import InputError
from ..values.named_files import NamedFile
from ..values.table import Table


class RecordingKind(Protocol):
    """One kind of recording. Results store a table `[KEY.NAME]` in place of each file."""

    table_key: ClassVar[str]

    def read(self, named: NamedFile, path: Path) -> tuple[Any, str]:
        """Returns the contents, and sentences that tell the user what was taken."""
        ...

    def from_table(self, table: Table) -> Any: ...  # noqa: ANN401

    def to_table(self, contents: Any) -> dict[str, object]: ...  # noqa: ANN401


def read_bounded(path: Path, max_bytes: int, remedy: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        raise InputError("it is not a file")
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"it is larger than {max_bytes // 2**20:,} MiB: {remedy}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
