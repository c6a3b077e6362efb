"""Runs a sweep, from its cells to a results folder."""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from pathlib import Path

import pandas as pd

from ..testbed.hosts.host import Host
from ..testbed.testbed import Plan
from .arguments import checked_arguments
from .errors import InputError, warn_in_python
from .scheduling.agenda import Agenda
from .scheduling.planning import check_programs, plan_for
from .scheduling.station import Yield, work_here
from .storage.caveats import sample_warnings
from .storage.results import read_results
from .storage.writer import CAPTURES_FOLDER, write_results
from .sweep_file import load_sweep
from .sweeps.minted import notes_on_files
from .sweeps.minting import Minter
from .sweeps.programs import check_given, public_names
from .sweeps.sweep import Sweep


@checked_arguments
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
    told: list[str] = []
    measure(
        loaded,
        Path(out),
        backend=backend,
        lanes=lanes,
        resume=resume,
        cluster=cluster,
        capture=capture,
        warn=told.append,
    )
    results = read_results(out)
    warn_in_python(told + sample_warnings(results, results.sweep.cells))
    return results.samples_of(results.sweep.cells)


def measure(
    sweep: Sweep,
    folder: Path,
    *,
    backend: str,
    lanes: int | None,
    resume: bool,
    cluster: str | None,
    capture: int,
    tell: Callable[[str], None] = lambda message: None,
    on_host: Callable[[Host, str], None] = lambda host, label: None,
    on_progress: Callable[[int, int], None] = lambda done, left: None,
    warn: Callable[[str], None] = lambda message: None,
) -> None:
    """Calls `on_host` with each host that joins and its label, and from then on `on_progress`
    with numbers of samples.
    """
    check_given(sweep)
    minter = Minter(sweep)
    plan, minted = plan_for(sweep, backend, lanes, capture, minter), minter.minted()
    for note in minter.notes():
        warn(note)
    for note in (*public_names(sweep), *notes_on_files(minted)):
        tell(note)
    if capture:
        tell(f"The files in {folder / CAPTURES_FOLDER} will hold the TLS secrets of their connections.")
    check_programs(sweep, tell)
    with write_results(folder, sweep, minted, resume=resume) as writer:
        agenda, done = Agenda(sweep, writer.debts), 0
        if capture and any(debt.reached or debt.first_new for debt in writer.debts.values()):
            warn(f"--capture takes a cell's first {capture} samples. Those that are stored already get none.")

        def join(host: Host) -> str:
            label = writer.add_host(host)
            on_host(host, label)
            return label

        if agenda.left:
            with closing(_work(sweep, plan, agenda, cluster, join, warn)) as work:
                for finished in work:
                    for job, measurement, host in finished:
                        writer.add(job, measurement, host)
                        agenda.record(job, measurement)
                    done += len(finished)
                    writer.store_if_due()
                    on_progress(done, agenda.left)
        writer.finish()


def _work(
    sweep: Sweep,
    plan: Plan,
    agenda: Agenda,
    cluster: str | None,
    join: Callable[[Host], str],
    warn: Callable[[str], None],
) -> Generator[Yield]:
    if cluster is None:
        return work_here(sweep, plan, agenda, join)
    try:
        from .cluster.crew import work_on_cluster
    except ModuleNotFoundError:
        raise InputError(
            "--cluster needs Dask: in pqttlb's checkout, run `pip install '.[cluster]'`"
        ) from None
    return work_on_cluster(cluster, sweep, plan, agenda, join, warn)
