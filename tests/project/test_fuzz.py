"""Whatever a parser is given, it answers or refuses with our own error."""

import base64
import json
import os
import random
import re
import shutil
import struct
import subprocess
import tomllib
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tomli_w
from command import ROOT
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs7, pkcs12
from hypothesis import given
from hypothesis import strategies as st
from loopback import profile_of, tool
from made_up import sweep_of
from mangling import FUZZ, ODD_VALUES, fuzz, mangled, reads_back, with_an_odd_value

from pqttlb.analysis import check, explain, export, summary
from pqttlb.analysis.gate.stored_summary import STORED_COLUMNS
from pqttlb.analysis.gate.timings import parse_tolerance
from pqttlb.analysis.predictions.agreement import compare_with_model
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments.cells.selection import CELL_KEYS, select_cells
from pqttlb.experiments.storage.stored_traces import read_traces
from pqttlb.experiments.sweep_loader import built_in_sweeps, load_sweep
from pqttlb.experiments.values.axes import AXES, SETTINGS
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.certificates.ml_dsa_key import load_key_with_seed_and_expanded_form
from pqttlb.testbed.errors import ProfileError
from pqttlb.testbed.lanes.netem import NetemOptions
from pqttlb.testbed.profile import CertificateSpec
from pqttlb.testbed.wire.transcript import Transcript

FIRST = ROOT / "tests/released/format-1"
SWEEPS = [file.read_bytes() for file in built_in_sweeps().values()]


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(FIRST / "results", tmp_path / "results")


def test_a_sweeps_bytes(tmp_path):
    fuzz(300, lambda draws: reads_back(sweep_of(tmp_path, mangled(draws.choice(SWEEPS), draws))))


def test_a_sweeps_values(tmp_path):
    def attempt(draws):
        document = with_an_odd_value(tomllib.loads(draws.choice(SWEEPS).decode()), draws)
        reads_back(sweep_of(tmp_path, tomli_w.dumps(json.loads(json.dumps(document).replace("null", "[]")))))

    fuzz(300, attempt)


@pytest.mark.slow
def test_flags_and_conditions():
    cells = dict.fromkeys(load_sweep("quick", {}).cells)
    texts = [
        b"35ms,200ms",
        b"0,50KiB",
        b"1 Mbit/s",
        b"3%",
        b"pq",
        b"10",
        b"P-256 > RSA-2048",
        b"x25519",
        b"5%,0.5ms",
    ]
    keys = [
        *(own.key for own in (*SETTINGS, *AXES)),
        "tls.pq.chain",
        "link.slow.rtt",
        "grid.1.loss",
        "tls",
        ".",
    ]

    def text(draws):
        return os.fsdecode(mangled(draws.choice(texts), draws))

    fuzz(600, lambda draws: reads_back(load_sweep("quick", {draws.choice(keys): text(draws)})))
    fuzz(2000, lambda draws: select_cells(cells, {draws.choice(CELL_KEYS): text(draws)}))
    fuzz(2000, lambda draws: parse_tolerance(text(draws)))


@given(st.data())
def test_however_a_sweep_is_typed_it_has_the_cells_of_the_clean_one(tmp_path_factory, data):
    rtts = data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=4))
    cased = st.sampled_from([str, str.upper, str.title])
    lines = []
    for key, values, unit in (("rtt", rtts, "ms"), ("payload", rtts[:1], "KiB"), ("loss", rtts[-2:], "%")):
        typed = [
            f"{value}{data.draw(st.sampled_from(['', ' ']))}{data.draw(cased)(unit)}" for value in values
        ]
        lines.append(f"{data.draw(cased)(key)} = {typed if len(typed) > 1 else repr(typed[0])}")
    text = data.draw(st.sampled_from(["\n", "\r\n"])).join(data.draw(st.permutations(lines)))
    (folder := tmp_path_factory.getbasetemp() / "mes mesures é").mkdir(exist_ok=True)
    sweep = sweep_of(folder, text.encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig"]))))
    clean = {"rtt": [f"{n}ms" for n in rtts], "payload": rtts[0] * 1024, "loss": [f"{n}%" for n in rtts[-2:]]}
    assert sweep.cells == load_sweep(None, clean).cells
    assert len(sweep.cells) == 2 * len(set(rtts)) * len(set(rtts[-2:]))


def mangled_pem(pem, draws):
    """In its text, or in the DER of its first block."""
    lines = re.search(rb"-\n([^-]*)", pem)[1]
    in_der = pem.replace(lines, base64.encodebytes(mangled(base64.b64decode(lines), draws)))
    return draws.choice([in_der, in_der, mangled(pem, draws)])


@pytest.mark.filterwarnings("ignore")
def test_a_chain(tmp_path):
    """The file is a stored one, since other keys would make other cases."""
    pem, path = (ROOT / "tests/support/chain.pem").read_bytes(), tmp_path / "chain.pem"

    def attempt(draws):
        path.write_bytes(mangled_pem(pem, draws))
        ChainFactory().chains(CertificateSpec(draws.choice([None, "ECDSA-P384"]), chain_file=path))

    fuzz(1000, attempt, ProfileError)


@pytest.mark.parametrize("container", ["der", "pkcs7", "pkcs12", "scts"])
def test_a_chain_in_another_container_or_with_timestamps(tmp_path, container):
    certificates = x509.load_pem_x509_certificates((ROOT / "tests/support/chain.pem").read_bytes())
    encoders = {
        "der": lambda: certificates[0].public_bytes(Encoding.DER),
        "pkcs7": lambda: pkcs7.serialize_certificates(certificates, Encoding.DER),
        "pkcs12": lambda: pkcs12.serialize_key_and_certificates(
            None, None, None, certificates, NoEncryption()
        ),
        "scts": lambda: profile_of(scts=2).chains.server.certificates[0],
    }
    clean, path = encoders[container](), tmp_path / "chain"

    def attempt(draws):
        # A PKCS#12 file has a MAC, so only an undamaged one is taken.
        path.write_bytes(mangled(clean, draws) if draws.random() < 0.95 else clean)
        ChainFactory().chains(CertificateSpec(None, chain_file=path))

    fuzz(200, attempt, ProfileError)


def test_a_key_with_its_seed_and_expansion():
    seed = bytes(range(32))
    command = [
        tool("openssl", "openssl"),
        "genpkey",
        "-algorithm",
        "mldsa44",
        "-pkeyopt",
        f"hexseed:{seed.hex()}",
    ]
    pem = subprocess.check_output(command)
    keys = [
        load_key_with_seed_and_expanded_form(mangled_pem(pem, random.Random(n))) for n in range(2000 * FUZZ)
    ]
    assert None in keys
    assert Counter(key.private_bytes_raw() for key in keys if key).most_common(1)[0][0] == seed


def test_netems_settings():
    """The kernel writes them, so damage is no fault of a user's, and must only come to an end."""
    asked = NetemOptions(9, 10**6, delay_ns=5, gilbert_elliott=(1, 2, 3, 4), seed=7)
    assert NetemOptions.unpack(asked.pack() + bytes(8)) == asked
    fuzz(2000, lambda draws: NetemOptions.unpack(mangled(asked.pack(), draws)), struct.error)


def test_a_manifest(results):
    manifest = json.loads((results / "manifest.json").read_text())

    def attempt(draws):
        (results / "manifest.json").write_text(json.dumps(with_an_odd_value(manifest, draws)))
        compare_with_model(read_comparison(results))

    fuzz(150, attempt)


@pytest.mark.slow
def test_a_baseline(results, tmp_path):
    rows, path = json.loads((FIRST / "summary.json").read_text())[:1], tmp_path / "baseline.json"
    # The stored row gets every column that `check` reads, so that the damage can reach each of them.
    rows = [{name: rows[0].get(name, default) for name, (_, default) in STORED_COLUMNS.items()}]

    def attempt(draws):
        path.write_text(json.dumps(with_an_odd_value(rows, draws)))
        check(results, against=path, where={"profile": "classical", "loss": 0})

    fuzz(80, attempt)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["samples", "traces"])
def test_a_flipped_bit_in_format_1_changes_no_number(results, kind):
    part, path = results / "samples/part-000000.parquet", results / kind / "part-000000.parquet"
    read = (
        (lambda: export(results).to_csv())
        if kind == "samples"
        else lambda: read_traces(part, range(20), has_checksum=False)
    )
    content, whole = path.read_bytes(), read()

    def attempt(draws):
        flipped = bytearray(content)
        flipped[draws.randrange(len(content))] ^= 1 << draws.randrange(8)
        path.write_bytes(flipped)
        assert read() == whole

    fuzz(150, attempt)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["samples", "traces"])
def test_a_part_with_an_odd_column(results, kind):
    table = pq.read_table(path := results / kind / "part-000000.parquet")

    def attempt(draws):
        index, value = draws.randrange(table.num_columns), draws.choice([*ODD_VALUES[:4], *ODD_VALUES[5:-1]])
        is_list = pa.types.is_list(table[index].type)
        values = [[value] * len(old or ()) if is_list else value for old in table[index].to_pylist()]
        pq.write_table(table.set_column(index, table.column_names[index], pa.array(values)), path)
        (summary if kind == "samples" else explain)(results)

    fuzz(80, attempt)


@given(st.binary(max_size=60), st.integers(1, 30), st.binary(max_size=200))
def test_whatever_a_handshakes_messages_hold_each_gets_its_own_bytes(session, kind, body):
    """A TLS library has accepted a transcript first, so its records and its suite are sound."""

    def record(kind, body):
        message = bytes([kind]) + len(body).to_bytes(3) + body
        return b"\x16\x03\x03" + len(message).to_bytes(2) + message

    up = record(kind, body)
    down = record(2, bytes(34) + bytes([len(session)]) + session + b"\x13\x01" + body) + up
    secrets = "".join(f"{end}_HANDSHAKE_TRAFFIC_SECRET 00 {'ab' * 32}\n" for end in ("CLIENT", "SERVER"))
    transcript = Transcript(up, down, secrets)
    sizes = {(is_up, part): size for is_up, part, size in transcript.message_sizes()}
    # RFC 8446 gives a record a header of 5 bytes. Whatever else the record holds belongs to its message.
    rest = "record overhead" if kind == 20 else "encrypted messages"
    assert (sizes[True, rest], sizes[False, rest]) == (5, 10)
    if kind not in (1, 2):
        names = {8: "encrypted extensions", 13: "certificate request", 15: "signature", 20: "finished"}
        name = "certificates" if kind in (11, 25) else names.get(kind, "other messages")
        assert sizes[True, name] == sizes[False, name] == 4 + len(body)
    assert sum(map(len, transcript.server_certificates or ())) <= len(body)
