"""Times `summary`, `report` and `export` on large results folders, and records their peak memory.

Each folder begins as a real run with one sample of each cell, which is then copied with made-up times. So
another release can be timed on folders of its own format.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pqttlb.experiments.storage.stored_file import encode_table

from ..output import Finding, write_sweep
from .monitor import PQTTLB

# A real run on two cores stores about this many samples in each Parquet file.
_SAMPLES_PER_FILE = 1000
_PAYLOADS = ["0KiB", "1KiB", "10KiB", "20KiB", "50KiB"]
_PROFILES = {"classical": {"group": "x25519"}, "pq": {"group": "X25519MLKEM768", "chain": "16KiB"}}
_TIMES = ("connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms")
_TRIES, _LARGER_FACTOR, _MAX_MEMORY_GROWTH = 3, 10, 1.2


class _Case(NamedTuple):
    """A command, the size of its usual folder, and how much faster than the first release it should be."""

    command: tuple[str, ...]
    cells: int
    samples: int
    min_gain: float


class _Cost(NamedTuple):
    """The wall time of a command, and the peak memory of its largest process."""

    wall_s: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s and {self.peak_mib:,.0f} MiB"


_CASES = (
    _Case(("summary",), 1000, 100, 4),
    _Case(("summary", "--format", "csv"), 1000, 100, 4),
    _Case(("report",), 100, 1000, 3),
    _Case(("export",), 100, 5000, 5),
)


def run_study(folder: Path, against: Path | None) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(dir=folder) as work:
        for case in _CASES:
            name = " ".join(case.command)
            # The releases take turns, so that a change in the host's speed meets both.
            releases = {"this": PQTTLB} | ({"other": against} if against else {})
            tries = [[_cost(r, case, Path(work, key)) for key, r in releases.items()] for _ in range(_TRIES)]
            usual, *others = map(min, zip(*tries, strict=True))
            yield Finding(f"{name} of {case.cells:,} cells with {case.samples:,} samples each: {usual}")
            for other in others:
                gain = other.wall_s / usual.wall_s
                yield Finding(f"  the other release: {other}, or {gain:.1f} times", gain >= case.min_gain)
            for size in ("cells", "samples"):
                grown = case._replace(**{size: _LARGER_FACTOR * getattr(case, size)})
                larger = _cost(PQTTLB, grown, Path(work, "this"))
                max_growth = _MAX_MEMORY_GROWTH if name == "export" else _LARGER_FACTOR
                yield Finding(
                    f"  with {_LARGER_FACTOR} times the {size}: {larger}",
                    larger.wall_s <= _LARGER_FACTOR * usual.wall_s
                    and larger.peak_mib <= max_growth * usual.peak_mib,
                )


def _cost(pqttlb: Path, case: _Case, work: Path) -> _Cost:
    if not (results := work / f"{case.cells}x{case.samples}").exists():
        make_results(pqttlb, results, case.cells, case.samples)
    return _cost_of([pqttlb, case.command[0], results, *case.command[1:]])


def _cost_of(command: list[Path | str]) -> _Cost:
    # Linux would count the peak memory of this process towards a child's, so GNU time starts the command.
    with tempfile.NamedTemporaryFile("r") as peak_kib, Path(os.devnull).open("wb") as nowhere:
        started_s = time.monotonic()
        timed = ["time", "--format=%M", f"--output={peak_kib.name}", *command]
        subprocess.run(timed, stdout=nowhere, stderr=nowhere, check=True)
        return _Cost(time.monotonic() - started_s, int(peak_kib.read()) / 1024)


def make_results(pqttlb: Path, results: Path, cells: int, samples: int) -> None:
    """Makes a results folder whose first sample of each cell is real. The others take up to twice as long."""
    links = cells // len(_PAYLOADS) // len(_PROFILES)
    sweep = {
        "samples": 1,
        "rtt": [f"{20 + 10 * step}ms" for step in range(10)],
        "bandwidth": [f"{10 + step}Mbit" for step in range(links // 10)],
        "payload": _PAYLOADS,
        "tls": _PROFILES,
    }
    results.parent.mkdir(exist_ok=True)
    run = [pqttlb, "run", write_sweep(results.parent, "sweep", sweep), "--out", results]
    subprocess.run(run, capture_output=True, check=True)
    parts = sorted((results / "samples").iterdir())
    first, rng = pa.concat_tables(map(pq.read_table, parts)), np.random.default_rng(1)  # pyright: ignore
    for number, start in enumerate(range(cells, cells * samples, _SAMPLES_PER_FILE), len(parts)):
        indexes = np.arange(start, min(start + _SAMPLES_PER_FILE, cells * samples))
        table, factors = first.take(indexes % cells), 1 + rng.random(len(indexes)) ** 8
        changed = {name: (table[name].to_numpy() * factors).round(6) for name in _TIMES}
        for name, values in (changed | {"sample": indexes // cells}).items():
            table = table.set_column(table.schema.get_field_index(name), name, pa.array(values))
        content = encode_table(table, store_schema=False, use_dictionary=False)
        (results / f"samples/part-{number:06}.parquet").write_bytes(content)
    manifest = json.loads((results / "manifest.json").read_text())
    manifest["sweep"]["samples"] = samples
    (results / "manifest.json").write_text(json.dumps(manifest))
