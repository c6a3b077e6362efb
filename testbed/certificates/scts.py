"""Embeds signed certificate timestamps (SCTs) in a leaf, as Certificate Transparency does (RFC 6962)."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.x509.certificate_transparency import SignatureAlgorithm

from .algorithms import KEY_GENERATORS, is_classical
from .encoding import tls_vector
from .signing import SigningKey, tbs_certificate
from .templates import CertificateTemplate, make_extension

SCT_LIST_OID = x509.PrecertificateSignedCertificateTimestamps.oid
_VERSION_1, _CERTIFICATE_TIMESTAMP, _PRECERTIFICATE_ENTRY = b"\0", b"\0", b"\0\1"
# This is the start of 2025. A verifier refuses a timestamp that lies in its future.
_TIMESTAMP_MS = (1_735_689_600_000).to_bytes(8)
_CLASSICAL_LOG = "ECDSA-P256"


@dataclass(frozen=True)
class SctTemplate:
    """All that decides the size of an SCT."""

    algorithm: str
    extensions: bytes = b""
    signature_bytes: int | None = None
    """The length of the signature on the SCT that was copied."""


@dataclass(frozen=True)
class CtLog:
    """A Certificate Transparency log, with the kind of SCT that it gives."""

    key: SigningKey
    template: SctTemplate


def new_sct_templates(count: int, issuer_algorithm: str) -> tuple[SctTemplate, ...]:
    """Returns SCTs for a leaf whose issuer has this algorithm. Today's logs sign with ECDSA P-256 whatever
    the chain has, and a post-quantum chain needs logs as strong as itself.
    """
    return (SctTemplate(_CLASSICAL_LOG if is_classical(issuer_algorithm) else issuer_algorithm),) * count


def sct_templates_of(leaf: CertificateTemplate) -> tuple[SctTemplate, ...]:
    """Returns the templates of the SCTs that a user's leaf has."""
    lists = (item.value for item in leaf.extensions)
    return tuple(
        SctTemplate(
            rsa
            if sct.signature_algorithm is SignatureAlgorithm.RSA and rsa in KEY_GENERATORS
            else _CLASSICAL_LOG,
            sct.extension_bytes,
            len(sct.signature),
        )
        for scts in lists
        if isinstance(scts, x509.PrecertificateSignedCertificateTimestamps)
        for sct in scts
        for rsa in [f"RSA-{8 * len(sct.signature)}"]
    )


def with_new_scts(
    leaf: CertificateTemplate, key: SigningKey, issuer: SigningKey, logs: Sequence[CtLog]
) -> CertificateTemplate:
    """Returns the leaf with an SCT from each log, in the place of any that it had."""
    precertificate = leaf.without_extension(SCT_LIST_OID)
    if not logs:
        return precertificate
    entry = sha256(issuer.spki).digest() + tls_vector(3, tbs_certificate(precertificate, key, issuer).der)
    scts = tls_vector(2, *(tls_vector(2, _sign_sct(log, entry)) for log in logs))
    return leaf.with_extension(
        make_extension(x509.UnrecognizedExtension(SCT_LIST_OID, asn1.encode_der(scts)))
    )


def _sign_sct(log: CtLog, entry: bytes) -> bytes:
    extensions = tls_vector(2, log.template.extensions)
    signed = _VERSION_1 + _CERTIFICATE_TIMESTAMP + _TIMESTAMP_MS + _PRECERTIFICATE_ENTRY + entry + extensions
    # RFC 6962 names the algorithm as TLS 1.2 does, in the two bytes that TLS 1.3 calls a SignatureScheme.
    scheme = log.key.verifying_key.scheme.to_bytes(2)
    signature = tls_vector(2, log.key.sign(signed, log.template.signature_bytes))
    return _VERSION_1 + sha256(log.key.spki).digest() + _TIMESTAMP_MS + extensions + scheme + signature
