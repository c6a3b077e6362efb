"""Implements `pqttlb run`: builds a sweep's chains, has its samples measured here or on a cluster, and stores
them.
"""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from ..testbed.hosts.host import Host
from .arguments import validate_argument_types
from .cells.chain_info import chain_file_notes
from .errors import InputError, emit_result_warnings
from .scheduling.active_run import ActiveRun
from .scheduling.local_executor import run_locally
from .scheduling.round_queue import RoundQueue
from .scheduling.testbed_config import RunOptions, announce_and_check_programs, check_sweep_and_build_chains
from .storage.caveats import warnings_with_cell_counts
from .storage.results import read_results
from .storage.writer import CAPTURES_FOLDER, CompletedSample, open_results_writer
from .sweep_loader import load_sweep
from .sweeps.sweep import Sweep
from .trials.programs import describe_public_names


@validate_argument_types
def run(
    sweep: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    backend: str = "auto",
    lanes: int | None = None,
    resume: bool = False,
    cluster: str | None = None,
    capture: int = 0,
) -> pd.DataFrame:
    """Measures a sweep, stores the results in the folder `out`, and returns one row a sample.

    `sweep` is a file or a built-in name. `overrides` holds what flags and `--set` would, as in
    `{"rtt": ["35ms", "200ms"], "tls.pq.chain": "8KiB"}`. KeyboardInterrupt keeps what was measured, and
    `resume` goes on from there or extends a finished run. `cluster` is a Dask scheduler's address.
    `capture` keeps the packets of so many samples of each cell, with their TLS secrets.
    """
    loaded = load_sweep(sweep, overrides or {}, Path(out) if resume else None)
    warnings: list[str] = []
    measure_pending_samples(
        loaded, Path(out), RunOptions(backend, lanes, resume, cluster, capture), warnings.append
    )
    results = read_results(out)
    emit_result_warnings(warnings + warnings_with_cell_counts(results, results.sweep.cells))
    return results.samples_of(results.sweep.cells)


def measure_pending_samples(
    sweep: Sweep,
    folder: Path,
    options: RunOptions,
    warn: Callable[[str], None],
    tell: Callable[[str], None] = lambda message: None,
    on_host: Callable[[Host, str], None] = lambda host, label: None,
    on_progress: Callable[[int, int], None] = lambda done, left: None,
) -> None:
    """Measures the samples that `folder` still lacks, and stores them there.

    `on_host` is called for each host that joins the run, with its anonymous label. From the first host on,
    `on_progress` is called with the numbers of finished and of remaining samples.
    """
    sweep_chains, config = check_sweep_and_build_chains(sweep, options)
    chain_info, capture = sweep_chains.chain_info(), options.capture
    for note in sweep_chains.chain_file_notes():
        warn(note)
    for note in (*sweep.notes, *describe_public_names(sweep), *chain_file_notes(chain_info)):
        tell(note)
    if capture:
        tell(f"The files in {folder / CAPTURES_FOLDER} will hold the TLS secrets of their connections.")
    announce_and_check_programs(sweep, tell)
    with open_results_writer(folder, sweep, chain_info, resume=options.resume) as writer:
        queue, done = RoundQueue(sweep, writer.pending_by_cell), 0
        if capture and any(cell.next_round or cell.first_new for cell in writer.pending_by_cell.values()):
            warn(f"--capture takes a cell's first {capture} samples. Those that are stored already get none.")

        def register_host(host: Host) -> str:
            on_host(host, label := writer.add_host(host))
            return label

        if queue.left:
            active = ActiveRun(sweep, config, queue, register_host, warn)
            with closing(_start_executor(active, options.cluster)) as executor:
                for finished in executor:
                    for sample in finished:
                        writer.add_sample(sample)
                        queue.record_sample(sample.cell, sample.measurement)
                    done += len(finished)
                    writer.flush_if_due()
                    on_progress(done, queue.left)
        writer.mark_run_finished()


def _start_executor(active: ActiveRun, cluster: str | None) -> Generator[list[CompletedSample]]:
    if cluster is None:
        return run_locally(active)
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask: in pqttlb's checkout, run `pip install '.[cluster]'`")
    from .cluster.worker_pool import run_on_cluster

    return run_on_cluster(cluster, active)
