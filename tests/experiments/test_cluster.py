"""A real Dask scheduler with worker processes, all on loopback."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from command import PQTTLB, pqttlb
from made_up import measurement, sweep_of
from processes import descendants, wait_until

from pqttlb.analysis import export, summary
from pqttlb.experiments.cluster import worker_tasks
from pqttlb.experiments.cluster.in_flight import InFlightRounds
from pqttlb.experiments.cluster.worker_proxy import WorkerProxy, WorkerUnusableError
from pqttlb.experiments.scheduling.round_queue import RoundQueue
from pqttlb.experiments.storage.pending import find_pending

# TCP sends no SYN again within the timeout, so which samples connect follows from the draws alone.
LOSSY = ["--backend", "relay", "--loss", "0%,20%", "--rtt", "100ms", "--timeout", "900ms", "--samples", "150"]


@contextmanager
def dask(*arguments):
    command = [PQTTLB.with_name("dask"), *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and a way to start a worker."""
    file = tmp_path / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", file), ExitStack() as workers:
        address = json.loads(wait_until(lambda: file.exists() and file.read_text(), "it listens"))["address"]
        flags = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        yield address, lambda: workers.enter_context(dask("worker", address, *flags))


@pytest.mark.usefixtures("namespaces")
def test_with_one_of_two_workers_killed_a_sweep_is_complete_and_agrees_with_a_local_one(tmp_path, cluster):
    address, start_worker = cluster
    victim, survivor = start_worker(), start_worker()
    command = [PQTTLB, "run", *LOSSY, "--lanes", "8", "--cluster", address, "--out", tmp_path / "cluster"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_until(lambda: "client" in descendants(victim.pid), "the victim measures")
            stored = len(list(tmp_path.glob("cluster/samples/part-*")))
            wait_until(lambda: len(list(tmp_path.glob("cluster/samples/part-*"))) > stored + 1, "parts come")
            victim.kill()
            told = run.communicate(timeout=200)[1]
        finally:
            run.kill()
    assert run.returncode == 0, told
    assert told.count("going on without worker") == 1
    wait_until(lambda: not descendants(survivor.pid), "the survivor has closed its testbed")

    pqttlb("run", *LOSSY, "--out", tmp_path / "local")
    remote, local = export(tmp_path / "cluster"), export(tmp_path / "local")
    assert remote["sample"].tolist() == list(range(150)) * 4
    assert set(remote["host"]) == set(local["host"])
    assert remote["connect_ms"].isna().tolist() == local["connect_ms"].isna().tolist()
    assert summary(tmp_path / "cluster", where={"loss": 0})["handshake_round_trips"].tolist() == [2, 2]


@pytest.mark.usefixtures("namespaces")
def test_workers_that_cannot_run_the_sweep_say_why(tmp_path, cluster):
    address, start_worker = cluster
    start_worker()
    flags = ["--congestion-control", "nosuch", "--cluster", address, "--out", tmp_path / "out"]
    told = pqttlb("run", *flags, status=3).stderr
    assert "no worker can run the sweep" in told
    assert "no congestion control nosuch" in told
    assert not (tmp_path / "out").exists()


def test_a_worker_whose_sweep_raises_an_os_error_is_unfit_and_not_gone(monkeypatch):
    def fail(self, order):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(worker_tasks._WorkerThread, "_run_testbed", fail)
    key = worker_tasks.start(None)
    wait_until(lambda: worker_tasks._THREADS[key].error, "it has failed")
    proxy = WorkerProxy(SimpleNamespace(submit=lambda *_, **__: None), "worker", None, None)
    proxy._task = SimpleNamespace(result=lambda timeout: worker_tasks.poll(key, [], 1))
    with pytest.raises(WorkerUnusableError, match="Permission denied"):
        proxy._task_result()


def test_a_scheduler_without_pqttlb_is_told_to_install_it(tmp_path):
    (tmp_path / "hide.py").write_text("import sys\nsys.modules['pqttlb'] = None\n")
    file = tmp_path / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", file, "--preload", tmp_path / "hide.py"):
        address = json.loads(wait_until(lambda: file.exists() and file.read_text(), "it listens"))["address"]
        told = pqttlb("run", "--cluster", address, status=3, cwd=tmp_path).stderr
    assert "the Dask scheduler lacks pqttlb: install it there" in told


def test_no_scheduler_is_status_3(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert (
            "no Dask scheduler answers" in pqttlb("run", "--cluster", address, status=3, cwd=tmp_path).stderr
        )


def test_a_round_counts_only_when_all_its_profiles_are_back_from_one_worker(tmp_path):
    sweep = sweep_of(tmp_path, "samples = 2")
    round_queue, in_flight = RoundQueue(sweep, find_pending(sweep, 0, None)), InFlightRounds(sweep)
    first, second = in_flight.assign_rounds(round_queue, waiting=0, cpu_s=1)
    settled = in_flight.complete([(job_id, measurement(10)) for job_id in (*second, first[0])])
    assert [job.sample for job, _ in settled] == [1, 1]
    in_flight.requeue(round_queue)
    assert [(job.sample, job.redone) for job in round_queue.take(0)] == [(0, True)] * 2
