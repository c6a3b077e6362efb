import zlib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from loopback import ENDPOINT, SIGNATURES, chain_of, fetch, serving

from pqttlb.testbed.chains import LARGEST_CHAIN_BYTES, ChainTooSmallError, mint
from pqttlb.testbed.trial import Tls

# RFC 4055, RFC 5758 and RFC 9881.
SIGNATURE_OIDS = {
    "RSA-2048": "1.2.840.113549.1.1.11",
    "ECDSA-P256": "1.2.840.10045.4.3.2",
    "ECDSA-P384": "1.2.840.10045.4.3.3",
    "ML-DSA-44": "2.16.840.1.101.3.4.3.17",
    "ML-DSA-65": "2.16.840.1.101.3.4.3.18",
    "ML-DSA-87": "2.16.840.1.101.3.4.3.19",
}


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


@pytest.mark.parametrize("signature", SIGNATURES)
def test_every_size_from_the_natural_one_up_is_met_to_the_byte(signature):
    """The first 300 pass the sizes at which DER's length fields grow."""
    natural = chain_of(signature).chain_bytes
    sizes = [*range(natural, natural + 300), 16_384, LARGEST_CHAIN_BYTES]
    chains = mint(ENDPOINT, [Tls("x25519", signature, size) for size in sizes])
    assert [len(der(chain)) for chain in chains.values()] == sizes


@pytest.mark.parametrize("signature", ["ECDSA-P256", "ECDSA-P384"])
def test_the_natural_size_is_the_same_every_time(signature):
    assert len({chain_of(signature).chain_bytes for _ in range(20)}) == 1


def test_a_size_below_the_natural_one_names_the_smallest():
    natural = chain_of("ML-DSA-44").chain_bytes
    with pytest.raises(ChainTooSmallError) as raised:
        chain_of("ML-DSA-44", natural - 1)
    assert raised.value.smallest_bytes == natural


def test_padding_does_not_compress():
    assert len(zlib.compress(der(chain_of(chain_bytes=16_384)))) > 16_000


def test_the_largest_chain_allowed_is_the_largest_that_connects():
    outcomes = []
    for size in (LARGEST_CHAIN_BYTES, LARGEST_CHAIN_BYTES + 1):
        with serving(chain := chain_of(chain_bytes=size)) as address:
            outcomes.append(fetch(address, chain)[0])
    assert outcomes == ["ok", "tls"]
