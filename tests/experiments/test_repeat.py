"""Tests that results which measured a user's chain can be repeated from their manifest, without the chain."""

import ipaddress
import json
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest
from command import pqttlb_in_process
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from loopback import STACKS, fetch, profile_of, serving, tool
from made_up import HOST, measurement, store_manifest

from pqttlb.analysis import export, predict, report
from pqttlb.experiments import InputError, ResultWarning, run
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.storage.writer import open_results_writer
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.testbed.certificates.rebuilt import placeholder_host
from pqttlb.testbed.chains import ChainOutline

# Every name in the certificates has this word.
MARKER = "zebrafinch"
# ML-DSA signatures have one length, so the counts of two runs are equal to the byte.
SWEEP = """
samples = 2
rtt = "20ms"
payload = "1KiB"
[tls.copy]
chain_file = "chain.pem"
signature = ["original", "ML-DSA-65"]
chain = ["natural", "17KiB"]
[tls.real]
chain_file = "chain.pem"
key_file = "leaf.key"
stack = ["s2n-tls", "rustls"]
handshake = ["full", "resumed"]
[tls.self-signed]
chain_file = ["address.pem", "named.example.pem", "nameless.pem"]
"""
COUNTS = [
    "cell_id",
    *("signature", "issuers", "chain_bytes", "outcome", "handshake_round_trips"),
    *(f"handshake_{count}_{way}" for count in ("bytes", "segments") for way in ("up", "down")),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Returns a folder with the sweep and its certificates."""
    folder = tmp_path_factory.mktemp("home")

    def issue(name, key, issuer=None, listed=None):
        words = f"req -x509 -newkey {key} -nodes -keyout {name}.key -out {name}.pem -subj /CN={MARKER}-{name}"
        words += f" -CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
        words += f" -addext basicConstraints=CA:FALSE -addext subjectAltName={listed}" if listed else ""
        command = [tool("openssl", "openssl"), *words.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return (folder / f"{name}.pem").read_text()

    issue("root", "rsa:2048")
    middle = issue("middle", "ec -pkeyopt ec_paramgen_curve:P-384", "root")
    leaf = issue("leaf", "mldsa44", "middle", f"DNS:{'a' * 60}.{MARKER}.example")
    issue("address", "mldsa44", listed="IP:2001:db8::7")
    issue("named.example", "mldsa44")
    issue("nameless", "mldsa44")
    (folder / "chain.pem").write_text(leaf + middle)
    (folder / "s.toml").write_text(SWEEP)
    return folder


@pytest.fixture(scope="module")
def stored(home, tmp_path_factory):
    return store_manifest(load_sweep(home / "s.toml", {}), tmp_path_factory.mktemp("stored"))


def flight_sizes(sweep):
    return {c.id: [f.size_bytes for f in info.flights] for c, info in SweepChains(sweep).chain_info().items()}


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_moved_folder_is_repeated_with_the_same_counts_and_neither_has_a_name(home, tmp_path):
    before = run(shutil.copytree(home, tmp_path / "home") / "s.toml", out=tmp_path / "home/out")
    moved, again = shutil.move(tmp_path / "home/out", tmp_path / "moved"), tmp_path / "again"
    shutil.rmtree(tmp_path / "home")
    done = pqttlb_in_process("run", "manifest.json", "--out", again, cwd=moved)
    assert export(again)[COUNTS].equals(before[COUNTS])
    assert set(before["outcome"]) == {"ok"}
    assert "for copy and real: a rebuilt stand-in of" in done.stdout
    verdict = pqttlb_in_process("check", moved, again, "--counts-only").stdout
    assert "The candidate measured a rebuilt stand-in" in verdict
    for path in (path for folder in (moved, again) for path in folder.rglob("*") if path.is_file()):
        content = repr(pq.read_table(path).to_pydict()) if path.suffix == ".parquet" else path.read_text()
        assert MARKER not in content
        assert "2001:db8" not in content


def test_a_resumed_folder_says_rebuilt_from_the_first_such_sample_on(home, tmp_path):
    def resume(sample, **flags):
        sweep = load_sweep(None, {"samples": 3, "signature": "original"} | flags, tmp_path)
        with open_results_writer(tmp_path, sweep, SweepChains(sweep).chain_info(), resume=True) as writer:
            host = writer.add_host(HOST)
            if sample is not None:
                writer.add_sample(Job(sweep.cells[0], sample).to_completed_sample(measurement(10), host))
        return [info.kind for info in read_results(tmp_path).chain_info.values()]

    files = {"chain_file": home / "chain.pem", "key_file": home / "leaf.key"}
    assert resume(0, **files) == resume(None) == ["a chain"]
    assert resume(1) == resume(2, **files) == ["a rebuilt stand-in"]


@pytest.mark.slow
def test_the_reports_line_asks_for_a_command_and_for_no_chain_file(home, tmp_path):
    flags = {"chain_file": home / "chain.pem", "key_file": home / "leaf.key", "server_command": "./serve"}
    page = report(store_manifest(load_sweep(None, flags), tmp_path)).read_text()
    assert "--out ../again --server-command COMMAND</pre>" in page


@pytest.mark.parametrize("flags", [{}, {"handshake": "retry", "chain": "20KiB", "key_file": "none"}])
def test_the_flights_are_those_of_the_file_also_where_flags_change_the_profile(home, stored, flags):
    repeat, original = (load_sweep(path, flags) for path in (stored / "manifest.json", home / "s.toml"))
    assert flight_sizes(repeat) == flight_sizes(original)


def test_a_file_that_is_given_again_is_used(home, stored):
    flags = {"tls.real.chain_file": home / "chain.pem", "tls.real.key_file": home / "leaf.key"}
    found = SweepChains(load_sweep(stored / "manifest.json", flags)).chain_info()
    assert {cell.profile: info.kind for cell, info in found.items()} == {
        "copy": "a rebuilt stand-in",
        "real": "a chain",
        "self-signed": "a rebuilt stand-in",
    }


@pytest.mark.parametrize(
    ("flags", "damage", "message"),
    [
        ({"stack": "rustls", "certificate_compression": "zlib"}, {}, "padding does not compress"),
        ({"signature": "ML-DSA-87"}, {}, "have no size for it"),
        ({"chain": "1KiB"}, {}, "have no size for it"),
        ({"tls.real.key_file": "leaf.key"}, {}, "needs its own certificates.*\n.*tls.real.chain_file=PATH$"),
        ({"tls.real.chain_file": "chain.pem"}, {}, "give --set tls.real.key_file=PATH$"),
        ({}, {"host_bytes": None}, "did not store the length of the host name"),
        ({}, {"issuers": ["RSA-8192"]}, 'generates no keys for "RSA-8192"'),
        ({}, {"chain_bytes": 300}, "can be rebuilt in 300 bytes"),
        ({}, {"chain_bytes": 2**23}, "damaged"),
        ({}, {"issuers": []}, "damaged"),
        ({}, {"issuers": ["RSA-4096"] * 8}, "damaged"),
        ({}, {"signature": "ML-DSA-87"}, "damaged"),
        ({}, {"host_bytes": 10**12}, "damaged"),
        ({}, {"host_bytes": 3, "host_kind": "address"}, "damaged"),
        ({}, {"host_kind": "/etc/passwd"}, "damaged"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused_with_the_reason(stored, tmp_path, flags, damage, message):
    manifest = json.loads((stored / "manifest.json").read_text())
    for entry in manifest["chains"]:
        entry["minted"] |= damage
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        predict(tmp_path / "manifest.json", overrides=flags)


def test_a_file_of_the_stored_name_is_not_opened(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "results"))
    for name in ("chain.pem", "leaf.key", "address.pem"):
        (tmp_path / "results" / name).write_text("no certificate")
    with pytest.warns(ResultWarning, match="a rebuilt stand-in"):
        assert predict("manifest.json")["ttlb_ms"].gt(0).all()


def test_a_placeholder_has_every_length_that_a_host_can_have():
    for length in range(1, 254):
        name = placeholder_host(ChainOutline((), 0, length, "name", False))
        assert len(name) == length
        assert all(1 <= len(label) <= 63 for label in name.split("."))
    for length in range(4, 42):
        text = placeholder_host(ChainOutline((), 0, length, "address", False))
        assert len(text) + 2 * (ipaddress.ip_address(text).version == 6) == length


@pytest.mark.parametrize(("algorithms", "smallest"), [(("Ed25519",) * 3, 418), (("ECDSA-P256",) * 2, 263)])
def test_every_size_is_met_far_below_that_of_a_test_chain(algorithms, smallest):
    """These ranges hold the sizes at which a DER length in the leaf takes one more byte."""
    for size in range(smallest, smallest + 200):
        outline = ChainOutline(algorithms, size, 11, "none", False)
        pem = profile_of(signature=None, outline=outline).chains.server.chain_pem
        sent = [item.public_bytes(Encoding.DER) for item in x509.load_pem_x509_certificates(pem.encode())]
        assert (len(sent), sum(map(len, sent))) == (len(algorithms) - 1, size)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize(
    "outline",
    [
        ChainOutline(("ECDSA-P256",) * 2, 300, 9, "common-name", True),
        ChainOutline(("ECDSA-P256",) * 3, 600, 9, "address", False),
        ChainOutline(("ECDSA-P256",) * 8, 3000, 253, "name", False),
    ],
)
def test_both_stacks_verify_a_rebuilt_chain_and_it_has_the_same_outline(outline, stack):
    profile = profile_of(signature=None, outline=outline, stack=stack)
    assert profile.chains.server.outline == outline
    with serving(profile) as address:
        assert fetch(address, profile, 100)[0] == "ok"
