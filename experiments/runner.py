"""Runs a sweep on this host, from its cells to a results folder."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from ..testbed.host import Host
from ..testbed.testbed import Testbed, open_testbed
from .planning import plan_for
from .results import read_results
from .scheduler import DEFAULT_LANES, Scheduler, jobs_in_order
from .sweep import Sweep
from .sweep_file import load_sweep
from .trials import tls_of, trial_of
from .writer import Writer, check_unused, write_results

_TICK_S = 0.25


def run(
    sweep: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    backend: str = "auto",
    lanes: int | None = None,
) -> pd.DataFrame:
    """Measures a sweep, stores the results in the new folder `out`, and returns one row a sample.

    `sweep` is a file or a built-in name. `overrides` holds what flags and `--set` would, as in
    `{"rtt": ["35ms", "200ms"], "tls.pq.chain": "8KiB"}`. KeyboardInterrupt keeps what was measured.
    """
    measure(load_sweep(sweep, overrides or {}), Path(out), backend=backend, lanes=lanes)
    return read_results(out).samples


def measure(
    sweep: Sweep,
    folder: Path,
    *,
    backend: str,
    lanes: int | None,
    on_start: Callable[[Host], None] = lambda host: None,
    on_progress: Callable[[int], None] = lambda done: None,
) -> None:
    """Calls `on_start` once the folder exists, then `on_progress` with the number of samples done."""
    check_unused(folder)
    plan = plan_for(sweep, backend, DEFAULT_LANES if lanes is None else lanes)
    chain_bytes = {cell: plan.chains[tls_of(cell)].chain_bytes for cell in sweep.cells}
    with open_testbed(plan) as testbed, write_results(folder, sweep, testbed.host, chain_bytes) as writer:
        on_start(testbed.host)
        _take_samples(sweep, testbed, Scheduler(jobs_in_order(sweep), plan.lanes), writer, on_progress)


def _take_samples(
    sweep: Sweep, testbed: Testbed, scheduler: Scheduler, writer: Writer, on_progress: Callable[[int], None]
) -> None:
    done = 0
    on_progress(done)
    while not scheduler.finished:
        if started := scheduler.start(time.monotonic()):
            lane, job = started
            testbed.start(lane, trial_of(sweep, job.cell, job.sample))
        if collected := testbed.collect(min(scheduler.wait_s(time.monotonic()), _TICK_S)):
            lane, measurement = collected
            job = scheduler.finish(lane)
            writer.add(job.cell, job.sample, measurement)
            done += 1
        writer.store_if_due()
        on_progress(done)
