"""Reads a results folder. It needs no testbed, and runs nothing that the folder holds."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from .columns import CELL_COLUMNS, IDENTITY_COLUMNS, OPTIONAL_CELL_COUNTS, SCHEMA, describe_cell
from .document import read_sweep
from .errors import InputError
from .manifest import FILE_NAME, Manifest, read_manifest
from .sweep import Cell, Sweep
from .table import Table

SAMPLES_FOLDER = "samples"
# Counts that a failed connection lacks. Plain integers cannot be null, and would turn into floats.
_OPTIONAL_COUNTS = {"handshake_bytes_up": "Int64", "handshake_bytes_down": "Int64", **OPTIONAL_CELL_COUNTS}


@dataclass(frozen=True)
class Results:
    folder: Path
    manifest: Manifest
    sweep: Sweep
    chain_bytes: Mapping[Cell, int]
    samples: pd.DataFrame
    """In the order of the sweep's cells, then by number."""
    rows: Mapping[Cell, slice]

    def samples_of(self, cells: Iterable[Cell]) -> pd.DataFrame:
        wanted = np.zeros(len(self.samples), dtype=bool)
        for cell in cells:
            wanted[self.rows[cell]] = True
        return self.samples[wanted].reset_index(drop=True)


def read_results(folder: str | os.PathLike[str]) -> Results:
    folder = Path(folder)
    manifest = read_manifest(folder)
    sweep = read_sweep(manifest.name, Table(manifest.sweep, f"{folder / FILE_NAME}: sweep."))
    sizes = {(chain.profile, chain.variant): chain.chain_bytes for chain in manifest.chains}
    if any((cell.profile, cell.variant) not in sizes for cell in sweep.cells):
        raise InputError(f"{folder / FILE_NAME} is damaged: its chains are not those of its sweep")
    chain_bytes = {cell: sizes[cell.profile, cell.variant] for cell in sweep.cells}

    samples = _read_parts(folder / SAMPLES_FOLDER)
    positions = _cell_positions(samples, chain_bytes)
    if (positions < 0).any():
        raise InputError(f"{folder} holds samples of cells that its sweep lacks: were two runs mixed?")
    numbers = samples["sample"].to_numpy()
    order = np.lexsort((numbers, positions))
    if ((np.diff(positions[order]) == 0) & (np.diff(numbers[order]) == 0)).any():
        raise InputError(f"{folder} holds some samples twice: was a file in {SAMPLES_FOLDER}/ copied?")
    starts = np.searchsorted(positions[order], np.arange(len(sweep.cells) + 1))
    rows = {cell: slice(starts[index], starts[index + 1]) for index, cell in enumerate(sweep.cells)}
    return Results(folder, manifest, sweep, chain_bytes, samples.take(order).reset_index(drop=True), rows)


def _read_parts(folder: Path) -> pd.DataFrame:
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".parquet" and path.name[0] != ".")
    except OSError as error:
        raise InputError(f"{folder}: cannot read it: {error.strerror}") from None
    table = pa.concat_tables([SCHEMA.empty_table(), *map(_read_part, paths)])
    return table.to_pandas().astype(_OPTIONAL_COUNTS)  # pyright: ignore[reportUnknownMemberType]


def _read_part(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as part:
            return part.read().select(SCHEMA.names).cast(SCHEMA)  # pyright: ignore[reportUnknownMemberType]
    except (OSError, KeyError, pa.ArrowException) as error:
        raise InputError(
            f"{path} is damaged ({error}): restore it, or move it away to read the rest"
        ) from None


def _cell_positions(samples: pd.DataFrame, chain_bytes: Mapping[Cell, int]) -> NDArray[np.intp]:
    """For each sample, the position of its cell in the sweep, or -1."""
    cells = pd.DataFrame(
        [describe_cell(cell, size) for cell, size in chain_bytes.items()], columns=CELL_COLUMNS
    )

    def identities(frame: pd.DataFrame) -> pd.MultiIndex:
        # A null matches nothing, not even itself.
        known = frame[list(IDENTITY_COLUMNS)].astype(OPTIONAL_CELL_COUNTS)
        return pd.MultiIndex.from_frame(known.fillna(dict.fromkeys(OPTIONAL_CELL_COUNTS, -1)))

    return identities(cells).get_indexer(identities(samples))
