"""Runs one job of the link study inside a guest: it measures both backends, and writes JOB.json."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from pqttlb.experiments.sweep_loader import load_sweep

from .hello_loss import GROUP, HELLO_BY_SEGMENTS, probe_hello_loss
from .probes import ProbeResult, run_all_probes
from .sampling import CellSamples, load_study_sweep, measure_cells, open_one_lane

BACKENDS = ("netem", "relay")
TCP_SWEEPS = ("lossless", "lossy", "jittery")
QUIC_SWEEPS = ("quic-lossless", "quic-random")
# Each of these sweeps must expose the named relay fault. That shows that the comparison is able to fail.
FAULT_BY_SWEEP = {"rate": "slow-relay", "both-ways": "one-way-relay"}
# The longest jobs come first, so that the parallel guests finish at about the same time.
JOBS = ("lossy", "jittery", "quic-random", "hellos", "probes", "lossless", "quic-lossless", *FAULT_BY_SWEEP)
PROBE_SWEEP = load_sweep(None, {"group": ["x25519", GROUP], "client_hello": list(HELLO_BY_SEGMENTS.values())})


def _measure_job(job: str, backend: str, *relay_faults: str) -> list[CellSamples] | list[ProbeResult]:
    sweep = PROBE_SWEEP if job in ("probes", "hellos") else load_study_sweep(job)
    with open_one_lane(sweep, backend, *relay_faults) as testbed:
        if job == "hellos":
            return [probe_hello_loss(testbed, segments, handshakes=2000) for segments in (1, 2)]
        return list(run_all_probes(testbed)) if job == "probes" else measure_cells(sweep, testbed)


def run_job(job: str) -> None:
    results = {backend: _measure_job(job, backend) for backend in BACKENDS}
    if fault := FAULT_BY_SWEEP.get(job):
        results[fault] = _measure_job(job, "relay", fault)
    Path(f"{job}.json").write_text(json.dumps(results, default=asdict))


if __name__ == "__main__":
    run_job(sys.argv[1])
