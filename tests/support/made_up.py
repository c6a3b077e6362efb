"""Writes results folders through the real writer, with times that the test chooses."""

import dataclasses

from pqttlb.experiments.cells.chain_info import ChainInfo
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.scheduling.round_queue import RoundQueue
from pqttlb.experiments.storage.writer import open_results_writer
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.experiments.values.axes import CHAIN, SIGNATURE
from pqttlb.testbed.hosts.host import INSTRUMENT_VERSION, Host
from pqttlb.testbed.measurement import Measurement

SETTINGS = {"tcp_sack": "1"}, {"s2n-tls": "0"}, {}
HOST = Host(
    "host", "6.12", "cpu", 2, "relay", True, False, 10**9, False, 4, *SETTINGS, INSTRUMENT_VERSION, ""
)
NATURAL_CHAIN_BYTES = 900


def measurement(ttlb_ms, **changes):
    """Returns a measurement whose handshake takes half of `ttlb_ms`, or a timeout if that is None."""
    if ttlb_ms is None:
        result = Measurement(
            "timeout", "timed out", None, None, None, None, None, None, 7, 0, 10**5, 10**5, 0
        )
    else:
        ns = round(ttlb_ms * 1e6)
        result = Measurement("ok", None, ns // 4, ns // 2, ns, ns, 300, 1200, 0, 0, 10**6, 2 * 10**6, 0)
    return dataclasses.replace(result, **changes) if changes else result


def sweep_of(folder, text, **overrides):
    """Writes the text to `sweep.toml` in the folder, and loads that sweep."""
    path = folder / "sweep.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_sweep(path, overrides)


def sizes_of(sweep):
    """Returns made-up chain info for each cell of a sweep."""
    return {
        cell: ChainInfo(
            cell[CHAIN] or NATURAL_CHAIN_BYTES, cell[SIGNATURE], (cell[SIGNATURE],) * 2, None, False
        )
        for cell in sweep.cells
    }


def store_manifest(sweep, folder):
    """Makes a results folder that has a manifest and no samples, which needs no testbed."""
    with open_results_writer(folder, sweep, SweepChains(sweep).chain_info()) as writer:
        writer.add_host(HOST)
    return folder


def results_of(folder, text, samples_of):
    """Stores results for a sweep's text, and returns their folder.

    `samples_of(cell)` gives a cell's TTLBs in ms, or whole measurements. A sweep that names no `samples` gets
    as many as there are, so that its run is finished.
    """
    sweep = sweep_of(folder, text)
    samples = {cell: list(samples_of(cell)) for cell in sweep.cells}
    if "samples" not in text:
        sweep = dataclasses.replace(sweep, samples=max(1, min(map(len, samples.values()))))
    with open_results_writer(folder / "results", sweep, sizes_of(sweep)) as writer:
        host = writer.add_host(HOST)
        for cell in sweep.cells:
            for number, sample in enumerate(samples[cell]):
                result = sample if isinstance(sample, Measurement) else measurement(sample)
                writer.add_sample(Job(cell, number).to_completed_sample(result, host))
    return folder / "results"


def pretend_run(folder, text, ttlb_ms=lambda job: 10, *, lose=lambda job: False, host=HOST):
    """Does what `run --resume` does, with no testbed, and returns the jobs that were started.

    A job for which `lose` is true is not stored, as if it had been in flight when the run died.
    """
    sweep, started = sweep_of(folder, text), []
    with open_results_writer(folder / "results", sweep, sizes_of(sweep), resume=True) as writer:
        round_queue, name = RoundQueue(sweep, writer.pending_by_cell), writer.add_host(host)
        while jobs := round_queue.take_round(0):
            started += jobs
            for job in (job for job in jobs if not lose(job)):
                writer.add_sample(job.to_completed_sample(result := measurement(ttlb_ms(job)), name))
                round_queue.record_sample(job.cell, result)
        if not round_queue.left:
            writer.mark_run_finished()
    return started
