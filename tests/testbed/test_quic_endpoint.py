"""Tests the built-in ends over QUIC on loopback, with each other and with OpenSSL's client."""

import itertools
import subprocess
from dataclasses import replace

import pytest
from loopback import (
    GROUPS,
    SIGNATURES,
    client_of,
    fetch,
    outcome_with,
    profile_of,
    save,
    server_of,
    serving,
    tool,
)

HYBRID = "X25519MLKEM768"
RUSTLS_GROUPS = [*(group for group in GROUPS if group != "secp521r1"), "MLKEM768"]
PROFILES = [
    *(
        {"group": group, "signature": name}
        for group, name in zip(RUSTLS_GROUPS, itertools.cycle([*SIGNATURES, "Ed25519"]))
    ),
    {"group": HYBRID, "x25519": "core", "handshake": "retry"},
    {"signature": "ML-DSA-44", "proof_hashes": 23},
    {"signature": "ML-DSA-44", "proof_hashes": 12, "cosigners": 2},
    {"scts": 2, "is_stapled": True, "sends_intermediates": False},
    {"certificate_compression": "brotli", "client_signature": "ML-DSA-65"},
]


@pytest.mark.parametrize("keys", PROFILES, ids=lambda keys: str(list(keys.values())))
def test_every_group_signature_and_form_fetches_a_body(keys):
    profile = profile_of(**keys).over_quic()
    with serving(profile) as address:
        outcome, report = fetch(address, profile, 200_000)
    assert (outcome, report["error"], report["connect_ns"]) == ("ok", None, None)
    assert report["handshake_ns"] <= report["ttfb_ns"] <= report["ttlb_ns"]
    assert (report["core_shared_secrets"] > 0) == (keys.get("x25519") == "core")


def test_the_flight_is_tcps_without_its_records_and_with_the_transport_parameters():
    """Ed25519's signatures have a fixed size, so the two handshakes differ by nothing else."""
    sizes = {}
    for chain_bytes, is_quic in itertools.product((2000, 9000), (False, True)):
        profile = profile_of(HYBRID, "Ed25519", stack="rustls", chain_bytes=chain_bytes)
        profile = profile.over_quic() if is_quic else profile
        with serving(profile) as address:
            sizes[chain_bytes, is_quic] = fetch(address, profile)[1]["handshake_bytes_down"]
    assert sizes[9000, True] - sizes[2000, True] == 7000
    assert 0 < sizes[2000, True] - sizes[2000, False] < 150


def test_a_chain_of_another_root_is_a_failure():
    profile = profile_of().over_quic()
    assert outcome_with(profile, profile_of(signature="ECDSA-P384").chains.server)[0] == "certificate"


@pytest.mark.parametrize(
    ("asked", "served", "error"), [("retry", "none", "sent no Retry"), ("none", "retry", "sent a Retry")]
)
def test_a_server_that_validates_the_address_in_another_way_is_a_failure(asked, served, error):
    with serving(profile_of().over_quic(address_validation=served)) as address:
        outcome, report = fetch(address, profile_of().over_quic(address_validation=asked))
    assert (outcome, report["error"]) == ("negotiation", f"the server {error}")


@pytest.mark.parametrize(
    ("handshake", "validation"), [("resumed", "none"), ("0-rtt", "none"), ("full", "token")]
)
def test_a_ticket_or_token_serves_one_connection(handshake, validation):
    profile = profile_of(handshake=handshake).over_quic(address_validation=validation)
    outcomes = []
    with server_of(profile) as listening, client_of(profile) as connect:
        for for_ticket in (False, True, False):
            with listening() as address:
                outcomes.append(connect(address, 1, for_ticket=for_ticket)[0])
    assert outcomes == ["negotiation", "ok", "ok"]


def test_a_server_that_declines_early_data_is_a_failure():
    profile = profile_of(handshake="0-rtt").over_quic()
    with server_of(profile.but(handshake="resumed")) as listening, client_of(profile) as connect:
        for for_ticket, expected in ((True, "ok"), (False, "negotiation")):
            with listening() as address:
                assert connect(address, 1, for_ticket=for_ticket)[0] == expected


def test_a_wrong_client_certificate_fails_a_sample_without_a_payload():
    profile = profile_of(client_signature="ECDSA-P256").over_quic()
    other = profile_of(client_signature="ECDSA-P384").chains.client
    with serving(profile, usage := {}) as address:
        outcome, _ = fetch(address, replace(profile, chains=replace(profile.chains, client=other)))
    assert (outcome, usage["failure"]["kind"]) == ("tls", "certificate")


@pytest.mark.parametrize(
    ("signature", "scheme"), [("ECDSA-P256", "ecdsa_secp256r1"), ("ML-DSA-44", "mldsa44")]
)
@pytest.mark.parametrize("validation", ["none", "retry"])
def test_openssl_completes_a_handshake_with_our_server(tmp_path, signature, scheme, validation):
    """Each end has only the one group, so a handshake that succeeds has used it."""
    profile = profile_of(HYBRID, signature).over_quic(address_validation=validation)
    save(profile.chains.server, tmp_path)
    checks = f"-CAfile root.pem -verify_return_error -verify_hostname {profile.chains.server.host}"
    with serving(profile) as address:
        flags = f"s_client -quic -alpn h3 -connect {address} -groups {HYBRID} -brief {checks}"
        command = [tool("openssl", "openssl"), *flags.split()]
        done = subprocess.run(command, cwd=tmp_path, input=b"", capture_output=True, timeout=30)
    for expected in ("CONNECTION ESTABLISHED", "QUICv1", "Verification: OK", scheme):
        assert expected in done.stderr.decode()
