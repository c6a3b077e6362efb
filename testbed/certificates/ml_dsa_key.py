"""An ML-DSA key as OpenSSL writes it, with both seed and expansion (RFC 9881, section 6).

`cryptography` reads only the form that has the seed alone.
"""

import base64
import re
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.asymmetric import mldsa

from .algorithms import PrivateKey, by_oid

_KEYS = {
    "ML-DSA-44": mldsa.MLDSA44PrivateKey,
    "ML-DSA-65": mldsa.MLDSA65PrivateKey,
    "ML-DSA-87": mldsa.MLDSA87PrivateKey,
}


@asn1.sequence
class _Algorithm:
    oid: x509.ObjectIdentifier


@asn1.sequence
class _Pkcs8:
    version: int
    algorithm: _Algorithm
    key: bytes


@asn1.sequence
class _Both:
    seed: bytes
    expansion: bytes


def load_seed_and_expansion(content: bytes) -> PrivateKey | None:
    """From PEM or DER. None for any other kind of key."""
    with suppress(ValueError):
        if pkcs8 := _ml_dsa(content):
            return _KEYS[by_oid(pkcs8.algorithm.oid)].from_seed_bytes(asn1.decode_der(_Both, pkcs8.key).seed)
    return None


def lacks_its_seed(content: bytes) -> bool:
    """The expanded form alone is an OCTET STRING, and no seed can be recovered from it."""
    return bool((pkcs8 := _ml_dsa(content)) and pkcs8.key.startswith(b"\x04"))


def _ml_dsa(content: bytes) -> _Pkcs8 | None:
    block = re.search(rb"-----BEGIN PRIVATE KEY-----([^-]*)", content)
    with suppress(ValueError):
        pkcs8 = asn1.decode_der(_Pkcs8, base64.b64decode(block[1]) if block else content)
        return pkcs8 if by_oid(pkcs8.algorithm.oid) in _KEYS else None
    return None
