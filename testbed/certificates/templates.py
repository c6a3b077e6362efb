"""What a certificate says, apart from its key and its signature: for test chains, or as a user's own."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.hashes import HashAlgorithm
from cryptography.x509.oid import NameOID

from .fields import extensions_of

# DER takes two more bytes for a year from 2050 on.
_LAST_SHORT_DATE = datetime(2049, 12, 31, tzinfo=UTC)
_LONG_DATE = datetime(4096, 1, 1, tzinfo=UTC)
_SERIAL_BYTES = 8
_KEY_ID_BYTES = 20


@dataclass(frozen=True)
class CertificateTemplate:
    subject: x509.Name
    issuer: x509.Name
    serial: int
    extensions: tuple[x509.Extension[Any], ...]
    expires: datetime = _LONG_DATE
    signature_bytes: int | None = None
    """Of the certificate that it is a copy of, while the signer's algorithm stays."""
    hash: HashAlgorithm | None = None

    def signed_otherwise(self) -> Self:
        return replace(self, signature_bytes=None, hash=None)

    def for_a_signing_key(self) -> Self:
        """Only an RSA key may encipher, and an ML-DSA key may not agree on keys (RFC 8813, RFC 9881)."""

        def signing(own: x509.Extension[Any]) -> x509.Extension[Any]:
            if not isinstance(old := own.value, x509.KeyUsage):
                return own
            signs = old.digital_signature or not old.key_cert_sign
            uses = signs, old.content_commitment, False, False, False, old.key_cert_sign, old.crl_sign
            return extension(
                x509.KeyUsage(*uses, encipher_only=False, decipher_only=False), critical=own.critical
            )

        return replace(self, extensions=tuple(map(signing, self.extensions)))


def random_serial(size_bytes: int) -> int:
    """DER drops a leading zero byte, and adds one before a set top bit."""
    return int.from_bytes(b"\x01" + os.urandom(size_bytes - 1))


def copy_of(certificate: x509.Certificate) -> CertificateTemplate:
    """It is valid now, whatever the original is."""
    return CertificateTemplate(
        certificate.subject,
        certificate.issuer,
        certificate.serial_number,
        extensions_of(certificate),
        _LAST_SHORT_DATE if certificate.not_valid_after_utc.year < 2050 else _LONG_DATE,
        len(certificate.signature),
        _hash_of(certificate),
    )


def _hash_of(certificate: x509.Certificate) -> HashAlgorithm | None:
    with suppress(UnsupportedAlgorithm, ValueError):
        return certificate.signature_hash_algorithm
    return None


def made_up(host: str, purpose: x509.ObjectIdentifier, intermediates: int) -> list[CertificateTemplate]:
    """From the leaf up, with no more in them than strict verifiers want."""
    numbers = ["", *(f" {number}" for number in range(2, intermediates + 1))][:intermediates]
    names = [host, *(f"pqttlb test intermediate{number}" for number in numbers), "pqttlb test root"]
    subjects = [x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]) for name in names]
    key_ids = [os.urandom(_KEY_ID_BYTES) for _ in names]
    leaf = (
        extension(x509.SubjectAlternativeName([x509.DNSName(host)])),
        _usage(signs_certificates=False),
        extension(x509.ExtendedKeyUsage([purpose])),
    )
    return [
        CertificateTemplate(
            subjects[level],
            subjects[level + 1],
            random_serial(_SERIAL_BYTES),
            (
                extension(x509.AuthorityKeyIdentifier(key_ids[level + 1], None, None)),
                *(_of_authority(key_ids[level]) if level else leaf),
            ),
        )
        for level in range(intermediates + 1)
    ]


def root_above(forms: Sequence[CertificateTemplate]) -> CertificateTemplate:
    """It answers to whatever the highest of them says of its issuer."""
    top = forms[-1]
    values = (own.value for own in top.extensions)
    told = next((value for value in values if isinstance(value, x509.AuthorityKeyIdentifier)), None)
    key_id, serial = (told.key_identifier, told.authority_cert_serial_number) if told else (None, None)
    return CertificateTemplate(
        top.issuer, top.issuer, serial or 1, _of_authority(key_id or os.urandom(_KEY_ID_BYTES))
    )


def extension(value: x509.ExtensionType, *, critical: bool = False) -> x509.Extension[Any]:
    return x509.Extension(value.oid, critical, value)


def _of_authority(key_id: bytes) -> tuple[x509.Extension[Any], ...]:
    return (
        _usage(signs_certificates=True),
        extension(x509.SubjectKeyIdentifier(key_id)),
        extension(x509.BasicConstraints(ca=True, path_length=None), critical=True),
    )


def _usage(*, signs_certificates: bool) -> x509.Extension[Any]:
    """Otherwise it signs handshakes."""
    signs = not signs_certificates
    usage = x509.KeyUsage(signs, False, False, False, False, signs_certificates, False, False, False)
    return extension(usage, critical=True)
