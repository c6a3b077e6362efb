"""Times `pqttlb summary` on a million synthetic samples."""

import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.storage.writer import open_results_writer
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.testbed.measurement import Measurement

from ..link.sampling import open_one_lane
from ..output import Finding
from .monitor import PQTTLB

# The sweep `paper` has 55 cells, so this many samples of each cell make a million.
_SAMPLES_PER_CELL = 18_182
# A real run on two cores stores about this many samples in each Parquet file.
_SAMPLES_PER_FILE = 500
_MAX_SUMMARY_S = 10


def run_study(folder: Path) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(dir=folder) as results:
        samples = _write_synthetic_results(Path(results))
        started_s = time.monotonic()
        subprocess.run([PQTTLB, "summary", results, "--format", "csv"], stdout=subprocess.DEVNULL, check=True)
        elapsed_s = time.monotonic() - started_s
    yield Finding(f"summary of {samples:,} made-up samples: {elapsed_s:.1f} s", elapsed_s < _MAX_SUMMARY_S)


def _write_synthetic_results(results: Path) -> int:
    """Fills a results folder with Pareto-distributed times, and returns the number of samples."""
    sweep, rng = load_sweep("paper", {"samples": _SAMPLES_PER_CELL}), random.Random(1)
    with open_results_writer(results, sweep, SweepChains(sweep).chain_info()) as writer:
        with open_one_lane(sweep, "auto") as testbed:
            host = writer.add_host(testbed.host)
        for count, (number, cell) in enumerate(product(range(sweep.samples), sweep.cells), start=1):
            ns = round(1e8 * rng.paretovariate(2))
            fake = Measurement("ok", None, ns // 4, ns // 2, ns, ns, 300, 9000, 0, 0, ns // 99, ns // 77, 999)
            writer.add_sample(Job(cell, number).to_completed_sample(fake, host))
            if count % _SAMPLES_PER_FILE == 0:
                writer.flush()
        writer.mark_run_finished()
    return sweep.samples * len(sweep.cells)
