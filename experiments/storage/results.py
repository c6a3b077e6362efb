"""Reads a results folder. Reading needs no testbed, and runs nothing that the folder names."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...testbed.page_load import PageLoad
from ...testbed.traces import Trace
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..sweeps.document import read_sweep, with_public_names_only
from ..sweeps.sweep import Sweep
from ..values.axes import REQUESTS
from ..values.metrics import HANDSHAKE_COUNTS
from ..values.table import Table
from .columns import CELL_COLUMNS, OPTIONAL_CELL_COUNTS, SCHEMA, cell_columns, drawn_columns
from .format_1 import FORMAT_1_COLUMNS, migrated_part
from .hosts import machine_digest
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest, read_manifest, stored_chain_info
from .stored_connections import read_page_loads
from .stored_file import CORRUPTION_ERRORS, damaged_file_error, read_table
from .stored_traces import read_traces

_MEASURED_NAMES = [name for name in SCHEMA.names if name not in CELL_COLUMNS]
_READ_SCHEMA = SCHEMA.empty_table().select(["cell_id", *_MEASURED_NAMES]).schema
# A failed connection lacks these counts, so they need a nullable type, or pandas would turn them into floats.
_OPTIONAL_COUNTS = dict.fromkeys((*HANDSHAKE_COUNTS, "retransmits"), "Int64")
_NEVER_NULL = ("cell_id", "sample", "batch", "redone", "outcome", "queue_drops", "host")
# A part that was written before one of these columns existed lacks it, and gets nulls.
_ADDED_AFTER_FORMAT_1 = [name for name in _MEASURED_NAMES if name not in FORMAT_1_COLUMNS]
_LOCATION_COLUMNS = ("part", "row")
_PARTS_PER_CHUNK = 100
_READER_THREADS = 2
_MAX_SAMPLE_NUMBER, _MAX_TIME_MS = 10**8, 10**8


@dataclass(frozen=True)
class Results:
    """The contents of a results folder: its manifest, its sweep and all its samples."""

    folder: Path
    manifest: Manifest
    sweep: Sweep
    chain_info: Mapping[Cell, ChainInfo]
    measured: pd.DataFrame
    """Every sample's measured columns, sorted by the order of the sweep's cells and then by sample number."""
    rows: Mapping[Cell, slice]
    """The range of rows in `measured` that belongs to each cell."""
    parts: Sequence[Path]
    locations: pd.DataFrame
    """For each row of `measured`, the index of its file in `parts` and its row within that file."""

    def traces_of(self, positions: Sequence[int]) -> dict[int, Trace]:
        """Returns the packet traces of these rows of `measured`. A row that has no trace is left out."""
        old_parts = set(self.manifest.format_1_parts)
        return {
            rows[row]: trace
            for path, rows in self._rows_by_part(positions).items()
            for row, trace in read_traces(path, rows, has_checksum=path.name not in old_parts).items()
        }

    def page_loads_of(self, cells: Iterable[Cell], most: int | None = None) -> dict[int, PageLoad]:
        """Returns the page loads of each cell's first samples, by their rows in `measured`."""
        positions = range(len(self.measured))
        counts = {
            at: cell[REQUESTS] for cell in cells if cell.page for at in positions[self.rows[cell]][:most]
        }
        return {
            rows[row]: load
            for path, rows in self._rows_by_part(list(counts)).items()
            for row, load in read_page_loads(path, {row: counts[at] for row, at in rows.items()}).items()
        }

    def _rows_by_part(self, positions: Sequence[int]) -> dict[Path, dict[int, int]]:
        """Groups rows of `measured` by their file, in which each is found by its row there."""
        by_part: dict[Path, dict[int, int]] = {}
        locations: list[tuple[int, int]] = self.locations.to_numpy()[list(positions)].tolist()
        for position, (part, row) in zip(positions, locations, strict=True):
            by_part.setdefault(self.parts[part], {})[row] = position
        return by_part

    def samples_of(self, cells: Sequence[Cell]) -> pd.DataFrame:
        """Returns the samples of these cells with all columns, as `export` prints them."""
        numbers = np.arange(len(self.measured))
        rows = [numbers[self.rows[cell]] for cell in cells]
        described = _cell_columns_frame((cell, self.chain_info[cell]) for cell in cells)
        owners = np.repeat(np.arange(len(cells)), [len(cell_rows) for cell_rows in rows])
        halves = described.take(owners), self.measured.take(np.concatenate(rows))
        frame = pd.concat([half.reset_index(drop=True) for half in halves], axis=1)
        if not cells[0].draws or frame.empty:
            return frame
        drawn = pd.DataFrame(map(drawn_columns, (cells[int(owner)] for owner in owners), frame["sample"]))
        return frame.assign(**{name: drawn[name] for name in drawn.columns}).astype(OPTIONAL_CELL_COUNTS)


def read_results(folder: str | os.PathLike[str]) -> Results:
    folder = Path(folder)
    # The parts are listed before the manifest is read. A run that is still going updates the manifest before
    # it writes a part, so the manifest then covers every listed part.
    parts = _list_parts(folder)
    manifest = read_manifest(folder)
    *earlier, sweep = (
        _stored_sweep(folder, manifest, document) for document in (*manifest.earlier_sweeps, manifest.sweep)
    )
    chain_info = stored_chain_info(folder, manifest, sweep.cells)

    measured = _read_parts(parts, manifest, sweep, earlier)
    positions, numbers = measured.pop("position").to_numpy(), measured["sample"].to_numpy()
    if (positions < 0).any():
        raise InputError(f"{folder} holds samples of cells that its sweep lacks: were two runs mixed?")
    draws = sweep.cells[0].draws
    if not _has_values_in_range(measured) or (draws and (numbers >= draws.count).any()):
        raise InputError(f"{folder} is damaged: it holds samples with numbers or times that no run gives")
    order = np.lexsort((numbers, positions))
    if ((np.diff(positions[order]) == 0) & (np.diff(numbers[order]) == 0)).any():
        raise InputError(f"{folder} holds some samples twice: was a file in {SAMPLES_FOLDER}/ copied?")
    starts = np.searchsorted(positions[order], np.arange(len(sweep.cells) + 1))
    rows = {cell: slice(starts[index], starts[index + 1]) for index, cell in enumerate(sweep.cells)}
    measured = measured.take(order).reset_index(drop=True)
    locations = pd.DataFrame({name: measured.pop(name) for name in _LOCATION_COLUMNS})
    return Results(folder, manifest, sweep, chain_info, measured, rows, parts, locations)


def _has_values_in_range(measured: pd.DataFrame) -> bool:
    ok = measured["outcome"] == "ok"
    return (
        bool(measured["sample"].between(0, _MAX_SAMPLE_NUMBER).all())
        and all(((measured[f"{name}_ms"] > 0) | ~ok).all() for name in ("handshake", "ttlb"))
        and not any((measured[name] <= 0).any() for name in ("connect_ms", "ttfb_ms"))
        and not any(
            (measured[name].abs() > _MAX_TIME_MS).any() for name in _MEASURED_NAMES if name.endswith("_ms")
        )
    )


def _stored_sweep(folder: Path, manifest: Manifest, document: Mapping[str, object]) -> Sweep:
    try:
        table = Table(with_public_names_only(document), f"{folder / FILE_NAME}: sweep.")
        return read_sweep(manifest.name, table, Path())
    except InputError as error:
        raise InputError(f"{error}\nIf a newer pqttlb wrote these results, upgrade this one") from None


def _cell_columns_frame(cells: Iterable[tuple[Cell, ChainInfo | None]]) -> pd.DataFrame:
    described = pd.DataFrame([cell_columns(*each) for each in cells], columns=CELL_COLUMNS)
    return described.astype(OPTIONAL_CELL_COUNTS)


def _list_parts(folder: Path) -> list[Path]:
    try:
        paths = list((folder / SAMPLES_FOLDER).iterdir())
    except OSError as error:
        # If the folder is no results folder at all, reading the manifest raises the clearer error.
        read_manifest(folder)
        raise InputError(f"{folder / SAMPLES_FOLDER}: cannot read it: {error.strerror}") from None
    return sorted(path for path in paths if path.suffix == ".parquet" and path.name[0] != ".")


def _read_parts(parts: list[Path], manifest: Manifest, sweep: Sweep, earlier: list[Sweep]) -> pd.DataFrame:
    """Returns the measured columns of all parts, and the `position` of each sample's cell in the sweep, or -1
    if it has none.
    """
    by_resume_key = {cell.resume_key: position for position, cell in enumerate(sweep.cells)}
    # A cell's id changes when a value in its profile is extended to a list, so the ids of earlier batches are
    # mapped too.
    by_id = {
        cell.id: by_resume_key.get(cell.resume_key, -1) for each in (*earlier, sweep) for cell in each.cells
    }
    known, positions = pd.Index(list(by_id)), np.array([*by_id.values(), -1])

    def to_frame(chunk: pa.Table) -> pd.DataFrame:
        frame = chunk.to_pandas()  # pyright: ignore[reportUnknownMemberType]
        found = positions[known.get_indexer(pd.Index(frame["cell_id"]))]
        return frame.drop(columns="cell_id").astype(_OPTIONAL_COUNTS).assign(position=found).copy()

    return pd.concat(
        map(to_frame, _read_in_chunks(parts, _make_part_reader(manifest, sweep))), ignore_index=True
    )


def _read_in_chunks(parts: list[Path], read_part: Callable[[Path], pa.Table]) -> Iterator[pa.Table]:
    """Yields the parts a hundred at a time, so that all samples are never in memory twice, as Arrow tables
    and as a frame.
    """
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        for start in range(0, len(parts) or 1, _PARTS_PER_CHUNK):
            tables = list(pool.map(read_part, parts[start : start + _PARTS_PER_CHUNK]))
            counts = np.array([len(table) for table in tables], dtype=np.int32)
            numbers = np.repeat(np.arange(start, start + len(tables), dtype=np.int32), counts)
            first_rows = np.repeat(counts.cumsum(dtype=np.int32) - counts, counts)
            rows = np.arange(counts.sum(), dtype=np.int32) - first_rows
            chunk = pa.concat_tables([_READ_SCHEMA.empty_table(), *tables])
            yield chunk.append_column("part", pa.array(numbers)).append_column("row", pa.array(rows))


def _make_part_reader(manifest: Manifest, sweep: Sweep) -> Callable[[Path], pa.Table]:
    old_parts, link_names = set(manifest.format_1_parts), {link.name for link in sweep.links}
    labels = {host.machine: host.name for host in manifest.hosts}

    @cache
    def host_label(name: str) -> str:
        return labels.get(machine_digest(name, "", manifest.started), "unknown")

    def read_part(path: Path) -> pa.Table:
        try:
            table = read_table(path, has_checksum=not (is_old := path.name in old_parts))
            return _conform_to_schema(migrated_part(table, link_names, host_label) if is_old else table)
        except CORRUPTION_ERRORS as error:
            raise damaged_file_error(path, error) from None

    return read_part


def _conform_to_schema(table: pa.Table) -> pa.Table:
    for name in _ADDED_AFTER_FORMAT_1:
        if name not in table.schema.names:
            table = table.append_column(name, pa.nulls(len(table)))
    table = table.select(_READ_SCHEMA.names)
    if gaps := [name for name in _NEVER_NULL if table[name].null_count]:
        raise ValueError(f"it lacks a {gaps[0]}")
    table = table if table.schema == _READ_SCHEMA else table.cast(_READ_SCHEMA)
    table.validate(full=True)
    return table
