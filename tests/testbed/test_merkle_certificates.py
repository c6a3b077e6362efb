"""Tests Merkle Tree Certificates against the draft's digests, its arithmetic and another verifier."""

import json
import ssl
import subprocess
from dataclasses import asdict, replace
from hashlib import sha256

import pytest
from command import ROOT
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from loopback import outcome_with, profile_of

from pqttlb.testbed.certificates.merkle_tree import NULL_ENTRY, inclusion_proof, subtree_hash
from pqttlb.testbed.errors import ProfileError

LANDMARK, STANDALONE = {"proof_hashes": 23}, {"proof_hashes": 12, "cosigners": 2}
ML_DSA_44_SIGNATURE_BYTES = 2420


def merkle_profile(form, signature="ML-DSA-44", **others):
    return profile_of(signature=signature, stack="rustls", **form, **others)


def leaf_of(chain):
    return x509.load_pem_x509_certificate(chain.chain_pem.encode())


def with_flipped_bit(chain, offset):
    """Returns the chain with one bit changed at this offset in its leaf's proof."""
    leaf = leaf_of(chain)
    der = bytearray(leaf.public_bytes(Encoding.DER))
    der[offset - len(leaf.signature) if offset >= 0 else offset] ^= 1
    return replace(chain, chain_pem=ssl.DER_cert_to_PEM_cert(bytes(der)))


def test_the_tree_gives_the_digests_of_the_draft():
    """The digests are from "Subtree Test Vectors" in draft-ietf-plants-merkle-tree-certs."""
    entries, hashes, proofs = {index: bytes([index]) for index in range(130)}, sha256(), sha256()
    for end in range(131):
        for start in (
            start for start in range(end + 1) if start % (1 << max(0, end - start - 1).bit_length()) == 0
        ):
            hashes.update(f"[{start}, {end}) {subtree_hash(entries, start, end).hex()}\n".encode())
            for index in range(start, end):
                proof = "".join(f" {node.hex()}" for node in inclusion_proof(entries, index, start, end))
                proofs.update(f"{index} [{start}, {end}){proof}\n".encode())
    assert hashes.hexdigest() == "b82806ad4265bb151c1119c0f4db437bb4d1a1f887b3a7fba1cd4ebf552e3e81"
    assert proofs.hexdigest() == "ac2a8f989e44d99e399db448050ff5f19757df53cfb716aa81015d3955d8163f"


def test_entries_that_are_left_out_hash_as_null_entries():
    for end in range(6, 40):
        written_out = dict.fromkeys(range(end), NULL_ENTRY) | {5: b"ours"}
        assert subtree_hash({5: b"ours"}, 0, end) == subtree_hash(written_out, 0, end)


@pytest.fixture(scope="module")
def other_verifier():
    folder, manifest = ROOT / "target/mtc-verifier", ROOT / "tests/support/mtc-verifier/Cargo.toml"
    subprocess.run(
        ["cargo", "build", "--locked", "--manifest-path", manifest, "--target-dir", folder], check=True
    )

    def verdict_on(chain):
        ders = (ssl.PEM_cert_to_DER_cert(pem).hex() for pem in (chain.chain_pem, chain.trust.root_pem))
        given = json.dumps(asdict(chain.trust.merkle_tree) | dict(zip(("leaf", "ca"), ders, strict=True)))
        return subprocess.check_output([folder / "debug/mtc-verifier"], input=given, text=True).strip()

    return verdict_on


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "others", "verdict"),
    [
        (LANDMARK, {}, "LandmarkRelative 0"),
        (STANDALONE, {}, "Standalone 2"),
        ({"proof_hashes": 0, "cosigners": 1}, {"signature": "Ed25519"}, "Standalone 1"),
        ({"proof_hashes": 47, "cosigners": 16}, {"signature": "ECDSA-P384"}, "Standalone 16"),
        (
            STANDALONE,
            {"signature": "RSA-2048", "issuers": ("ML-DSA-87",), "chain_bytes": 20_000},
            "Standalone 2",
        ),
        (LANDMARK, {"signature": None, "chain_file": ROOT / "tests/support/chain.pem"}, "LandmarkRelative 0"),
    ],
)
def test_another_implementation_and_our_client_both_verify_it(other_verifier, form, others, verdict):
    profile = merkle_profile(form, **others)
    assert other_verifier(profile.chains.server) == verdict
    assert other_verifier(with_flipped_bit(profile.chains.server, 13)).startswith("refused")
    assert outcome_with(profile, profile.chains.server) == ("ok", None)


@pytest.mark.parametrize(
    ("form", "offset", "error"),
    [
        (LANDMARK, 16, "it does not lead to the landmark's hash"),
        (LANDMARK, 16 + 23 * 32 - 1, "it does not lead to the landmark's hash"),
        (LANDMARK, 13, "it has too few hashes"),
        (STANDALONE, 16, "cosigner 32473.1: its signature is wrong"),
        (STANDALONE, 16 + 12 * 32 + 100, "cosigner 32473.1: its signature is wrong"),
        (STANDALONE, -100, "cosigner 32473.2.1: its signature is wrong"),
        (STANDALONE, -ML_DSA_44_SIGNATURE_BYTES - 3, "it lacks a cosignature"),
    ],
)
def test_a_wrong_hash_or_cosignature_fails_the_sample(form, offset, error):
    profile = merkle_profile(form)
    sent = with_flipped_bit(profile.chains.server, offset)
    assert outcome_with(profile, sent) == ("certificate", f"bad Merkle Tree proof: {error}")


def test_a_client_takes_only_what_it_holds_the_landmark_or_all_the_keys_for():
    landmark, standalone = merkle_profile(LANDMARK), merkle_profile(STANDALONE)
    fewer = merkle_profile(STANDALONE | {"cosigners": 1}).chains.server
    assert "no landmark of the client's" in outcome_with(landmark, standalone.chains.server)[1]
    assert "it lacks a cosignature" in outcome_with(standalone, landmark.chains.server)[1]
    assert "it lacks a cosignature" in outcome_with(standalone, fewer)[1]
    assert outcome_with(standalone, profile_of(signature="ML-DSA-44").chains.server)[0] == "certificate"


def test_the_host_name_is_still_verified():
    profile = merkle_profile(LANDMARK)
    expected = replace(profile.chains, server=replace(profile.chains.server, host="other.test"))
    outcome = outcome_with(replace(profile, chains=expected), profile.chains.server)
    assert outcome == ("certificate", "the certificate is not valid for the host's name")


@pytest.mark.parametrize(("hashes", "id_lengths"), [(23, []), (12, [4, 5]), (0, [4]), (32, [4, 5, 5])])
def test_a_proof_has_the_size_that_its_structure_gives(hashes, id_lengths):
    chain = merkle_profile({"proof_hashes": hashes, "cosigners": len(id_lengths) or None}).chains.server
    cosignature_bytes = sum(3 + length + ML_DSA_44_SIGNATURE_BYTES for length in id_lengths)
    assert len(leaf_of(chain).signature) == 19 + 32 * hashes + cosignature_bytes


def test_padding_meets_every_size_that_has_room_for_an_extension_and_the_others_are_refused():
    smallest = merkle_profile(LANDMARK).chains.server.chain_bytes
    for size in (smallest, *range(smallest + 10, smallest + 300)):
        assert merkle_profile(LANDMARK, chain_bytes=size).chains.server.chain_bytes == size
    with pytest.raises(ProfileError, match="ask for up to ten more"):
        merkle_profile(LANDMARK, chain_bytes=smallest + 3)
