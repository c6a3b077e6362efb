"""Tests that a run keeps its samples and leaves no process, namespace or key behind, however it ends."""

import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from processes import is_stopped, wait_until, watched_run

from pqttlb.analysis import export, summary

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]


@pytest.fixture
def start_run(pqttlb_storing_often, tmp_path):
    return partial(watched_run, pqttlb_storing_often, tmp_path)


def test_the_threads_that_keep_cpus_awake_yield_to_everything(start_run):
    with start_run(samples=1000) as (_, children):
        threads = [int(path.name) for path in Path(f"/proc/{children['keep-awake']}/task").iterdir()]
        assert {os.sched_getscheduler(thread) for thread in threads} == {os.SCHED_IDLE}
        assert {cpu for thread in threads for cpu in os.sched_getaffinity(thread)} == os.sched_getaffinity(0)


def test_a_run_that_ends_normally_stores_every_sample(start_run, tmp_path):
    with start_run(samples=40) as (process, _):
        assert process.wait(120) == 0
    assert len(export(tmp_path / "out")) == 80


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_an_interrupted_run_keeps_what_it_measured(start_run, tmp_path, sent, status):
    with start_run(samples=1000) as (process, _):
        stored = len(export(tmp_path / "out"))
        os.killpg(process.pid, sent)
        output = process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert "Traceback" not in output
    assert ("What was measured is in" in output) == (status == 130)
    samples = export(tmp_path / "out")
    assert 0 < stored <= len(samples)
    assert set(samples["outcome"]) == {"ok"}
    assert summary(tmp_path / "out")["warnings"].str.contains("not finished").all()


@pytest.mark.parametrize("victim", ["supervisor", "pqttlb-relay", "client", "server"])
def test_the_death_of_a_child_process_is_our_fault_and_no_result(start_run, tmp_path, victim):
    with start_run(samples=1000) as (process, children):
        os.kill(children[victim], signal.SIGKILL)
        # The run must notice the death by itself, and not through its samples' timeout of 60 s.
        output = process.communicate(timeout=50)[1]
    assert process.returncode == 70
    assert "Traceback" not in output
    assert set(export(tmp_path / "out")["outcome"]) == {"ok"}


@pytest.mark.parametrize(
    ("victim", "is_continued"), [("supervisor", False), ("pqttlb-relay", False), ("server", True)]
)
def test_a_child_process_that_was_stopped_gives_no_slow_sample(start_run, tmp_path, victim, is_continued):
    with start_run(samples=1000) as (process, children):
        os.kill(children[victim], signal.SIGSTOP)
        if is_continued:
            wait_until(lambda: is_stopped(children[victim]), "the process has stopped")
            with suppress(ProcessLookupError):
                os.kill(children[victim], signal.SIGCONT)
        output = process.communicate(timeout=25)[1]
    assert process.returncode == 70
    assert "was stopped" in output
    assert "pqttlb run --resume" in output
    assert set(export(tmp_path / "out")["outcome"]) == {"ok"}


def test_a_run_goes_on_after_ctrl_z_and_needs_nobody_to_read_its_messages(start_run, tmp_path):
    with start_run(samples=40) as (process, _):
        process.stderr.close()
        os.killpg(process.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(process.pid), "the process has stopped")
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait(120) == 0
    assert export(tmp_path / "out")["outcome"].tolist() == ["ok"] * 80
