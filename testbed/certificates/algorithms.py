"""Generates keys for the signature algorithms that a sweep can name, and recognises those algorithms in
certificates.
"""

import re
from collections.abc import Callable
from functools import partial

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from .encoding import SEQUENCE, der_element, der_oid

PrivateKey = CertificateIssuerPrivateKeyTypes

_CURVES = {"ECDSA-P256": ec.SECP256R1(), "ECDSA-P384": ec.SECP384R1(), "ECDSA-P521": ec.SECP521R1()}
KEY_GENERATORS: dict[str, Callable[[], PrivateKey]] = {
    **{f"RSA-{bits}": partial(rsa.generate_private_key, 65537, bits) for bits in (2048, 3072, 4096)},
    **{name: partial(ec.generate_private_key, curve) for name, curve in _CURVES.items()},
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "ML-DSA-44": mldsa.MLDSA44PrivateKey.generate,
    "ML-DSA-65": mldsa.MLDSA65PrivateKey.generate,
    "ML-DSA-87": mldsa.MLDSA87PrivateKey.generate,
}
# The DER encoding of an ECDSA signature varies by a byte or two. About half of all signatures have this
# length.
COMMON_SIGNATURE_BYTES = {"ECDSA-P256": 71, "ECDSA-P384": 103, "ECDSA-P521": 138}
# For these algorithms, one OID identifies both the key and its signatures (RFC 8410, RFC 9881).
_NAME_BY_OID = {
    "1.3.101.112": "Ed25519",
    "1.3.101.113": "Ed448",
    "2.16.840.1.101.3.4.3.17": "ML-DSA-44",
    "2.16.840.1.101.3.4.3.18": "ML-DSA-65",
    "2.16.840.1.101.3.4.3.19": "ML-DSA-87",
}
_RSA_ARC, _ECDSA_ARC = "1.2.840.113549.1.1.", "1.2.840.10045.4."
# These are TLS 1.3's numbers for each algorithm with its usual hash. RSA signs with PKCS#1 v1.5 and SHA-256.
_TLS_SIGNATURE_SCHEMES = {
    "ECDSA-P256": 0x0403,
    "ECDSA-P384": 0x0503,
    "ECDSA-P521": 0x0603,
    "Ed25519": 0x0807,
    "ML-DSA-44": 0x0904,
    "ML-DSA-65": 0x0905,
    "ML-DSA-87": 0x0906,
}
_RSA_PKCS1_SHA256 = 0x0401

Hash = hashes.SHA256 | hashes.SHA384 | hashes.SHA512


def signature_hash_for(algorithm: str, preferred: hashes.HashAlgorithm | None = None) -> Hash | None:
    if algorithm in _NAME_BY_OID.values():
        return None
    if isinstance(preferred, Hash):
        return preferred
    return {"ECDSA-P384": hashes.SHA384(), "ECDSA-P521": hashes.SHA512()}.get(algorithm, hashes.SHA256())


def signature_algorithm_id(algorithm: str, preferred: hashes.HashAlgorithm | None = None) -> bytes:
    """Returns the AlgorithmIdentifier, in DER, of the signatures that such a key makes."""
    if (digest := signature_hash_for(algorithm, preferred)) is None:
        return der_element(
            SEQUENCE, der_oid(next(oid for oid, name in _NAME_BY_OID.items() if name == algorithm))
        )
    # The OIDs for SHA-256, SHA-384 and SHA-512 are consecutive (RFC 4055, RFC 5758).
    offset = ("sha256", "sha384", "sha512").index(digest.name)
    if algorithm in _CURVES:
        return der_element(SEQUENCE, der_oid(f"{_ECDSA_ARC}3.{2 + offset}"))
    return der_element(SEQUENCE, der_oid(f"{_RSA_ARC}{11 + offset}"), asn1.encode_der(asn1.Null()))


def tls_signature_scheme(algorithm: str) -> int:
    return _RSA_PKCS1_SHA256 if algorithm.startswith("RSA-") else _TLS_SIGNATURE_SCHEMES[algorithm]


def is_classical(algorithm: str) -> bool:
    return bool(re.fullmatch(r"RSA-\d+|ECDSA-P?\d+|Ed25519|Ed448", algorithm))


def key_algorithm(certificate: x509.Certificate) -> str:
    """Returns the name of the algorithm of a certificate's key, which may be one that pqttlb
    cannot generate.
    """
    try:
        key = certificate.public_key()
    except UnsupportedAlgorithm:
        key = None
    if isinstance(key, rsa.RSAPublicKey):
        return f"RSA-{key.key_size}"
    if isinstance(key, ec.EllipticCurvePublicKey):
        return next((name for name, curve in _CURVES.items() if curve.name == key.curve.name), key.curve.name)
    return algorithm_name(certificate.public_key_algorithm_oid)


def signer_algorithm(certificate: x509.Certificate) -> str:
    """Infers the algorithm of the issuer's key from the size of the signature, because a user's file need not
    hold the root.
    """
    oid = certificate.signature_algorithm_oid
    if oid.dotted_string.startswith(_RSA_ARC):
        return f"RSA-{8 * len(certificate.signature)}"
    if oid.dotted_string.startswith(_ECDSA_ARC):
        bits = max(decode_dss_signature(certificate.signature)).bit_length()
        return next((name for name, curve in _CURVES.items() if bits <= curve.key_size), f"ECDSA-{bits}")
    return algorithm_name(oid)


def algorithm_name(oid: x509.ObjectIdentifier) -> str:
    return _NAME_BY_OID.get(oid.dotted_string, f"the algorithm {oid.dotted_string}")
