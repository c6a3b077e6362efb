"""Writes the samples of a run to its results folder, a few seconds' worth in each Parquet file."""

import hashlib
import re
import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ...testbed.hosts.host import Host
from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..sweeps.sweep import Sweep
from .columns import MEASURED_COLUMNS, SCHEMA, cell_columns, drawn_columns
from .folder import check_folder_is_unused, holds_results, lock_folder, write_atomically
from .hosts import StoredHost, add_stored_host
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest, ProfileChains, profile_chains_key
from .resume import ResumeState, find_resume_state
from .stored_connections import CONNECTIONS_FOLDER, encode_page_loads
from .stored_file import encode_table
from .stored_traces import TRACES_FOLDER, encode_traces

CAPTURES_FOLDER = "captures"
# Finished samples are written at this interval, so `kill -9` loses no more than this much work.
_PART_INTERVAL_S = 3.0


class CompletedSample(NamedTuple):
    """A measured sample with its cell, its number and the label of its host. It becomes one stored row."""

    cell: Cell
    number: int
    redone: bool
    measurement: Measurement
    host: str

    @property
    def capture_path(self) -> str:
        profile = re.sub(r"[^\w-]+", "_", self.cell.profile)[:40]
        digest = hashlib.sha256(self.cell.random_seed_text.encode()).hexdigest()[:10]
        return f"{CAPTURES_FOLDER}/{profile}-{digest}-{self.number}.pcapng"

    def columns(self, batch: int) -> dict[str, object]:
        """Returns all columns of the sample's row except those that describe its cell."""
        trace = self.measurement.trace
        row = {column.name: column.value_of(self.measurement) for column in MEASURED_COLUMNS}
        row |= {"sample": self.number, "batch": batch, "redone": self.redone, "host": self.host}
        return row | {"capture": self.capture_path if trace and trace.capture else None}


@dataclass(frozen=True)
class _UnwrittenPart:
    """The samples that are waiting to be written as the next numbered Parquet file."""

    number: int
    opened_s: float = field(default_factory=time.monotonic)
    rows: list[CompletedSample] = field(default_factory=list[CompletedSample])


class ResultsWriter:
    """Appends samples to a results folder. It writes nothing until a host is added, so a testbed that fails
    to start leaves no folder.
    """

    def __init__(
        self,
        folder: Path,
        state: ResumeState,
        chain_info: Mapping[Cell, ChainInfo],
        stack: ExitStack,
        is_locked: bool,
    ) -> None:
        self.pending_by_cell = state.pending_by_cell
        self._folder, self._stack, self._is_locked = folder, stack, is_locked
        self._manifest = state.manifest
        self._chain_info = chain_info
        # The name of a format 1 part is never reused, even if the part was moved away, because the manifest
        # lists it as format 1.
        taken = (*(path.name for path in folder.glob(f"{SAMPLES_FOLDER}/*")), *state.manifest.format_1_parts)
        names = (re.fullmatch(r"part-(\d+)\.parquet", name) for name in taken)
        self._part = _UnwrittenPart(max((int(name[1]) for name in names if name), default=-1) + 1)

    def add_host(self, host: Host) -> str:
        """Records a host in the manifest, and returns the anonymous label that its samples carry."""
        if not self._is_locked:
            self._stack.enter_context(lock_folder(self._folder))
            self._is_locked = True
            check_folder_is_unused(self._folder)
        hosts, name = add_stored_host(self._manifest.hosts, StoredHost(**vars(host)), self._manifest.started)
        self._write_manifest(self._manifest.model_copy(update={"hosts": hosts}))
        return name

    def add_sample(self, sample: CompletedSample) -> None:
        self._part.rows.append(sample)

    def flush_if_due(self) -> None:
        if time.monotonic() - self._part.opened_s >= _PART_INTERVAL_S:
            self.flush()

    def flush(self) -> None:
        """Writes the waiting samples. After an interruption it can safely be called again, because they keep
        their file name.
        """
        if (part := self._part).rows:
            name = f"part-{part.number:06}.parquet"
            self._record_rebuilt_chains(part)
            # The traces are written first, so a sample that is stored never lacks its trace.
            self._store_traces(part, self._folder / TRACES_FOLDER / name)
            self._store_page_loads(part, self._folder / CONNECTIONS_FOLDER / name)
            write_atomically(self._folder / SAMPLES_FOLDER / name, self._encode_part(part))
            self._part = _UnwrittenPart(part.number + 1)

    def mark_run_finished(self) -> None:
        self.flush()
        self._write_manifest(self._manifest.model_copy(update={"finished": True}))

    def _record_rebuilt_chains(self, part: _UnwrittenPart) -> None:
        """Updates the manifest of a run that began with a chain file and goes on with a rebuilt stand-in."""
        rebuilt = {
            profile_chains_key(cell): ProfileChains.from_cell(cell, info)
            for cell in {sample.cell for sample in part.rows}
            if (info := self._chain_info[cell]).is_rebuilt
        }
        old = self._manifest.chains
        if rebuilt and (chains := [rebuilt.get(entry.key, entry) for entry in old]) != old:
            self._write_manifest(self._manifest.model_copy(update={"chains": chains}))

    def _store_traces(self, part: _UnwrittenPart, path: Path) -> None:
        traces = {row: trace for row, sample in enumerate(part.rows) if (trace := sample.measurement.trace)}
        # A traces file that exists already was left by a run that was killed before it wrote the part, and
        # must be replaced.
        if traces or path.exists():
            write_atomically(path, encode_traces(traces))
        for row, trace in traces.items():
            if trace.capture:
                # Only its owner may read a capture, because it holds the TLS secrets and the names in the
                # certificates.
                write_atomically(self._folder / part.rows[row].capture_path, trace.capture, mode=0o600)

    def _store_page_loads(self, part: _UnwrittenPart, path: Path) -> None:
        loads = {row: load for row, sample in enumerate(part.rows) if (load := sample.measurement.page_load)}
        if loads or path.exists():
            write_atomically(path, encode_page_loads(loads))

    def _write_manifest(self, manifest: Manifest) -> None:
        write_atomically(
            self._folder / FILE_NAME, manifest.model_dump_json(indent=2, by_alias=True).encode() + b"\n"
        )
        self._manifest = manifest

    def _encode_part(self, part: _UnwrittenPart) -> bytes:
        cells = {sample.cell for sample in part.rows}
        described = {cell: cell_columns(cell, self._chain_info[cell]) for cell in cells}
        rows = [
            described[sample.cell]
            | drawn_columns(sample.cell, sample.number)
            | sample.columns(self._manifest.batch)
            for sample in part.rows
        ]
        own = [name for name in rows[0] if name not in SCHEMA.names]
        schema = pa.unify_schemas([SCHEMA, pa.schema(dict.fromkeys(own, pa.string()))])
        # Parts are small and many. Without the Arrow schema and dictionaries, they take half the space and
        # half the time to open.
        return encode_table(pa.Table.from_pylist(rows, schema), store_schema=False, use_dictionary=False)


@contextmanager
def open_results_writer(
    folder: Path, sweep: Sweep, chain_info: Mapping[Cell, ChainInfo], *, resume: bool = False
) -> Generator[ResultsWriter]:
    """Yields a writer for the folder. The samples that were added are stored however the block ends."""
    with ExitStack() as stack:
        if resuming := resume and holds_results(folder):
            stack.enter_context(lock_folder(folder))
        state = find_resume_state(folder, sweep, chain_info, resume=resuming)
        writer = ResultsWriter(folder, state, chain_info, stack, resuming)
        stack.callback(writer.flush)
        yield writer
