"""Reads a results folder. Reading needs no testbed, and runs nothing that the folder names."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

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
from .columns import CELL_COLUMNS, OPTIONAL_CELL_COUNTS, cell_columns, drawn_columns
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest, read_manifest, stored_chain_info
from .parts import MEASURED_NAMES, list_parts, read_in_chunks
from .stored_connections import read_page_loads
from .stored_traces import read_traces

# A failed connection lacks these counts, so they need a nullable type, or pandas would turn them into floats.
_OPTIONAL_COUNTS = dict.fromkeys((*HANDSHAKE_COUNTS, "retransmits"), "Int64")
_LOCATION_COLUMNS = ("part", "row")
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
    """Each cell's range of rows in `measured`. A group of `read_in_groups` has only its own cells."""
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
        positions, ttlb_ms = (
            range(len(self.measured)),
            self.measured["ttlb_ms"].to_numpy(float, na_value=np.nan),
        )
        counts = {
            at: (cell[REQUESTS], ttlb_ms.item(at))
            for cell in cells
            if cell.page
            for at in positions[self.rows[cell]][:most]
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

    def samples_by_owner(self, cells: Sequence[Cell]) -> tuple[pd.DataFrame, NDArray[np.int64], pd.DataFrame]:
        """Returns a row that describes each cell, each sample's index among those, and its own row."""
        numbers = np.arange(len(self.measured))
        rows = [numbers[self.rows[cell]] for cell in cells]
        described = _cell_columns_frame((cell, self.chain_info[cell]) for cell in cells)
        owners = np.repeat(np.arange(len(cells)), [len(cell_rows) for cell_rows in rows])
        return described, owners, self.measured.take(np.concatenate(rows))

    def samples_of(self, cells: Sequence[Cell]) -> pd.DataFrame:
        """Returns the samples of these cells with all columns, as `export` prints them."""
        described, owners, measured = self.samples_by_owner(cells)
        halves = described.take(owners), measured
        frame = pd.concat([half.reset_index(drop=True) for half in halves], axis=1)
        if not cells[0].draws or frame.empty:
            return frame
        drawn = pd.DataFrame(map(drawn_columns, (cells[int(owner)] for owner in owners), frame["sample"]))
        return frame.assign(**{name: drawn[name] for name in drawn.columns}).astype(OPTIONAL_CELL_COUNTS)


@dataclass(frozen=True)
class ResultsFolder:
    """A results folder whose manifest has been read, and whose samples have not."""

    path: Path
    manifest: Manifest
    sweep: Sweep
    earlier_sweeps: Sequence[Sweep]
    chain_info: Mapping[Cell, ChainInfo]
    parts: Sequence[Path]

    def chunks(self) -> Iterator[pa.Table]:
        return read_in_chunks(self.path, self.parts, self.manifest, self.sweep, self.earlier_sweeps)

    def read_all(self) -> Results:
        return results_from_chunks(self, self.chunks(), range(len(self.sweep.cells)))


def open_results(folder: str | os.PathLike[str]) -> ResultsFolder:
    folder = Path(folder)
    # The parts are listed before the manifest is read. A run that is still going updates the manifest before
    # it writes a part, so the manifest then covers every listed part.
    parts = list_parts(folder)
    manifest = read_manifest(folder)
    *earlier, sweep = (
        _stored_sweep(folder, manifest, document) for document in (*manifest.earlier_sweeps, manifest.sweep)
    )
    chain_info = stored_chain_info(folder, manifest, sweep.cells)
    return ResultsFolder(folder, manifest, sweep, earlier, chain_info, parts)


def read_results(folder: str | os.PathLike[str]) -> Results:
    return open_results(folder).read_all()


def results_from_chunks(stored: ResultsFolder, chunks: Iterable[pa.Table], cells: range) -> Results:
    """Returns the results of a range of the sweep's cells, from chunks that hold all of their samples."""
    folder, sweep = stored.path, stored.sweep
    # Each chunk is converted as it comes, so that all samples are never in memory as tables and as a frame.
    frames = (chunk.to_pandas().astype(_OPTIONAL_COUNTS).copy() for chunk in chunks)  # pyright: ignore
    measured = pd.concat(frames, ignore_index=True)
    positions, numbers = measured.pop("position").to_numpy(), measured["sample"].to_numpy()
    draws = sweep.cells[0].draws
    if not _has_values_in_range(measured) or (draws and (numbers >= draws.count).any()):
        raise InputError(f"{folder} is damaged: it holds samples with numbers or times that no run gives")
    order = np.lexsort((numbers, positions))
    if ((np.diff(positions[order]) == 0) & (np.diff(numbers[order]) == 0)).any():
        raise InputError(f"{folder} holds some samples twice: was a file in {SAMPLES_FOLDER}/ copied?")
    starts = np.searchsorted(positions[order], np.arange(cells.start, cells.stop + 1))
    rows = {sweep.cells[at]: slice(*ends) for at, ends in zip(cells, pairwise(starts.tolist()), strict=True)}
    measured = measured.take(order).reset_index(drop=True)
    locations = pd.DataFrame({name: measured.pop(name) for name in _LOCATION_COLUMNS})
    return Results(folder, stored.manifest, sweep, stored.chain_info, measured, rows, stored.parts, locations)


def _has_values_in_range(measured: pd.DataFrame) -> bool:
    ok = measured["outcome"] == "ok"
    return (
        bool(measured["sample"].between(0, _MAX_SAMPLE_NUMBER).all())
        and all(((measured[f"{name}_ms"] > 0) | ~ok).all() for name in ("handshake", "ttlb"))
        and not any((measured[name] <= 0).any() for name in ("connect_ms", "ttfb_ms"))
        and not any(
            (measured[name].abs() > _MAX_TIME_MS).any() for name in MEASURED_NAMES if name.endswith("_ms")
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
