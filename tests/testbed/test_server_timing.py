"""Tests that users' servers that linger, fork, sleep or compute are timed as they are."""

import os

import pytest
from command import python_server

from pqttlb.analysis import check, export, summary
from pqttlb.experiments import run
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.peers.process_tree import ProcessTree
from pqttlb.testbed.workloads import RequestsInARow

MANNERS = ("plain", "sleeping", "computing", "forking")


def run_servers(folder, manners, top_level_keys, **options):
    profiles = "".join(f'[tls.{manner}]\nserver_command = "{python_server(manner)}"\n' for manner in manners)
    (folder / "s.toml").write_text(f'payload = "2KiB"\n{top_level_keys}\n{profiles}')
    run(folder / "s.toml", out=folder / "out", **options)
    return folder / "out"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, namespaces):
    budget = '[[budget]]\nmetric = "server_cpu_ms"\nmax = 25'
    return run_servers(
        tmp_path_factory.mktemp("servers"), MANNERS, f'samples = 9\nrtt = "20ms"\n{budget}', lanes=1
    )


@pytest.mark.slow
def test_a_servers_own_time_is_no_round_trip(folder):
    assert set(export(folder)["handshake_round_trips"]) == {2}


@pytest.mark.slow
def test_a_servers_work_is_its_cpu_time_even_in_a_child(folder):
    min_cpu_ms = export(folder).groupby("profile")["server_cpu_ms"].min()
    assert (min_cpu_ms > 30).to_dict() == {
        "plain": False,
        "sleeping": False,
        "computing": True,
        "forking": True,
    }
    found = check(folder)
    assert found[found["verdict"] == "regression"]["profile"].tolist() == ["computing", "forking"]


@pytest.mark.slow
def test_a_servers_work_is_no_distortion(folder):
    samples = export(folder, where={"profile": "computing"})
    assert (samples["handshake_ms"] - samples["handshake_distortion_ms"]).median() > 2 * 20 + 30 - 1


@pytest.mark.slow
def test_a_check_has_a_row_for_the_servers_cpu(folder):
    found = check(folder, baseline={"profile": "plain"}).query("metric == 'server_cpu_ms' and baseline > 0")
    assert found.set_index("profile")["verdict"]["computing"] == "regression"


@pytest.mark.slow
def test_the_cipher_suite_that_a_server_chose_is_recorded(folder, tmp_path):
    """OpenSSL's servers prefer AES-256."""
    assert set(summary(folder)["cipher_suite"]) == {"TLS_AES_256_GCM_SHA384"}
    ours = run(out=tmp_path, overrides={"stack": ["s2n-tls", "rustls"], "samples": 1})
    assert set(ours["cipher_suite"]) == {"TLS_AES_128_GCM_SHA256"}


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_no_sample_goes_to_a_server_that_still_lingers(tmp_path):
    run_servers(tmp_path, ["lingering"], 'samples = 12\nrtt = "10ms"', lanes=3)
    # The server logs, for each of its connections, whether that arrived while it was still lingering.
    lines = [line.split() for line in (tmp_path / "waiting").read_text().splitlines()]
    timed = [was_waiting for number, was_waiting in lines if int(number) > 2]
    assert len(timed) >= 12
    assert set(timed) == {"False"}


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_reply_that_never_ends_is_waited_for_no_longer_while_warming_up(tmp_path):
    out = run_servers(tmp_path, ["endless"], 'samples = 2\ntimeout = "1s"')
    assert export(out)["outcome"].tolist() == ["timeout"] * 2
    sweep = load_sweep(out / "manifest.json", {})
    assert trial_of(sweep, sweep.cells[0], 0).without_link_shaping(RequestsInARow(2048)).timeout_ns == 10**9


@pytest.mark.parametrize(("schedstat", "cpu_wait_ns"), [(None, None), ("0 0 0", None), ("9 0 1", 0)])
def test_a_kernel_that_does_not_tell_of_waits_gives_null_and_not_zero(tmp_path, schedstat, cpu_wait_ns):
    pid = os.getpid()
    (thread := tmp_path / f"{pid}/task/{pid}").mkdir(parents=True)
    for place in (thread, thread.parent.parent):
        (place / "stat").write_text(f"{pid} (server) S" + " 0" * 49)
    if schedstat:
        (thread / "schedstat").write_text(schedstat)
    tree = ProcessTree(pid, pid, tmp_path)
    tree.start_counting()
    tree.update_counters()
    assert (tree.cpu_wait_ns, tree.cpu_ns > 0) == (cpu_wait_ns, True)
