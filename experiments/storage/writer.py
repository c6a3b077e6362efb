"""Writes a results folder as a run goes, or goes on with one."""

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
from .columns import MEASURED_COLUMNS, SCHEMA, describe_cell
from .folder import check_unused, holds_results, locked, write_atomically
from .hosts import StoredHost, add_stored_host
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest
from .resume import ResumeState, find_resume_state
from .stored_file import encode_table
from .stored_traces import TRACES_FOLDER, encode_traces

CAPTURES_FOLDER = "captures"
# The most finished work that `kill -9` can lose.
_PART_EVERY_S = 3.0


class CompletedSample(NamedTuple):
    cell: Cell
    number: int
    redone: bool
    measurement: Measurement
    host: str


@dataclass(frozen=True)
class _Part:
    number: int
    opened_s: float = field(default_factory=time.monotonic)
    rows: list[CompletedSample] = field(default_factory=list[CompletedSample])


class ResultsWriter:
    """It writes nothing before its first host, so a testbed that does not start leaves no folder."""

    def __init__(
        self,
        folder: Path,
        state: ResumeState,
        chain_info: Mapping[Cell, ChainInfo],
        at_end: ExitStack,
        is_locked: bool,
    ) -> None:
        self.pending_by_cell = state.pending_by_cell
        self._folder, self._at_end, self._is_locked = folder, at_end, is_locked
        self._manifest = state.manifest
        self._minted = chain_info
        # A part of format 1 keeps its name even if it has been moved away.
        taken = (*(path.name for path in folder.glob(f"{SAMPLES_FOLDER}/*")), *state.manifest.format_1_parts)
        names = (re.fullmatch(r"part-(\d+)\.parquet", name) for name in taken)
        self._part = _Part(max((int(name[1]) for name in names if name), default=-1) + 1)

    def add_host(self, host: Host) -> str:
        """Returns the label that its samples carry."""
        if not self._is_locked:
            self._at_end.enter_context(locked(self._folder))
            self._is_locked = True
            check_unused(self._folder)
        hosts, name = add_stored_host(self._manifest.hosts, StoredHost(**vars(host)), self._manifest.started)
        self._publish(self._manifest.model_copy(update={"hosts": hosts}))
        return name

    def add(self, sample: CompletedSample) -> None:
        self._part.rows.append(sample)

    def store_if_due(self) -> None:
        if time.monotonic() - self._part.opened_s >= _PART_EVERY_S:
            self.store()

    def store(self) -> None:
        """Safe to call again after an interruption at any point: the rows keep their part's name."""
        if (part := self._part).rows:
            name = f"part-{part.number:06}.parquet"
            # First, so that a stored sample has all that belongs to it.
            self._store_traces(part, self._folder / TRACES_FOLDER / name)
            write_atomically(self._folder / SAMPLES_FOLDER / name, self._encode(part))
            self._part = _Part(part.number + 1)

    def finish(self) -> None:
        self.store()
        self._publish(self._manifest.model_copy(update={"finished": True}))

    def _store_traces(self, part: _Part, path: Path) -> None:
        traces = {row: trace for row, sample in enumerate(part.rows) if (trace := sample.measurement.trace)}
        # One that is there already is from a run that was killed before it stored this part.
        if traces or path.exists():
            write_atomically(path, encode_traces(traces))
        for row, trace in traces.items():
            if trace.capture:
                # It holds the connection's secrets, and the names of its certificates.
                write_atomically(
                    self._folder / _capture_name(part.rows[row].cell, part.rows[row].number),
                    trace.capture,
                    mode=0o600,
                )

    def _publish(self, manifest: Manifest) -> None:
        write_atomically(
            self._folder / FILE_NAME, manifest.model_dump_json(indent=2, by_alias=True).encode() + b"\n"
        )
        self._manifest = manifest

    def _encode(self, part: _Part) -> bytes:
        cells = {sample.cell for sample in part.rows}
        described = {cell: describe_cell(cell, self._minted[cell]) for cell in cells}
        rows = [
            {
                **described[cell],
                **{column.name: column.take(measurement) for column in MEASURED_COLUMNS},
                **{"sample": number, "batch": self._manifest.batch, "redone": redone, "host": host},
                "capture": _capture_name(cell, number)
                if measurement.trace and measurement.trace.capture
                else None,
            }
            for cell, number, redone, measurement, host in part.rows
        ]
        # Parts are small and many. Without these, they take half the room and half the time to open.
        return encode_table(pa.Table.from_pylist(rows, SCHEMA), store_schema=False, use_dictionary=False)


def _capture_name(cell: Cell, number: int) -> str:
    profile = re.sub(r"[^\w-]+", "_", cell.profile)[:40]
    digest = hashlib.sha256(cell.seed_key.encode()).hexdigest()[:10]
    return f"{CAPTURES_FOLDER}/{profile}-{digest}-{number}.pcapng"


@contextmanager
def write_results(
    folder: Path, sweep: Sweep, chain_info: Mapping[Cell, ChainInfo], *, resume: bool = False
) -> Generator[ResultsWriter]:
    """However the block ends, the samples added in it are stored."""
    with ExitStack() as at_end:
        if resuming := resume and holds_results(folder):
            at_end.enter_context(locked(folder))
        writer = ResultsWriter(
            folder,
            find_resume_state(folder, sweep, chain_info, resume=resuming),
            chain_info,
            at_end,
            resuming,
        )
        at_end.callback(writer.store)
        yield writer
