"""Tests SCTs, staples, known intermediates and padded hellos, alone and with the other keys of a profile."""

import ssl
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from command import csv_of, pqttlb_in_process
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA1, SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509 import ocsp
from loopback import STACKS, outcome_with, profile_of

from pqttlb.analysis import export, predict, summary
from pqttlb.experiments import InputError, run
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import STACK
from pqttlb.testbed.certificates import factory, scts
from pqttlb.testbed.certificates.factory import ChainFactory

each_stack = pytest.mark.parametrize("stack", STACKS)
HYBRID = "X25519MLKEM768"
# These sizes are those of FIPS 204, and an SCT has 47 bytes beside its signature (RFC 6962).
KEY_BYTES, SIGNATURE_BYTES, SCT_BYTES = 1312, 2420, 47


def sweep_file(folder, text):
    (folder / "s.toml").write_text(text)
    return folder / "s.toml"


def predict_with(**flags):
    return predict(overrides=flags)


def scts_of(chain):
    extensions = x509.load_pem_x509_certificate(chain.chain_pem.encode()).extensions
    return list(extensions.get_extension_for_class(x509.PrecertificateSignedCertificateTimestamps).value)


@each_stack
@pytest.mark.parametrize("signature", ["ECDSA-P384", "ML-DSA-44"])
@pytest.mark.parametrize(
    ("offset", "error"), [(-30, "its signature is wrong"), (40, "its signature is wrong"), (5, "unknown log")]
)
def test_a_bad_sct_in_a_well_signed_leaf_fails_the_sample(monkeypatch, stack, signature, offset, error):
    def sign_the_second_badly(log, entry, signed=scts._sign_sct, made=[]):  # noqa: B006
        made.append(sct := bytearray(signed(log, entry)))
        sct[offset] ^= len(made) % 2 == 0
        return bytes(sct)

    monkeypatch.setattr(scts, "_sign_sct", sign_the_second_badly)
    profile = profile_of(signature=signature, stack=stack, scts=2, factory=ChainFactory())
    kind, message = outcome_with(profile, profile.chains.server)
    assert (kind, message[:8]) == ("certificate", "bad SCT:")
    assert error in message


@each_stack
@pytest.mark.parametrize(
    ("status", "expires", "serial_change"),
    [("REVOKED", 2049, 0), ("UNKNOWN", 2049, 0), ("GOOD", 2021, 0), ("GOOD", 2049, 1), ("GOOD", 2049, 0)],
)
def test_a_well_signed_staple_must_call_this_leaf_good_now(
    monkeypatch, stack, status, expires, serial_change
):
    def response(leaf, authority):
        good, since = ocsp.load_der_ocsp_response(real(leaf, authority)), datetime(2020, 1, 1, tzinfo=UTC)
        identity = good.issuer_name_hash, good.issuer_key_hash, leaf.serial_number + serial_change, SHA1()
        times = since, since.replace(year=expires), since if status == "REVOKED" else None
        builder = ocsp.OCSPResponseBuilder().add_response_by_hash(
            *identity, ocsp.OCSPCertStatus[status], *times, None
        )
        builder = builder.responder_id(ocsp.OCSPResponderEncoding.HASH, authority._sent[0])
        return builder.sign(authority.key.private, SHA256()).public_bytes(Encoding.DER)

    real = factory.good_ocsp_response
    monkeypatch.setattr(factory, "good_ocsp_response", response)
    profile = profile_of(stack=stack, is_stapled=True, factory=ChainFactory())
    is_good = (status, expires, serial_change) == ("GOOD", 2049, 0)
    assert outcome_with(profile, profile.chains.server)[0] == ("ok" if is_good else "certificate")


@each_stack
def test_a_staple_that_is_forged_cut_short_or_missing_fails_the_sample(stack):
    profile = profile_of(signature="ML-DSA-44", stack=stack, is_stapled=True)
    chain = profile.chains.server
    forged = chain.staple[:-100] + bytes([chain.staple[-100] ^ 1]) + chain.staple[-99:]
    for staple in (forged, chain.staple[:-1]):
        assert outcome_with(profile, replace(chain, staple=staple))[0] == "certificate"
    missing = outcome_with(profile, replace(chain, staple=None))
    assert missing == ("negotiation", "the server stapled no OCSP response")


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Returns a folder with an RSA chain as a CA of today issues it, with three SCTs of different lengths."""
    folder, templates = tmp_path_factory.mktemp("files"), ((70, b""), (72, bytes(8)), (71, b""))
    with pytest.MonkeyPatch.context() as patch:
        made = tuple(scts.SctTemplate("ECDSA-P256", extensions, size) for size, extensions in templates)
        patch.setattr(factory, "new_sct_templates", lambda *_: made)
        chain = profile_of(signature="RSA-2048", scts=3, factory=ChainFactory()).chains.server
    (folder / "chain.pem").write_text(chain.chain_pem)
    (folder / "key.pem").write_text(chain.key_pem)
    return folder, chain


@each_stack
def test_a_stand_ins_scts_are_new_of_the_same_size_and_checked_and_a_real_chains_are_not(users_files, stack):
    folder, original = users_files
    keys = {"signature": None, "stack": stack, "chain_file": folder / "chain.pem"}
    copy, real = profile_of(**keys), profile_of(**keys, key_file=folder / "key.pem")
    old, new = scts_of(original), scts_of(copy.chains.server)
    assert [(len(s.signature), s.extension_bytes) for s in new] == [(70, b""), (72, bytes(8)), (71, b"")]
    assert not {sct.log_id for sct in old} & {sct.log_id for sct in new}
    assert copy.chains.server.chain_bytes == original.chain_bytes
    assert (len(copy.chains.server.trust.ct_logs), real.chains.server.trust.ct_logs) == (3, ())
    assert real.chains.server.chain_pem == original.chain_pem
    for profile in (copy, real):
        assert outcome_with(profile, profile.chains.server) == ("ok", None)


@each_stack
def test_with_its_key_and_a_known_intermediate_the_users_own_leaf_is_sent_alone(users_files, stack):
    folder, original = users_files
    files = {"chain_file": folder / "chain.pem", "key_file": folder / "key.pem"}
    profile = profile_of(signature=None, stack=stack, sends_intermediates=False, **files)
    sent = profile.chains.server
    assert original.chain_pem == sent.chain_pem + sent.trust.root_pem
    assert sent.chain_bytes == len(ssl.PEM_cert_to_DER_cert(sent.chain_pem))
    assert outcome_with(profile, sent) == ("ok", None)


@pytest.mark.parametrize("form", [{"scts": 2}, {"is_stapled": True}, {"proof_hashes": 23}])
def test_what_only_the_issuer_can_make_gives_a_stand_in_though_the_key_is_there(users_files, form):
    folder, original = users_files
    files = {"chain_file": folder / "chain.pem", "key_file": folder / "key.pem"}
    sent = profile_of(signature=None, stack="rustls", **files, **form).chains.server
    old, new = (load_pem_private_key(chain.key_pem.encode(), None).public_key() for chain in (original, sent))
    assert sent.is_stand_in
    assert old != new


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
@pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")
def test_every_form_of_a_users_chain_is_repeated_from_the_manifest_alone(users_files, tmp_path):
    flags = {
        "chain_file": str(users_files[0] / "chain.pem"),
        "samples": 1,
        "rtt": "1ms",
        "signature": "ML-DSA-44",
    }
    flags |= {
        "certificate": "x509,mtc-landmark,mtc-standalone",
        "scts": "original,2",
        "intermediates": "sent,known",
    }
    run(None, out=tmp_path / "first", overrides=flags)
    run(tmp_path / "first/manifest.json", out=tmp_path / "again")
    columns = ["variant", "scts", "chain_bytes", "handshake_bytes_down", "outcome"]
    first, again = (export(tmp_path / name)[columns] for name in ("first", "again"))
    assert first["scts"].tolist() == [3, 3, 2, 2, 0, 0]
    assert set(first["outcome"]) == {"ok"}
    assert first.equals(again)


@pytest.fixture(scope="module")
def forms(tmp_path_factory, namespaces):
    """Measures the profiles of `web-pki`, and one with a staple, on a long and fast link."""
    folder = tmp_path_factory.mktemp("forms")
    text = pqttlb_in_process("sweeps", "web-pki").stdout
    profiles = text[text.index("[tls.today]") : text.index("[[figure]]")]
    stapled = profiles[profiles.index("[tls.ml-dsa]") : profiles.index("[tls.ml-dsa-known]")]
    stapled = stapled.replace("ml-dsa]", "stapled]") + 'ocsp = "stapled"'
    path = sweep_file(folder, f'samples = 3\nrtt = "200ms"\nbandwidth = "100Mbit"\n{profiles}{stapled}')
    run(path, out=folder / "out")
    return path, folder / "out"


def parts_by_profile(folder):
    results = read_results(folder)
    firsts = {cell.profile: results.rows[cell].start for cell in results.sweep.cells}
    traces = results.traces_of(list(firsts.values()))
    return {name: {part: size for _, part, size in traces[row].message_sizes} for name, row in firsts.items()}


@pytest.mark.slow
def test_each_form_has_the_bytes_and_the_round_trips_that_arithmetic_gives(forms):
    rows = summary(forms[1]).set_index("profile")
    x509_bytes = 2 * KEY_BYTES + 5 * SIGNATURE_BYTES
    expected = {
        "mtc-landmark": KEY_BYTES + SIGNATURE_BYTES + 19 + 23 * 32,
        "mtc-standalone": KEY_BYTES + 3 * SIGNATURE_BYTES + 19 + 12 * 32 + 2 * 3 + 9,
        "ml-dsa-known": x509_bytes - KEY_BYTES - SIGNATURE_BYTES,
        "ml-dsa": x509_bytes,
        "stapled": x509_bytes + SIGNATURE_BYTES,
    }
    for name, size in expected.items():
        # The rest is a key share of 1,120 bytes, and the fields and framing of messages and certificates.
        assert 1120 + 400 < rows.loc[name, "handshake_bytes_down"] - size < 1120 + 1200, name
    is_past_window = rows["handshake_bytes_down"] > 10 * 1448
    assert rows.index[is_past_window].tolist() == ["ml-dsa", "stapled"]
    assert rows["handshake_round_trips"].tolist() == (2 + is_past_window).tolist()
    predicted = predict(forms[0]).set_index("profile")["handshake_ms"]
    assert (predicted // 200).tolist() == rows["handshake_round_trips"].tolist()
    assert (export(forms[1]).groupby("profile")["handshake_ms"].min()[rows.index] > 0.98 * predicted).all()
    assert (predict(forms[0], cliffs=True)["room_bytes"] < 0).tolist() == is_past_window.tolist()


@pytest.mark.slow
def test_explain_weighs_the_proof_the_cosignatures_the_scts_and_the_staple(forms):
    parts = parts_by_profile(forms[1])
    assert parts["mtc-landmark"]["inclusion proof"] == 19 + 23 * 32
    assert parts["mtc-standalone"]["cosignatures"] == 2 * (3 + SIGNATURE_BYTES) + 9
    assert not {"cosignatures", "SCTs", "OCSP staple"} & parts["mtc-landmark"].keys()
    assert 0 < parts["ml-dsa"]["SCTs"] - 2 * (SCT_BYTES + SIGNATURE_BYTES) < 40
    assert 0 < parts["stapled"]["OCSP staple"] - SIGNATURE_BYTES < 300
    text = pqttlb_in_process("explain", forms[1], "--where", "profile=mtc-standalone").stdout
    assert all(part in text for part in ("inclusion proof", "cosignatures", "SCTs", "hello padding"))
    assert set(csv_of("summary", forms[1], "--format", "csv")["padded"]) == {"client_hello"}


@each_stack
@pytest.mark.parametrize(
    ("name", "fallback", "captured"),
    [("chrome", "x25519", 1720), ("safari", "x25519", 1533), ("firefox", "x25519", 1895 - 69)],
)
def test_a_clients_name_gives_its_captured_size_and_ml_kem_still_costs_its_bytes(
    stack, name, fallback, captured
):
    """The captures name a host with one letter fewer than ours. Firefox's has a third share, of 69 bytes."""
    rows = predict_with(stack=stack, client_hello=name, group=[HYBRID, "x25519"], fallback_group=fallback)
    assert rows["client_hello_bytes"].tolist() == [captured + 1, captured + 1 - 1220]
    assert predict_with(stack=stack, client_hello=name, group=HYBRID)["client_hello_bytes"].item() > 1448


@each_stack
def test_a_size_is_met_to_the_byte_from_the_least_that_the_refusal_names(stack):
    own = predict_with(stack=stack)["client_hello_bytes"].item()
    with pytest.raises(
        InputError, match=f"--client-hello: .* {own} bytes of its own: ask for {own + 17}B or more"
    ):
        predict_with(stack=stack, client_hello=own + 16)
    sizes = [own, own + 17, own + 18, *range(own + 270, own + 275), 1448, 8000]
    assert predict_with(stack=stack, client_hello=sizes)["client_hello_bytes"].tolist() == sizes


def test_a_key_makes_cells_only_of_the_forms_that_have_it():
    rows = predict_with(certificate="x509,mtc-landmark,mtc-standalone", cosigners="2,3", scts="0,2")
    described = rows[["certificate", "proof_hashes", "cosigners", "scts", "issuers"]].astype(str).to_numpy()
    assert [" ".join(map(str, row)).replace("<NA>", "-").replace("nan", "-") for row in described] == [
        "x509 - - 0 ECDSA-P256 > ECDSA-P256",
        "x509 - - 2 ECDSA-P256 > ECDSA-P256",
        "mtc-landmark 23 - 0 ML-DSA-44",
        "mtc-standalone 12 2 0 ML-DSA-44",
        "mtc-standalone 12 3 0 ML-DSA-44",
    ]
    assert rows["variant"][2] == "certificate=mtc-landmark"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"cosigners": 3}, '--cosigners: it applies only with certificate = "mtc-standalone"'),
        ({"scts": 2, "certificate": "landmark"}, '--scts: it applies only with certificate = "x509"'),
        ({"certificate": "mtc"}, "choose from x509, mtc-standalone, mtc-landmark"),
        (
            {"certificate": "mtc-landmark", "stack": "s2n"},
            'no Merkle Tree Certificates, .* set stack = "rustls"',
        ),
        ({"ocsp": "stapled", "intermediates": "known", "stack": "s2n"}, 'set stack = "rustls"'),
        ({"client_hello": "opera"}, "choose from natural, chrome"),
    ],
)
def test_what_cannot_be_is_refused_with_the_reason(flags, message):
    with pytest.raises(InputError, match=message):
        predict_with(**flags)


SWEEP = 'samples = 1\nrtt = "1ms"\n[tls.plain]\n[tls.p521]\ngroup = "secp521r1"\n'
MERKLE = '[tls.merkle]\ncertificate = "mtc-landmark"\n'


@pytest.mark.parametrize(
    ("more", "stacks"),
    [
        ("", ["s2n-tls", "s2n-tls"]),
        (MERKLE, ["rustls", "s2n-tls", "rustls"]),
        (MERKLE + 'stack = "rustls"', ["s2n-tls", "s2n-tls", "rustls"]),
        ('[tls.zlib]\ncertificate_compression = "zlib"', ["rustls", "s2n-tls", "rustls"]),
    ],
)
def test_profiles_that_name_no_stack_all_run_on_rustls_if_one_needs_it(tmp_path, more, stacks):
    path = sweep_file(tmp_path, SWEEP + more)
    assert [cell[STACK] for cell in load_sweep(path, {}).cells] == stacks
    assert ("The stack is rustls" in pqttlb_in_process("predict", path).stdout) == (stacks[0] == "rustls")


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_stored_cells_keep_their_stack_and_check_names_a_change_of_it(tmp_path):
    pqttlb_in_process("run", sweep_file(tmp_path, SWEEP), "--out", tmp_path / "old")
    path = sweep_file(tmp_path, SWEEP + MERKLE)
    assert "The stack is rustls" in pqttlb_in_process("run", path, "--out", tmp_path / "new").stderr
    checked = pqttlb_in_process("check", tmp_path / "old", tmp_path / "new", "--counts-only", status=1)
    assert "stack s2n-tls → rustls" in checked.stdout
    for name in ("old", "new"):
        pqttlb_in_process("run", path, "--resume", "--samples", 2, "--out", tmp_path / name)
    assert summary(tmp_path / "old")["stack"].tolist() == ["s2n-tls", "s2n-tls", "rustls"]
    assert summary(tmp_path / "new")["stack"].tolist() == ["rustls", "s2n-tls", "rustls"]
