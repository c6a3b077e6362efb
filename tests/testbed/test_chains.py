"""Tests the algorithms and the exact sizes of the chains that the chain factory generates."""

import zlib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from loopback import SIGNATURES, fetch, profile_of, serving

from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.errors import ProfileError
from pqttlb.testbed.peers.stacks import check_stack_supports_profile
from pqttlb.testbed.profile import Profile

# These OIDs are from RFC 4055, RFC 5758 and RFC 9881.
SIGNATURE_OIDS = {
    "RSA-2048": "1.2.840.113549.1.1.11",
    "ECDSA-P256": "1.2.840.10045.4.3.2",
    "ECDSA-P384": "1.2.840.10045.4.3.3",
    "ML-DSA-44": "2.16.840.1.101.3.4.3.17",
    "ML-DSA-65": "2.16.840.1.101.3.4.3.18",
    "ML-DSA-87": "2.16.840.1.101.3.4.3.19",
}


def chain_of(*signature, **keys):
    return profile_of("x25519", *signature, **keys).chains.server


def certificates(chain):
    return x509.load_pem_x509_certificates(chain.chain_pem.encode())


def der(chain):
    return b"".join(certificate.public_bytes(Encoding.DER) for certificate in certificates(chain))


@pytest.mark.parametrize("signature", SIGNATURES)
def test_a_chain_is_a_leaf_and_an_intermediate_of_the_algorithm_asked_for(signature):
    chain = chain_of(signature)
    oids = [certificate.signature_algorithm_oid.dotted_string for certificate in certificates(chain)]
    assert oids == [SIGNATURE_OIDS[signature]] * 2
    assert len(der(chain)) == chain.chain_bytes


@pytest.mark.slow
@pytest.mark.parametrize("signature", SIGNATURES)
def test_every_size_from_the_natural_one_up_is_met_to_the_byte(signature):
    """The first 300 sizes include those at which DER's length fields grow."""
    natural = chain_of(signature).chain_bytes
    sizes = [*range(natural, natural + 300), 16_384, 65_522]
    assert [len(der(chain_of(signature, chain_bytes=size))) for size in sizes] == sizes


@pytest.mark.parametrize("signature", ["ECDSA-P256", "ECDSA-P384"])
def test_the_natural_size_is_the_same_every_time(signature):
    assert len({chain_of(signature, factory=ChainFactory()).chain_bytes for _ in range(20)}) == 1


def test_a_size_below_the_natural_one_names_the_smallest():
    natural = chain_of("ML-DSA-44").chain_bytes
    with pytest.raises(ProfileError, match=f'"{natural}B"'):
        chain_of("ML-DSA-44", chain_bytes=natural - 1)


@pytest.mark.parametrize(
    "issuers", [("ML-DSA-87",), ("ML-DSA-65", "ML-DSA-87"), ("RSA-2048", "ECDSA-P384", "ML-DSA-44")]
)
def test_each_certificate_is_signed_by_its_issuers_algorithm_and_the_root_is_not_sent(issuers):
    sent = certificates(chain_of(issuers=issuers))
    assert [certificate.signature_algorithm_oid.dotted_string for certificate in sent] == [
        SIGNATURE_OIDS[name] for name in issuers
    ]
    assert sent[0].public_key().curve.name == "secp256r1"


def test_padding_does_not_compress():
    assert len(zlib.compress(der(chain_of(chain_bytes=16_384)))) > 16_000


@pytest.mark.parametrize(
    ("stack", "issuers", "largest"),
    [("s2n-tls", None, 65_522), ("s2n-tls", ("ML-DSA-44",) * 7, 65_497), ("rustls", None, 59_986)],
)
def test_the_largest_chain_allowed_connects(stack, issuers, largest):
    profile, larger = (
        profile_of(signature="ML-DSA-87", chain_bytes=size, issuers=issuers, stack=stack)
        for size in (largest, largest + 1)
    )
    check_stack_supports_profile(Profile(profile.tls), profile.chains)
    with pytest.raises(ProfileError, match="no room"):
        check_stack_supports_profile(Profile(larger.tls), larger.chains)
    with serving(profile) as address:
        assert fetch(address, profile)[0] == "ok"
