"""Whatever a proof, an SCT or a staple holds, the client survives it, and takes none that has changed."""

import base64
import random
import re
from dataclasses import replace

import pytest
from cryptography import x509
from loopback import STACKS, client_of, outcome_with, profile_of, serving
from mangling import FUZZ, mangled

from pqttlb.testbed.certificates import scts
from pqttlb.testbed.certificates.factory import ChainFactory

pytestmark = pytest.mark.slow


def with_one_byte_changed(content, draws, start):
    place = draws.randrange(start, len(content))
    return content[:place] + bytes([content[place] ^ draws.randrange(1, 256)]) + content[place + 1 :]


def outcomes_of(profile, damaged_chain):
    """One client meets every server, so that the next connection would show if it had crashed."""
    found = set()
    with client_of(profile) as connect:
        for seed in range(FUZZ * 40):
            chains = replace(profile.chains, server=damaged_chain(random.Random(seed)))
            with serving(replace(profile, chains=chains)) as address:
                outcome, report = connect(address)
            found.add((outcome, re.sub(r"\d+", "", report["error"] or "")))
    assert len(found) > 1, "the damage never got past the first check"
    return {outcome for outcome, _ in found}


@pytest.mark.parametrize("cosigners", [None, 2], ids=["landmark", "standalone"])
def test_a_merkle_tree_proof(cosigners):
    profile = profile_of(
        stack="rustls", proof_hashes=1, cosigners=cosigners, issuers=("ECDSA-P256",) * bool(cosigners)
    )
    chain = profile.chains.server
    (leaf,) = chain.certificates
    proof_bytes = len(x509.load_der_x509_certificate(leaf).signature)

    def damaged(draws):
        der = base64.encodebytes(with_one_byte_changed(leaf, draws, len(leaf) - proof_bytes)).decode()
        return replace(chain, chain_pem=f"-----BEGIN CERTIFICATE-----\n{der}-----END CERTIFICATE-----\n")

    assert outcomes_of(profile, damaged) == {"certificate"}


@pytest.mark.parametrize("stack", STACKS)
def test_a_staple(stack):
    """A staple has a few bytes that its signature does not cover, such as the name of its algorithm."""
    profile = profile_of(stack=stack, is_stapled=True)
    chain = profile.chains.server
    outcomes = outcomes_of(
        profile,
        lambda draws: replace(chain, staple=mangled(chain.staple, draws)),
    )
    assert "certificate" in outcomes <= {"certificate", "ok"}


def test_an_sct_in_a_well_signed_leaf(monkeypatch):
    outcomes, sign = set(), scts._sign_sct
    for seed in range(FUZZ * 25):
        draws = random.Random(seed)
        monkeypatch.setattr(
            scts, "_sign_sct", lambda *given, draws=draws: mangled(sign(*given)[:60], draws) + bytes(60)
        )
        profile = profile_of(stack=STACKS[seed % 2], scts=1, factory=ChainFactory())
        outcomes.add(outcome_with(profile, profile.chains.server)[0])
    assert outcomes == {"certificate"}
