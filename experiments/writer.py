"""Writes a results folder as a run goes. Every file appears whole or not at all."""

import os
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..testbed.errors import HostError
from ..testbed.host import Host
from ..testbed.trial import Measurement
from . import manifest
from .columns import MEASURED, SCHEMA, describe_cell
from .document import write_sweep
from .errors import InputError
from .results import SAMPLES_FOLDER
from .sweep import Cell, Sweep

# The most work that `kill -9` can lose.
_PART_EVERY_S = 3.0


def check_unused(folder: Path) -> None:
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise _taken(folder)
    except OSError as error:
        raise _unwritable(folder, error) from None


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} already exists, and results are never overwritten: choose another --out")


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"cannot write results to {folder} ({error.strerror}): choose another --out")


@dataclass(frozen=True)
class _Part:
    number: int
    opened_s: float = field(default_factory=time.monotonic)
    rows: list[dict[str, object]] = field(default_factory=list[dict[str, object]])


class Writer:
    def __init__(self, folder: Path, host: Host, chain_bytes: Mapping[Cell, int]) -> None:
        self._folder = folder
        self._host = host
        self._chain_bytes = chain_bytes
        self._part = _Part(0)

    def add(self, cell: Cell, sample: int, measurement: Measurement) -> None:
        measured = {column.name: column.take(measurement) for column in MEASURED}
        described = describe_cell(cell, self._chain_bytes[cell])
        self._part.rows.append(
            {**described, "sample": sample, "batch": 0, **measured, "host": self._host.name}
        )

    def store_if_due(self) -> None:
        if time.monotonic() - self._part.opened_s >= _PART_EVERY_S:
            self.store()

    def store(self) -> None:
        """Safe to call again after an interruption at any point: the rows keep their part's name."""
        if (part := self._part).rows:
            content = pa.BufferOutputStream()
            pq.write_table(pa.Table.from_pylist(part.rows, SCHEMA), content)  # pyright: ignore[reportUnknownMemberType]
            _publish(
                self._folder / SAMPLES_FOLDER / f"part-{part.number:06}.parquet",
                content.getvalue().to_pybytes(),
            )
            self._part = _Part(part.number + 1)


@contextmanager
def write_results(
    folder: Path, sweep: Sweep, host: Host, chain_bytes: Mapping[Cell, int]
) -> Generator[Writer]:
    """However the block ends, the samples added in it are stored."""
    try:
        # Of two runs that found the folder unused, only one can make this.
        (folder / SAMPLES_FOLDER).mkdir(parents=True)
    except FileExistsError:
        raise _taken(folder) from None
    except OSError as error:
        raise _unwritable(folder, error) from None
    sizes = {(cell.profile, cell.variant): size for cell, size in chain_bytes.items()}
    described = manifest.Manifest(
        format_version=manifest.FORMAT_VERSION,
        name=sweep.name,
        started=datetime.now(UTC).replace(microsecond=0),
        sweep=write_sweep(sweep),
        chains=[manifest.ChainSize(profile=p, variant=v, chain_bytes=size) for (p, v), size in sizes.items()],
        hosts=[host],
    )
    _publish(folder / manifest.FILE_NAME, described.model_dump_json(indent=2).encode() + b"\n")
    writer = Writer(folder, host, chain_bytes)
    try:
        yield writer
    finally:
        writer.store()


def _publish(path: Path, content: bytes) -> None:
    # Parquet readers pass over names that start with a dot.
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise HostError(f"cannot write {path}: {error.strerror}. What was stored before is whole") from None
