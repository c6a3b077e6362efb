"""Writes a results folder as a run goes, or goes on with one."""

import hashlib
import re
import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from ...testbed.hosts.host import Host
from ...testbed.trial import Measurement
from ..sweeps.columns import MEASURED, SCHEMA, describe_cell
from ..sweeps.minted import Minted
from ..sweeps.sweep import Cell, Sweep
from .batches import Outset, find_outset
from .debts import Job
from .folder import check_unused, holds_results, locked, publish
from .hosts import with_host
from .manifest import FILE_NAME, SAMPLES_FOLDER, Manifest
from .stored_file import encode_table
from .stored_traces import TRACES_FOLDER, encode_traces

CAPTURES_FOLDER = "captures"
# The most finished work that `kill -9` can lose.
_PART_EVERY_S = 3.0


@dataclass(frozen=True)
class _Part:
    number: int
    opened_s: float = field(default_factory=time.monotonic)
    rows: list[tuple[Job, Measurement, str]] = field(default_factory=list[tuple[Job, Measurement, str]])


class Writer:
    """It writes nothing before its first host, so a testbed that does not start leaves no folder."""

    def __init__(
        self, folder: Path, outset: Outset, minted: Mapping[Cell, Minted], at_end: ExitStack, is_locked: bool
    ) -> None:
        self.debts = outset.debts
        self._folder, self._at_end, self._is_locked = folder, at_end, is_locked
        self._manifest = outset.manifest
        self._minted = minted
        # A part of format 1 keeps its name even if it has been moved away.
        taken = (*(path.name for path in folder.glob(f"{SAMPLES_FOLDER}/*")), *outset.manifest.format_1_parts)
        names = (re.fullmatch(r"part-(\d+)\.parquet", name) for name in taken)
        self._part = _Part(max((int(name[1]) for name in names if name), default=-1) + 1)

    def add_host(self, host: Host) -> str:
        """Returns the label that its samples carry."""
        if not self._is_locked:
            self._at_end.enter_context(locked(self._folder))
            self._is_locked = True
            check_unused(self._folder)
        hosts, name = with_host(self._manifest.hosts, host, self._manifest.started)
        self._publish(self._manifest.model_copy(update={"hosts": hosts}))
        return name

    def add(self, job: Job, measurement: Measurement, host: str) -> None:
        self._part.rows.append((job, measurement, host))

    def store_if_due(self) -> None:
        if time.monotonic() - self._part.opened_s >= _PART_EVERY_S:
            self.store()

    def store(self) -> None:
        """Safe to call again after an interruption at any point: the rows keep their part's name."""
        if (part := self._part).rows:
            name = f"part-{part.number:06}.parquet"
            # First, so that a stored sample has all that belongs to it.
            self._store_traces(part, self._folder / TRACES_FOLDER / name)
            publish(self._folder / SAMPLES_FOLDER / name, self._encode(part))
            self._part = _Part(part.number + 1)

    def finish(self) -> None:
        self.store()
        self._publish(self._manifest.model_copy(update={"finished": True}))

    def _store_traces(self, part: _Part, path: Path) -> None:
        traces = {row: made.trace for row, (_, made, _) in enumerate(part.rows) if made.trace}
        # One that is there already is from a run that was killed before it stored this part.
        if traces or path.exists():
            publish(path, encode_traces(traces))
        for row, trace in traces.items():
            if trace.capture:
                # It holds the connection's secrets, and the names of its certificates.
                publish(self._folder / _capture_name(part.rows[row][0]), trace.capture, mode=0o600)

    def _publish(self, manifest: Manifest) -> None:
        publish(self._folder / FILE_NAME, manifest.model_dump_json(indent=2).encode() + b"\n")
        self._manifest = manifest

    def _encode(self, part: _Part) -> bytes:
        cells = {job.cell for job, _, _ in part.rows}
        described = {cell: describe_cell(cell, self._minted[cell]) for cell in cells}
        rows = [
            {
                **described[job.cell],
                **{column.name: column.take(measurement) for column in MEASURED},
                **{"sample": job.sample, "batch": self._manifest.batch, "redone": job.redone, "host": host},
                "capture": _capture_name(job) if measurement.trace and measurement.trace.capture else None,
            }
            for job, measurement, host in part.rows
        ]
        # Parts are small and many. Without these, they take half the room and half the time to open.
        return encode_table(pa.Table.from_pylist(rows, SCHEMA), store_schema=False, use_dictionary=False)


def _capture_name(job: Job) -> str:
    profile = re.sub(r"[^\w-]+", "_", job.cell.profile)[:40]
    cell = hashlib.sha256(job.cell.identity.encode()).hexdigest()[:10]
    return f"{CAPTURES_FOLDER}/{profile}-{cell}-{job.sample}.pcapng"


@contextmanager
def write_results(
    folder: Path, sweep: Sweep, minted: Mapping[Cell, Minted], *, resume: bool = False
) -> Generator[Writer]:
    """However the block ends, the samples added in it are stored."""
    with ExitStack() as at_end:
        if resuming := resume and holds_results(folder):
            at_end.enter_context(locked(folder))
        writer = Writer(folder, find_outset(folder, sweep, minted, resume=resuming), minted, at_end, resuming)
        at_end.callback(writer.store)
        yield writer
