"""Reads the Parquet files of a results folder, a bounded number at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..sweeps.sweep import Sweep
from .columns import CELL_COLUMNS, SCHEMA
from .format_1 import FORMAT_1_COLUMNS, migrated_part
from .hosts import machine_digest
from .manifest import SAMPLES_FOLDER, Manifest, read_manifest
from .stored_file import CORRUPTION_ERRORS, damaged_file_error, read_table

MEASURED_NAMES = [name for name in SCHEMA.names if name not in CELL_COLUMNS]
_READ_SCHEMA = SCHEMA.empty_table().select(["cell_id", *MEASURED_NAMES]).schema
_NEVER_NULL = ("cell_id", "sample", "batch", "redone", "outcome", "queue_drops", "host")
# A part that was written before one of these columns existed lacks it, and gets nulls.
_ADDED_AFTER_FORMAT_1 = [name for name in MEASURED_NAMES if name not in FORMAT_1_COLUMNS]
_PARTS_PER_CHUNK = 100
_READER_THREADS = 2


def list_parts(folder: Path) -> list[Path]:
    try:
        paths = list((folder / SAMPLES_FOLDER).iterdir())
    except OSError as error:
        # If the folder is no results folder at all, reading the manifest raises the clearer error.
        read_manifest(folder)
        raise InputError(f"{folder / SAMPLES_FOLDER}: cannot read it: {error.strerror}") from None
    return sorted(path for path in paths if path.suffix == ".parquet" and path.name[0] != ".")


def read_in_chunks(
    folder: Path, parts: Sequence[Path], manifest: Manifest, sweep: Sweep, earlier: Sequence[Sweep]
) -> Iterator[pa.Table]:
    """Yields the measured columns of a hundred parts at a time, and at least one table.

    Each sample also has the `position` of its cell in the sweep, the index of its `part`, and its `row`
    there. `earlier` holds the sweeps of earlier batches.
    """
    by_resume_key = {cell.resume_key: position for position, cell in enumerate(sweep.cells)}
    # A cell's id changes when a value in its profile is extended to a list, so the ids of earlier batches are
    # mapped too.
    by_id = {
        cell.id: by_resume_key.get(cell.resume_key, -1) for each in (*earlier, sweep) for cell in each.cells
    }
    known, known_positions = pd.Index(list(by_id)), np.array([*by_id.values(), -1], dtype=np.int32)
    read_part = _make_part_reader(manifest, sweep)
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        for start in range(0, len(parts) or 1, _PARTS_PER_CHUNK):
            tables = list(pool.map(read_part, parts[start : start + _PARTS_PER_CHUNK]))
            counts = np.array([len(table) for table in tables], dtype=np.int32)
            first_rows = np.repeat(counts.cumsum(dtype=np.int32) - counts, counts)
            chunk = pa.concat_tables([_READ_SCHEMA.empty_table(), *tables]).combine_chunks()
            indexes, ids = pd.factorize(chunk["cell_id"].to_pandas())  # pyright: ignore[reportUnknownMemberType]
            positions = known_positions[known.get_indexer(pd.Index(ids))]
            if (positions < 0).any():
                raise InputError(
                    f"{folder} holds samples of cells that its sweep lacks: were two runs mixed?"
                )
            added = {
                "position": positions[indexes],
                "part": np.repeat(np.arange(start, start + len(tables), dtype=np.int32), counts),
                "row": np.arange(counts.sum(), dtype=np.int32) - first_rows,
            }
            for name, values in added.items():
                chunk = chunk.append_column(name, pa.array(values))
            yield chunk.drop_columns("cell_id")


def _make_part_reader(manifest: Manifest, sweep: Sweep) -> Callable[[Path], pa.Table]:
    old_parts, link_names = set(manifest.format_1_parts), {link.name for link in sweep.links}
    labels = {host.machine: host.name for host in manifest.hosts}

    @cache
    def host_label(name: str) -> str:
        return labels.get(machine_digest(name, "", manifest.started), "unknown")

    def read_part(path: Path) -> pa.Table:
        try:
            if path.name in old_parts:
                table = migrated_part(read_table(path, has_checksum=False), link_names, host_label)
                return _conform_to_schema(table)
            return _conform_to_schema(read_table(path, has_checksum=True, columns=_READ_SCHEMA.names))
        except CORRUPTION_ERRORS as error:
            raise damaged_file_error(path, error) from None

    return read_part


def _conform_to_schema(table: pa.Table) -> pa.Table:
    for name in set(_ADDED_AFTER_FORMAT_1).difference(table.schema.names):
        table = table.append_column(name, pa.nulls(len(table)))
    table = table.select(_READ_SCHEMA.names)
    if gaps := [name for name in _NEVER_NULL if table[name].null_count]:
        raise ValueError(f"it lacks a {gaps[0]}")
    table = table if table.schema == _READ_SCHEMA else table.cast(_READ_SCHEMA)
    table.validate(full=True)
    return table
