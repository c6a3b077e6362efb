import shutil
import zlib
from dataclasses import replace

import pytest
from loopback import FACTORY, fetch, outcome_with, profile_of, serving
from needs import need

from pqttlb.testbed.certificates import scheme_keys
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.errors import HostError, ProfileError
from pqttlb.testbed.peers.stacks import check_stack_supports_profile
from pqttlb.testbed.profile import CertificateSpec, Profile
from pqttlb.testbed.schemes import liboqs
from pqttlb.testbed.schemes.catalogue import read_catalogue
from pqttlb.testbed.schemes.scheme import Scheme

LIKE_ML_DSA, LIKE_ML_KEM = Scheme("s", 1312, 2420, (0, 0)), Scheme("k", 1184, 1088, (0, 0, 0))


def with_schemes(*schemes, factory=FACTORY, **others):
    kem = next((scheme for scheme in schemes if scheme.is_kem), None)
    signatures = tuple(scheme for scheme in schemes if not scheme.is_kem)
    return profile_of(stack="rustls", kem=kem, schemes=signatures, factory=factory, **others)


def report_of(profile):
    with serving(profile) as address:
        outcome, report = fetch(address, profile)
    assert outcome == "ok", report["error"]
    return report


@pytest.mark.parametrize("over_quic", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"scts": 2, "is_stapled": True},
        {"proof_hashes": 12, "cosigners": 2},
        {"sends_intermediates": False},
    ],
    ids=str,
)
def test_schemes_with_the_sizes_of_real_algorithms_send_their_bytes(form, over_quic):
    real = profile_of("X25519MLKEM768", "ML-DSA-44", stack="rustls", client_signature="ML-DSA-44", **form)
    declared = with_schemes(
        LIKE_ML_DSA, LIKE_ML_KEM, group="x25519+k", signature="s", client_signature="s", **form
    )
    real, declared = (report_of(p.over_quic() if over_quic else p) for p in (real, declared))
    # A hello and a CertificateRequest each list one more signature scheme. QUIC's parameters vary in length.
    for name in ("handshake_bytes_up", "handshake_bytes_down"):
        assert declared[name] - real[name] == pytest.approx(2, abs=40 * over_quic)


def test_an_emulated_chain_does_not_compress():
    chain = with_schemes(Scheme("s", 9000, 9000, (0, 0)), signature="s").chains.server
    assert len(zlib.compress(b"".join(chain.certificates))) > 4 * 9000


def test_a_wrong_emulated_signature_fails_the_sample(monkeypatch):
    good = with_schemes(LIKE_ML_DSA, signature="s")
    other_key = with_schemes(LIKE_ML_DSA, signature="s", factory=ChainFactory()).chains.server.key_pem
    assert outcome_with(good, replace(good.chains.server, key_pem=other_key))[0] == "certificate"
    monkeypatch.setattr(scheme_keys, "_emulated_signature", lambda key, size, message: bytes(size))
    forged = with_schemes(LIKE_ML_DSA, signature="s", factory=ChainFactory())
    assert outcome_with(forged, forged.chains.server)[0] == "certificate"


def test_a_root_may_have_a_key_that_no_certificate_could_hold():
    profile = with_schemes(Scheme("huge", 500_000, 96, (0, 0)), issuers=("ECDSA-P256", "huge"))
    assert report_of(profile)["handshake_bytes_down"] < 1400


@pytest.mark.parametrize("over_quic", [False, True])
def test_the_largest_sizes_that_are_accepted_do_connect_and_one_byte_more_is_refused(over_quic):
    def checked(key_share_bytes, signature_bytes):
        schemes = (
            Scheme("k", key_share_bytes, key_share_bytes, (0, 0, 0)),
            Scheme("s", 32, signature_bytes, (0, 0)),
        )
        peers = with_schemes(
            *schemes, group="secp384r1+k", signature="s", issuers=("Ed25519",), chain_bytes=30_000
        )
        check_stack_supports_profile(
            Profile(peers.tls, CertificateSpec("s", schemes=schemes[1:])), peers.chains
        )
        return peers.over_quic(initcwnd=200, client_initcwnd=200) if over_quic else peers

    room_bytes = 65_000 - 30_000 - 9
    assert report_of(checked(60_000, room_bytes))["handshake_bytes_down"] > 125_000
    for sizes, limit in (((60_001, room_bytes), "60,000"), ((60_000, room_bytes + 1), "65,000")):
        with pytest.raises(ProfileError, match=limit):
            checked(*sizes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FN-DSA-512", "HQC-128"])
def test_liboqs_has_the_catalogues_sizes_and_its_handshakes_succeed(name):
    need(shutil.which("cmake"), "needs CMake, to build liboqs")
    entry = read_catalogue().entries[name]
    real, key = (
        replace(entry.scheme, liboqs_id=entry.liboqs_id),
        "group" if entry.scheme.is_kem else "signature",
    )
    theirs, ours = (report_of(with_schemes(scheme, **{key: name}, scts=1)) for scheme in (real, entry.scheme))
    for column in ("handshake_bytes_up", "handshake_bytes_down"):
        assert theirs[column] == pytest.approx(ours[column], rel=0.01)
    if key == "signature":
        profile, other = (with_schemes(real, signature=name, factory=f) for f in (FACTORY, ChainFactory()))
        assert (
            outcome_with(profile, replace(profile.chains.server, key_pem=other.chains.server.key_pem))[0]
            == "certificate"
        )


def test_a_host_that_cannot_build_liboqs_is_told_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(liboqs.shutil, "which", lambda tool: tool != "cmake")
    with pytest.raises(HostError, match="needs cmake"):
        liboqs.LiboqsAlgorithm(replace(LIKE_ML_DSA, liboqs_id="mayo_1"))
