"""Tests cluster runs against a real Dask scheduler and worker processes, all on loopback."""

import json
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from command import PQTTLB, ROOT, pqttlb_in_process
from distributed import Client
from made_up import measurement, store_manifest, sweep_of
from processes import descendants, wait_until

from pqttlb.analysis import export, summary
from pqttlb.experiments import run
from pqttlb.experiments.cluster import worker_pool, worker_tasks
from pqttlb.experiments.cluster.in_flight import InFlightRounds
from pqttlb.experiments.cluster.worker_proxy import WorkerProxy, WorkerUnusableError
from pqttlb.experiments.runner import measure_pending_samples
from pqttlb.experiments.scheduling.round_queue import RoundQueue
from pqttlb.experiments.scheduling.testbed_config import RunOptions
from pqttlb.experiments.storage.pending import find_pending_samples
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.sweep_loader import load_sweep

# TCP retransmits no SYN within this timeout, so the seeded loss alone decides which samples connect.
LOSSY = {"loss": ["0%", "20%"], "rtt": "100ms", "timeout": "900ms", "samples": 50}


@contextmanager
def dask(*arguments):
    """Runs a subcommand of `dask` on loopback, and kills it at the end."""
    command = [PQTTLB.with_name("dask"), *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def dask_scheduler(folder, *flags):
    """Starts a Dask scheduler, and yields its address."""
    file = folder / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", file, *flags):
        announcement = wait_until(lambda: file.exists() and file.read_text(), "the scheduler listens")
        yield json.loads(announcement)["address"]


def dask_worker(address, folder):
    return dask("worker", address, "--no-nanny", "--nthreads", "1", "--local-directory", folder)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, namespaces):
    """Yields the address of a Dask scheduler, and the process of its only worker."""
    folder = tmp_path_factory.mktemp("cluster")
    with dask_scheduler(folder) as address, dask_worker(address, folder) as worker:
        yield address, worker


@pytest.mark.slow
def test_with_one_of_two_workers_killed_a_sweep_is_complete_and_agrees_with_a_local_one(tmp_path, cluster):
    (address, survivor), hosts, warnings = cluster, [], []

    def kill_once_both_measure(done, left):
        if len(hosts) == 2 and done >= 40:
            victim.kill()

    with dask_worker(address, tmp_path) as victim:
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        measure_pending_samples(
            load_sweep(None, LOSSY),
            tmp_path / "cluster",
            RunOptions(backend="relay", lanes=8, resume=False, cluster=address, capture=0),
            on_host=lambda host, label: hosts.append(host),
            on_progress=kill_once_both_measure,
            warn=warnings.append,
        )
    assert ["going on without worker" in warning for warning in warnings] == [True]
    wait_until(lambda: not descendants(survivor.pid), "the survivor has closed its testbed")

    remote, local = (
        export(tmp_path / "cluster"),
        run(out=tmp_path / "local", overrides=LOSSY, backend="relay"),
    )
    assert remote["sample"].tolist() == list(range(LOSSY["samples"])) * 4
    assert set(remote["host"]) == set(local["host"])
    assert remote["connect_ms"].isna().tolist() == local["connect_ms"].isna().tolist()
    assert summary(tmp_path / "cluster", where={"loss": 0})["handshake_round_trips"].tolist() == [2, 2]


@pytest.mark.slow
def test_a_worker_rebuilds_the_stand_in_of_a_manifest(tmp_path, cluster):
    flags = {"chain_file": ROOT / "tests/support/chain.pem", "signature": "ML-DSA-44", "samples": 1}
    first = store_manifest(load_sweep(None, flags), tmp_path / "first")
    (info,) = read_results(first).chain_info.values()
    (row,) = run(first / "manifest.json", out=tmp_path / "again", cluster=cluster[0]).itertuples()
    assert (row.outcome, row.handshake_bytes_down) == ("ok", info.flights[1].size_bytes)


@pytest.mark.slow
def test_workers_that_cannot_run_the_sweep_say_why(tmp_path, cluster):
    address, _ = cluster
    flags = ["--congestion-control", "nosuch", "--cluster", address, "--out", tmp_path / "out"]
    output = pqttlb_in_process("run", *flags, status=3).stderr
    assert "no worker can run the sweep" in output
    assert "no congestion control nosuch" in output
    assert not (tmp_path / "out").exists()


def test_a_worker_whose_sweep_raises_an_os_error_is_unusable_and_not_lost(monkeypatch):
    def fail(self, worker_config):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(worker_tasks._WorkerThread, "_run_testbed", fail)
    key = worker_tasks.start_worker_thread(None)
    wait_until(lambda: worker_tasks._THREADS[key].error, "the worker's thread has failed")
    proxy = WorkerProxy(SimpleNamespace(submit=lambda *_, **__: None), "worker", None, None)
    proxy._task = SimpleNamespace(result=lambda timeout: worker_tasks.exchange_rounds_for_samples(key, [], 1))
    with pytest.raises(WorkerUnusableError, match="Permission denied"):
        proxy._task_result()


@pytest.mark.slow
def test_a_scheduler_without_pqttlb_is_told_to_install_it(tmp_path):
    (tmp_path / "hide.py").write_text("import sys\nsys.modules['pqttlb'] = None\n")
    with dask_scheduler(tmp_path, "--preload", tmp_path / "hide.py") as address:
        output = pqttlb_in_process("run", "--cluster", address, status=3, cwd=tmp_path).stderr
    assert "the Dask scheduler lacks pqttlb: install it there" in output


def test_no_scheduler_is_status_3(tmp_path, monkeypatch):
    monkeypatch.setattr(worker_pool, "_CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert (
            "no Dask scheduler answers"
            in pqttlb_in_process("run", "--cluster", address, status=3, cwd=tmp_path).stderr
        )


def test_a_round_counts_only_when_all_its_profiles_are_back_from_one_worker(tmp_path):
    sweep = sweep_of(tmp_path, "samples = 2")
    round_queue, in_flight = RoundQueue(sweep, find_pending_samples(sweep, 0, None)), InFlightRounds(sweep)
    first, second = in_flight.assign_rounds(round_queue, waiting=0, cpu_s=1)
    completed = in_flight.collect_finished_rounds(
        [(job_id, measurement(10)) for job_id in (*second, first[0])]
    )
    assert [job.sample for job, _ in completed] == [1, 1]
    in_flight.requeue(round_queue)
    assert [(job.sample, job.redone) for job in round_queue.take_round(0)] == [(0, True)] * 2


@pytest.mark.slow
def test_a_worker_measures_quic(tmp_path, cluster):
    overrides = {"transport": "quic", "group": "x25519", "chain": [1000, 5000], "samples": 1}
    samples = run(out=tmp_path, overrides=overrides, cluster=cluster[0])
    assert samples["handshake_round_trips"].tolist() == [1, 2]
