"""Reads a results folder. It needs no testbed, and runs nothing that the folder holds."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...testbed.traces import Trace
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..sweeps.document import read_sweep, without_programs
from ..sweeps.sweep import Sweep
from ..values.metrics import HANDSHAKE_COUNTS, STAGES
from ..values.table import Table
from .columns import CELL_COLUMNS, OPTIONAL_CELL_COUNTS, SCHEMA, describe_cell
from .format_1 import FORMAT_1_COLUMNS, migrated_part
from .hosts import machine_digest
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest, chains_key, read_manifest
from .stored_file import CORRUPTION_ERRORS, damaged, read_table
from .stored_traces import read_traces

_MEASURED = [name for name in SCHEMA.names if name not in CELL_COLUMNS]
_READ = SCHEMA.empty_table().select(["cell_id", *_MEASURED]).schema
# Counts that a failed connection lacks. Plain integers cannot be null, and would turn into floats.
_OPTIONAL_COUNTS = dict.fromkeys((*HANDSHAKE_COUNTS, "retransmits"), "Int64")
_NEVER_NULL = ("cell_id", "sample", "batch", "redone", "outcome", "queue_drops", "host")
# A part that is older than a measurement lacks it.
_NEWER = [name for name in _MEASURED if name not in FORMAT_1_COLUMNS]
_PLACES = ("part", "row")
_CHUNK_PARTS = 100
_READERS = 2
_MOST_NUMBER, _MOST_MS = 10**8, 10**8


@dataclass(frozen=True)
class Results:
    folder: Path
    manifest: Manifest
    sweep: Sweep
    chain_info: Mapping[Cell, ChainInfo]
    measured: pd.DataFrame
    """The columns that do not describe a cell. In the order of the sweep's cells, then by number."""
    rows: Mapping[Cell, slice]
    parts: Sequence[Path]
    places: pd.DataFrame
    """For each of `measured`, the number of its `part`, and its `row` in that."""

    def traces_of(self, positions: Sequence[int]) -> dict[int, Trace]:
        """Of those among these rows of `measured` that have one."""
        by_part: dict[int, dict[int, int]] = {}
        old_parts = set(self.manifest.format_1_parts)
        for position, (part, row) in zip(
            positions, self.places.to_numpy()[list(positions)].tolist(), strict=True
        ):
            by_part.setdefault(part, {})[row] = position
        return {
            rows[row]: trace
            for part, rows in by_part.items()
            for path in [self.parts[part]]
            for row, trace in read_traces(path, rows, has_checksum=path.name not in old_parts).items()
        }

    def samples_of(self, cells: Sequence[Cell]) -> pd.DataFrame:
        """With every column."""
        numbers = np.arange(len(self.measured))
        rows = [numbers[self.rows[cell]] for cell in cells]
        described = _describe((cell, self.chain_info[cell]) for cell in cells)
        owners = np.repeat(np.arange(len(cells)), [len(own) for own in rows])
        halves = described.take(owners), self.measured.take(np.concatenate(rows))
        return pd.concat([half.reset_index(drop=True) for half in halves], axis=1)


def read_results(folder: str | os.PathLike[str]) -> Results:
    folder = Path(folder)
    # Before the manifest, which a run that is still going writes before any part that needs it.
    parts = _list_parts(folder)
    manifest = read_manifest(folder)
    *earlier, sweep = (
        _stored_sweep(folder, manifest, document) for document in (*manifest.earlier_sweeps, manifest.sweep)
    )
    try:
        stored = {chains.key: chains.info for chains in manifest.chains}
        chain_info = {cell: stored[chains_key(cell)] for cell in sweep.cells}
    except (KeyError, InputError):
        raise InputError(f"{folder / FILE_NAME} is damaged: its chains are not those of its sweep") from None

    measured = _read_parts(parts, manifest, sweep, earlier)
    positions, numbers = measured.pop("position").to_numpy(), measured["sample"].to_numpy()
    if (positions < 0).any():
        raise InputError(f"{folder} holds samples of cells that its sweep lacks: were two runs mixed?")
    if not _is_possible(measured):
        raise InputError(f"{folder} is damaged: it holds samples with numbers or times that no run gives")
    order = np.lexsort((numbers, positions))
    if ((np.diff(positions[order]) == 0) & (np.diff(numbers[order]) == 0)).any():
        raise InputError(f"{folder} holds some samples twice: was a file in {SAMPLES_FOLDER}/ copied?")
    starts = np.searchsorted(positions[order], np.arange(len(sweep.cells) + 1))
    rows = {cell: slice(starts[index], starts[index + 1]) for index, cell in enumerate(sweep.cells)}
    measured = measured.take(order).reset_index(drop=True)
    places = pd.DataFrame({name: measured.pop(name) for name in _PLACES})
    return Results(folder, manifest, sweep, chain_info, measured, rows, parts, places)


def _is_possible(measured: pd.DataFrame) -> bool:
    ok = measured["outcome"] == "ok"
    return (
        bool(measured["sample"].between(0, _MOST_NUMBER).all())
        and all(((measured[f"{name}_ms"] > 0) | ~ok).all() for name in ("connect", *STAGES))
        and not any((measured[name].abs() > _MOST_MS).any() for name in _MEASURED if name.endswith("_ms"))
    )


def _stored_sweep(folder: Path, manifest: Manifest, document: Mapping[str, object]) -> Sweep:
    try:
        table = Table(without_programs(document), f"{folder / FILE_NAME}: sweep.")
        return read_sweep(manifest.name, table, Path())
    except InputError as error:
        raise InputError(f"{error}\nIf a newer pqttlb wrote these results, upgrade this one") from None


def _describe(cells: Iterable[tuple[Cell, ChainInfo | None]]) -> pd.DataFrame:
    described = pd.DataFrame([describe_cell(*each) for each in cells], columns=CELL_COLUMNS)
    return described.astype(OPTIONAL_CELL_COUNTS)


def _list_parts(folder: Path) -> list[Path]:
    try:
        paths = list((folder / SAMPLES_FOLDER).iterdir())
    except OSError as error:
        # A folder that holds no results at all has the better message.
        read_manifest(folder)
        raise InputError(f"{folder / SAMPLES_FOLDER}: cannot read it: {error.strerror}") from None
    return sorted(path for path in paths if path.suffix == ".parquet" and path.name[0] != ".")


def _read_parts(parts: list[Path], manifest: Manifest, sweep: Sweep, earlier: list[Sweep]) -> pd.DataFrame:
    """The measured columns, and the `position` of each sample's cell in the sweep, or -1."""
    by_meaning = {cell.resume_key: position for position, cell in enumerate(sweep.cells)}
    # A cell of an earlier batch has gained a variant since, if a value of its profile became a list.
    by_id = {
        cell.id: by_meaning.get(cell.resume_key, -1) for each in (*earlier, sweep) for cell in each.cells
    }
    known, positions = pd.Index(list(by_id)), np.array([*by_id.values(), -1])

    def reduced(chunk: pa.Table) -> pd.DataFrame:
        frame = chunk.to_pandas()  # pyright: ignore[reportUnknownMemberType]
        found = positions[known.get_indexer(pd.Index(frame["cell_id"]))]
        return frame[[*_MEASURED, *_PLACES]].astype(_OPTIONAL_COUNTS).assign(position=found).copy()

    return pd.concat(map(reduced, _chunks(parts, _part_reader(manifest, sweep))), ignore_index=True)


def _chunks(parts: list[Path], read_part: Callable[[Path], pa.Table]) -> Iterator[pa.Table]:
    """A few parts at a time, so that the samples are never in memory twice."""
    with ThreadPoolExecutor(_READERS) as pool:
        for start in range(0, len(parts) or 1, _CHUNK_PARTS):
            tables = list(pool.map(read_part, parts[start : start + _CHUNK_PARTS]))
            counts = np.array([len(table) for table in tables], dtype=np.int32)
            numbers = np.repeat(np.arange(start, start + len(tables), dtype=np.int32), counts)
            rows = np.arange(counts.sum(), dtype=np.int32) - np.repeat(
                counts.cumsum(dtype=np.int32) - counts, counts
            )
            chunk = pa.concat_tables([_READ.empty_table(), *tables])
            yield chunk.append_column("part", pa.array(numbers)).append_column("row", pa.array(rows))


def _part_reader(manifest: Manifest, sweep: Sweep) -> Callable[[Path], pa.Table]:
    old_parts, link_names = set(manifest.format_1_parts), {link.name for link in sweep.links}
    labels = {host.machine: host.name for host in manifest.hosts}

    @cache
    def label_of(name: str) -> str:
        return labels.get(machine_digest(name, "", manifest.started), "unknown")

    def read_part(path: Path) -> pa.Table:
        try:
            table = read_table(path, has_checksum=path.name not in old_parts)
            return _checked(migrated_part(table, link_names, label_of) if path.name in old_parts else table)
        except CORRUPTION_ERRORS as error:
            raise damaged(path, error) from None

    return read_part


def _checked(table: pa.Table) -> pa.Table:
    for name in _NEWER:
        if name not in table.schema.names:
            table = table.append_column(name, pa.nulls(len(table)))
    table = table.select(_READ.names)
    if gaps := [name for name in _NEVER_NULL if table[name].null_count]:
        raise ValueError(f"it lacks a {gaps[0]}")
    table = table if table.schema == _READ else table.cast(_READ)
    table.validate(full=True)
    return table
