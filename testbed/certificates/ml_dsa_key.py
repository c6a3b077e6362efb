"""Reads an ML-DSA private key as OpenSSL writes it, with both the seed and the expanded key (RFC 9881,
section 6).

`cryptography` reads only the form that has the seed alone.
"""

import base64
import re
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.asymmetric import mldsa

from .algorithms import PrivateKey, algorithm_name

_KEY_CLASSES = {
    "ML-DSA-44": mldsa.MLDSA44PrivateKey,
    "ML-DSA-65": mldsa.MLDSA65PrivateKey,
    "ML-DSA-87": mldsa.MLDSA87PrivateKey,
}


@asn1.sequence
class _AlgorithmIdentifier:
    """The ASN.1 AlgorithmIdentifier of an ML-DSA key, which has no parameters."""

    oid: x509.ObjectIdentifier


@asn1.sequence
class _Pkcs8:
    """The ASN.1 PrivateKeyInfo of PKCS#8."""

    version: int
    algorithm: _AlgorithmIdentifier
    key: bytes


@asn1.sequence
class _SeedAndExpandedKey:
    """The `both` form of an ML-DSA private key in RFC 9881."""

    seed: bytes
    expansion: bytes


def load_key_with_seed_and_expanded_form(content: bytes) -> PrivateKey | None:
    """Loads such a key from PEM or DER, and returns None for any other kind of key."""
    with suppress(ValueError):
        if pkcs8 := _parse_ml_dsa_pkcs8(content):
            return _KEY_CLASSES[algorithm_name(pkcs8.algorithm.oid)].from_seed_bytes(
                asn1.decode_der(_SeedAndExpandedKey, pkcs8.key).seed
            )
    return None


def is_key_without_seed(content: bytes) -> bool:
    """Tells whether an ML-DSA key has only the expanded form, a bare OCTET STRING, from which the seed cannot
    be recovered.
    """
    return bool((pkcs8 := _parse_ml_dsa_pkcs8(content)) and pkcs8.key.startswith(b"\x04"))


def _parse_ml_dsa_pkcs8(content: bytes) -> _Pkcs8 | None:
    block = re.search(rb"-----BEGIN PRIVATE KEY-----([^-]*)", content)
    with suppress(ValueError):
        pkcs8 = asn1.decode_der(_Pkcs8, base64.b64decode(block[1]) if block else content)
        return pkcs8 if algorithm_name(pkcs8.algorithm.oid) in _KEY_CLASSES else None
    return None
