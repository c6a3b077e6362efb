"""Reads a results folder one group of cells at a time, so that memory does not grow with the samples.

The parts hold the samples in the order in which they finished. So they are first sorted into their groups in
a temporary file.
"""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedRandom
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa

from ...testbed.errors import HostError
from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from .results import Results, ResultsFolder, results_from_chunks

_SAMPLES_PER_GROUP = 50_000


def read_in_groups(stored: ResultsFolder, cells: Sequence[Cell]) -> Iterator[tuple[Results, list[Cell]]]:
    """Yields the results of each group that has any of the cells, and those cells, in the sweep's order."""
    starts, wanted = _group_starts(stored.sweep), set(cells)
    groups = [range(start, stop) for start, stop in pairwise(starts)]
    chosen = [[cell for cell in stored.sweep.cells[g.start : g.stop] if cell in wanted] for g in groups]
    with _temporary_file() as file:
        # Each group has the file offsets of its samples from each chunk, which are an Arrow stream each.
        offsets = [list[int]() for _ in groups]
        for chunk in stored.chunks():
            order = np.argsort(positions := chunk["position"].to_numpy())
            ordered, bounds = chunk.take(order), np.searchsorted(positions[order], starts)
            for index, (start, stop) in enumerate(pairwise(bounds.tolist())):
                if chosen[index] and (stop > start or not offsets[index]):
                    offsets[index].append(file.tell())
                    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
                    with pa.ipc.new_stream(file, ordered.schema, options=options) as stream:
                        stream.write_table(ordered.slice(start, stop - start))

        def read_piece(offset: int) -> pa.Table:
            file.seek(offset)
            return pa.ipc.open_stream(file).read_all()

        for group, its_cells, its_offsets in zip(groups, chosen, offsets, strict=True):
            if its_cells:
                table = pa.concat_tables(map(read_piece, its_offsets))
                yield results_from_chunks(stored, [table], group), its_cells


@contextmanager
def _temporary_file() -> Generator[BufferedRandom]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise HostError(
            f"cannot write a temporary file ({error.strerror or error}): make room, or set TMPDIR"
        ) from None


def _group_starts(sweep: Sweep) -> list[int]:
    """Returns the position of each group's first cell, and then the number of cells.

    Cells that differ only in their profile stay together, because a cell's warnings depend on its baseline.
    """
    starts, position = [0], 0
    for _, alike in groupby(sweep.cells, lambda cell: cell.key_without_profile):
        count = len(list(alike))
        if position > starts[-1] and (position + count - starts[-1]) * sweep.samples > _SAMPLES_PER_GROUP:
            starts.append(position)
        position += count
    return [*starts, position]
