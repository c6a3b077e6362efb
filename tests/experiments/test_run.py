"""Tests `pqttlb run` from its input to its stored samples and its messages."""

import dataclasses
import hashlib
import json

import pytest
from command import csv_of, pqttlb_in_process, python_server
from loopback import ENDPOINT, profile_of
from needs import has_netem

from pqttlb.analysis import summary
from pqttlb.experiments import run
from pqttlb.experiments.trials import sweep_chains
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.chains import Chains

FEW_SAMPLES = {"samples": 3, "group": "x25519", "payload": "1KiB"}


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_a_run_ends_with_a_table_and_says_where_its_results_lie(tmp_path):
    done = pqttlb_in_process(
        "run", "quick", "--samples", 2, "--payload", "0B,1KiB", "--set", "tls.pq.chain=12KiB", cwd=tmp_path
    )
    (folder,) = (tmp_path / "results").iterdir()
    assert f"Results are in results/{folder.name}" in done.stderr
    assert done.stdout == pqttlb_in_process("summary", folder).stdout
    samples = csv_of("export", folder)
    assert samples["outcome"].tolist() == ["ok"] * 16
    assert set(samples[samples["profile"] == "pq"]["chain_bytes"]) == {12_288}

    manifest = json.loads((folder / "manifest.json").read_text())
    (host,) = manifest["hosts"]
    assert (manifest["format_version"], manifest["sweep"]["payload"]) == (2, ["0B", "1KiB"])
    assert (host["backend"], host["tcp"]["tcp_no_metrics_save"]) == ("netem" if has_netem() else "relay", "1")
    assert f"Backend: {host['backend']}" in done.stderr
    assert {"s2n-tls", "aws-lc"} <= set(host["libraries"])
    assert set(zip(samples["x25519"], samples["x25519_backend"], strict=True)) == {
        ("core", host["libraries"]["core25519"])
    }
    assert host["binaries_sha256"]["endpoint"] == hashlib.sha256(ENDPOINT.read_bytes()).hexdigest()


@pytest.mark.usefixtures("namespaces")
def test_the_core_runs_only_where_it_is_asked_for_and_the_group_has_x25519(tmp_path):
    axes = {"group": ["X25519MLKEM768", "secp256r1"], "x25519": ["aws-lc", "core"]}
    samples = run(out=tmp_path, overrides=FEW_SAMPLES | axes)
    asked = (samples["x25519"] == "core") & (samples["group"] == "X25519MLKEM768")
    assert (samples["x25519_backend"].notna() == asked).all()
    assert asked.sum() == 3


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_at_total_loss_every_sample_is_a_timeout_and_no_percentile_is_invented(tmp_path):
    done = pqttlb_in_process("run", "--loss", "100%", "--timeout", "1.5s", "--samples", 4, "--out", tmp_path)
    assert "4 of 4 samples failed (4 timeout)" in done.stdout
    samples = csv_of("export", tmp_path)
    assert samples["outcome"].tolist() == ["timeout"] * 8
    assert (samples["retransmits"] >= 1).all()
    assert summary(tmp_path).filter(regex=r"_p\d\d_").isna().all(axis=None)


@pytest.mark.usefixtures("namespaces")
def test_a_wrong_chain_is_recorded_as_a_failure(tmp_path, monkeypatch):
    class WrongRootFactory(ChainFactory):
        def chains(self, spec):
            trust = ChainFactory().chains(spec).server.trust
            return Chains(dataclasses.replace(super().chains(spec).server, trust=trust), None)

    monkeypatch.setattr(sweep_chains, "ChainFactory", WrongRootFactory)
    samples = run(out=tmp_path, overrides=FEW_SAMPLES)
    assert samples["outcome"].tolist() == ["certificate"] * 3
    assert samples["ttlb_ms"].isna().all()
    assert summary(tmp_path)["failures"].tolist() == [3]


@pytest.mark.usefixtures("namespaces")
def test_a_short_body_is_recorded_as_a_failure(tmp_path):
    samples = run(
        out=tmp_path / "out", overrides=FEW_SAMPLES | {"server_command": python_server("short")}, lanes=1
    )
    assert samples["outcome"].tolist() == ["body_length"] * 3
    assert set(samples["error"]) == {"asked for 1024 bytes of body, got 1023"}
    assert samples["ttlb_ms"].isna().all()


def test_earlier_results_are_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "choose another --out" in pqttlb_in_process("run", "quick", "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_chain_too_small_names_the_key_and_the_smallest_size(tmp_path):
    (tmp_path / "my sweep.toml").write_text('[tls.pq]\nsignature = "ML-DSA-44"\nchain = ["16KiB", "4KiB"]')
    output = pqttlb_in_process("run", "my sweep.toml", status=2, cwd=tmp_path).stderr
    assert "my sweep.toml: tls.pq.chain: 4,096 bytes are too few for ML-DSA-44" in output
    assert f'"{profile_of(signature="ML-DSA-44").chains.server.chain_bytes}B"' in output
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    "arguments", [["--rtt", "35"], ["--lanes", "0"], ["--set", "rtt"], ["absent.toml"], ["--rt"]]
)
def test_bad_input_is_status_2_and_starts_nothing(tmp_path, arguments):
    done = pqttlb_in_process("run", *arguments, status=2, cwd=tmp_path)
    assert arguments[0] in done.stderr
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])
