"""However a run ends, it keeps its samples and leaves no process, namespace or key (see `watched_run`)."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from command import PQTTLB
from processes import is_stopped, wait_until, watched_run

from pqttlb.analysis import export, summary

pytestmark = pytest.mark.usefixtures("namespaces")


def test_the_threads_that_keep_cpus_awake_yield_to_everything(tmp_path):
    with watched_run(PQTTLB, tmp_path, samples=1000) as (_, children):
        threads = [int(path.name) for path in Path(f"/proc/{children['keep-awake']}/task").iterdir()]
        assert {os.sched_getscheduler(thread) for thread in threads} == {os.SCHED_IDLE}
        assert {cpu for thread in threads for cpu in os.sched_getaffinity(thread)} == os.sched_getaffinity(0)


def test_a_normal_end(tmp_path):
    with watched_run(PQTTLB, tmp_path, samples=40) as (process, _):
        assert process.wait(120) == 0
    assert len(export(tmp_path / "out")) == 80


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_an_interruption(tmp_path, sent, status):
    with watched_run(PQTTLB, tmp_path, samples=1000) as (process, _):
        stored = len(export(tmp_path / "out"))
        os.killpg(process.pid, sent)
        told = process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert "Traceback" not in told
    assert ("What was measured is in" in told) == (status == 130)
    samples = export(tmp_path / "out")
    assert 0 < stored <= len(samples)
    assert set(samples["outcome"]) == {"ok"}
    assert summary(tmp_path / "out")["warnings"].str.contains("not finished").all()


@pytest.mark.parametrize("victim", ["supervisor", "pqttlb-relay", "client", "server"])
def test_the_death_of_a_part_is_our_fault_and_no_result(tmp_path, victim):
    with watched_run(PQTTLB, tmp_path, samples=1000) as (process, children):
        os.kill(children[victim], signal.SIGKILL)
        # Sooner than the samples' own timeout of 60 s.
        told = process.communicate(timeout=50)[1]
    assert process.returncode == 70
    assert "Traceback" not in told
    assert set(export(tmp_path / "out")["outcome"]) == {"ok"}


@pytest.mark.parametrize(
    ("victim", "goes_on"), [("supervisor", False), ("pqttlb-relay", False), ("server", True)]
)
def test_a_part_that_was_stopped_gives_no_slow_sample(tmp_path, victim, goes_on):
    with watched_run(PQTTLB, tmp_path, samples=1000) as (process, children):
        os.kill(children[victim], signal.SIGSTOP)
        if goes_on:
            wait_until(lambda: is_stopped(children[victim]), "it has stopped")
            with suppress(ProcessLookupError):
                os.kill(children[victim], signal.SIGCONT)
        told = process.communicate(timeout=25)[1]
    assert process.returncode == 70
    assert "was stopped" in told
    assert "pqttlb run --resume" in told
    assert set(export(tmp_path / "out")["outcome"]) == {"ok"}


def test_a_run_goes_on_after_ctrl_z_and_needs_nobody_to_read_its_messages(tmp_path):
    with watched_run(PQTTLB, tmp_path, samples=50) as (process, _):
        process.stderr.close()
        os.killpg(process.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(process.pid), "it has stopped")
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait(120) == 0
    assert export(tmp_path / "out")["outcome"].tolist() == ["ok"] * 100
