"""Tests `endpoint = "PATH"`, and the counts that a check leads with, on real connections."""

import json

import pytest
from command import pqttlb_in_process

from pqttlb.analysis import check, export
from pqttlb.experiments import InputError, run
from studies.gate.faults import write_faulty_endpoint_script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]


def test_builds_beside_the_sweep_file_are_shown_run_and_told_apart(tmp_path):
    (home := tmp_path / "sweeps").mkdir()
    slow, failing = (write_faulty_endpoint_script(fault, home) for fault in ("SLOW_SERVER", "FAILING"))
    (home / "s.toml").write_text(
        'samples = 30\n[tls.main]\n[tls.slow]\nendpoint = "SLOW_SERVER"\n'
        '[tls.failing]\nendpoint = "./FAILING"'
    )
    done = pqttlb_in_process("run", "sweeps/s.toml", "--out", "out", cwd=tmp_path)
    assert f"endpoint: {slow}" in done.stderr
    (host,) = json.loads((tmp_path / "out/manifest.json").read_text())["hosts"]
    assert {slow.name, failing.name} <= {name.partition("#")[0] for name in host["binaries_sha256"]}
    samples = run(home / "s.toml", out=tmp_path / "out", resume=True, overrides={"samples": 31})
    assert set(samples[samples["outcome"] != "ok"]["profile"]) == {"failing"}
    assert samples[samples["profile"] == "slow"]["server_handshake_cpu_ms"].min() > 1
    found = check(tmp_path / "out", baseline={"profile": "main"}, counts_only=True).query("verdict != 'pass'")
    assert found[["profile", "metric"]].to_numpy().tolist() == [["failing", "failures"]]


@pytest.mark.parametrize(
    ("script", "words"),
    [(None, "cannot run"), ("echo hello", "not a build"), ("""echo '{"protocol": 0}'""", "another version")],
)
def test_a_program_that_is_no_endpoint_is_bad_input(tmp_path, script, words):
    if script:
        (tmp_path / "other").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "other").chmod(0o755)
    with pytest.raises(InputError, match=f"--endpoint: .*{words}"):
        run(out=tmp_path / "out", overrides={"endpoint": tmp_path / "other"})
    assert not (tmp_path / "out").exists()


def test_segments_and_round_trips_are_those_of_slow_start(tmp_path):
    """A window of 10 takes 14,480 bytes. At 2 Mbit/s, the wire hides part of the wait for more."""
    overrides = {"rtt": "200ms", "bandwidth": ["2Mbit", "100Mbit"], "chain": ["8KiB", "16KiB"], "samples": 5}
    run(out=tmp_path, overrides=overrides)
    samples = export(tmp_path)
    assert (samples["handshake_segments_down"] == -(-samples["handshake_bytes_down"] // 1448)).all()
    assert (samples["handshake_segments_up"] == 2).all()
    assert list(samples.groupby(["bandwidth_bps", "chain_bytes"])["handshake_round_trips"].median()) == [
        2,
        3,
        2,
        3,
    ]
