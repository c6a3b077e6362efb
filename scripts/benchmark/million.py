"""How long `summary` takes on a million samples, in parts of the size that a run on two cores writes."""

import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.storage.writer import write_results
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.testbed.measurement import Measurement
from pqttlb.testbed.testbed import open_testbed

from .line import Line
from .watch import PQTTLB

_ROUNDS = 18_182
_SAMPLES_A_PART = 500
_MOST_S = 10


def million(folder: Path) -> Iterator[Line]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as results:
        samples = _make_up(Path(results))
        started_s = time.monotonic()
        subprocess.run([PQTTLB, "summary", results, "--format", "csv"], stdout=subprocess.DEVNULL, check=True)
        taken_s = time.monotonic() - started_s
    yield Line(f"summary of {samples:,} made-up samples: {taken_s:.1f} s", taken_s < _MOST_S)


def _make_up(results: Path) -> int:
    sweep, draws = load_sweep("paper", {"samples": _ROUNDS}), random.Random(1)
    config = config_for(sweep, "auto", 1)
    with write_results(results, sweep, SweepChains(sweep).chain_info()) as writer:
        with open_testbed(config) as testbed:
            host = writer.add_host(testbed.host)
        for count, (number, cell) in enumerate(product(range(_ROUNDS), sweep.cells), start=1):
            ns = round(1e8 * draws.paretovariate(2))
            made = Measurement("ok", None, ns // 4, ns // 2, ns, ns, 300, 9000, 0, 0, ns // 99, ns // 77, 999)
            writer.add(Job(cell, number).completed(made, host))
            if count % _SAMPLES_A_PART == 0:
                writer.store()
        writer.finish()
    return _ROUNDS * len(sweep.cells)
