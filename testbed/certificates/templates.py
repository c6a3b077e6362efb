"""Builds certificate templates, either for a generated test chain or as copies of a user's certificates."""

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

# A date from 2050 on is encoded as GeneralizedTime, which takes two more bytes than UTCTime.
LAST_UTCTIME_DATE = datetime(2049, 12, 31, tzinfo=UTC)
_GENERALIZED_TIME_DATE = datetime(4096, 1, 1, tzinfo=UTC)
_SERIAL_BYTES = 8
_KEY_ID_BYTES = 20


@dataclass(frozen=True)
class CertificateTemplate:
    """Everything in a certificate except its public key and its signature."""

    subject: x509.Name
    issuer: x509.Name
    serial: int
    extensions: tuple[x509.Extension[Any], ...]
    expires: datetime = _GENERALIZED_TIME_DATE
    signature_bytes: int | None = None
    """The length of the signature on the certificate that was copied. It is None if the signer's algorithm
    has changed.
    """
    hash: HashAlgorithm | None = None
    is_self_signed: bool = False

    def without_extension(self, oid: x509.ObjectIdentifier) -> Self:
        return replace(self, extensions=tuple(item for item in self.extensions if item.oid != oid))

    def with_extension(self, extension: x509.Extension[Any]) -> Self:
        """Puts an extension in the place of the one with its OID, or else last."""
        by_oid = {item.oid: item for item in (*self.extensions, extension)}
        return replace(self, extensions=tuple(by_oid.values()))

    def for_another_signer(self) -> Self:
        return replace(self, signature_bytes=None, hash=None)

    def with_signing_key_usage(self) -> Self:
        """Removes key encipherment and key agreement from the key usage, as RFC 8813 and RFC 9881 require of
        ECDSA and ML-DSA keys.
        """

        def restricted(item: x509.Extension[Any]) -> x509.Extension[Any]:
            if not isinstance(old := item.value, x509.KeyUsage):
                return item
            signs = old.digital_signature or not old.key_cert_sign
            uses = signs, old.content_commitment, False, False, False, old.key_cert_sign, old.crl_sign
            return make_extension(
                x509.KeyUsage(*uses, encipher_only=False, decipher_only=False), critical=item.critical
            )

        return replace(self, extensions=tuple(map(restricted, self.extensions)))


def random_serial(size_bytes: int) -> int:
    """Returns a serial number whose DER encoding has exactly this length, so its first byte is neither zero
    nor above 127.
    """
    return int.from_bytes(b"\x01" + os.urandom(size_bytes - 1))


def template_from_certificate(certificate: x509.Certificate) -> CertificateTemplate:
    """Returns the template of a user's certificate. The copy is valid today even if the original
    has expired.
    """
    return CertificateTemplate(
        certificate.subject,
        certificate.issuer,
        # Some old CAs issued negative serial numbers, which `cryptography` reads and will not write.
        abs(certificate.serial_number),
        extensions_of(certificate),
        LAST_UTCTIME_DATE if certificate.not_valid_after_utc.year < 2050 else _GENERALIZED_TIME_DATE,
        len(certificate.signature),
        _signature_hash_of(certificate),
    )


def _signature_hash_of(certificate: x509.Certificate) -> HashAlgorithm | None:
    with suppress(UnsupportedAlgorithm, ValueError):
        return certificate.signature_hash_algorithm
    return None


def test_chain_templates(
    host: str, purpose: x509.ObjectIdentifier, intermediates: int
) -> list[CertificateTemplate]:
    """Returns the templates of a test chain from the leaf upwards, with only the fields that strict verifiers
    require.
    """
    numbers = ["", *(f" {number}" for number in range(2, intermediates + 1))][:intermediates]
    names = [host, *(f"pqttlb test intermediate{number}" for number in numbers), "pqttlb test root"]
    subjects = [x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]) for name in names]
    key_ids = [os.urandom(_KEY_ID_BYTES) for _ in names]
    leaf = (
        make_extension(x509.SubjectAlternativeName([x509.DNSName(host)])),
        _key_usage(signs_certificates=False),
        make_extension(x509.ExtendedKeyUsage([purpose])),
    )
    return [
        CertificateTemplate(
            subjects[level],
            subjects[level + 1],
            random_serial(_SERIAL_BYTES),
            (
                make_extension(x509.AuthorityKeyIdentifier(key_ids[level + 1], None, None)),
                *(ca_extensions(key_ids[level]) if level else leaf),
            ),
        )
        for level in range(intermediates + 1)
    ]


def root_template_for(templates: Sequence[CertificateTemplate]) -> CertificateTemplate:
    """Returns a root whose name, key identifier and serial number are those that the highest template gives
    for its issuer.
    """
    top = templates[-1]
    values = (item.value for item in top.extensions)
    authority = next((value for value in values if isinstance(value, x509.AuthorityKeyIdentifier)), None)
    key_id = (authority and authority.key_identifier) or os.urandom(_KEY_ID_BYTES)
    serial = abs((authority and authority.authority_cert_serial_number) or 1)
    return CertificateTemplate(top.issuer, top.issuer, serial, ca_extensions(key_id))


def make_extension(value: x509.ExtensionType, *, critical: bool = False) -> x509.Extension[Any]:
    return x509.Extension(value.oid, critical, value)


def ca_extensions(key_id: bytes) -> tuple[x509.Extension[Any], ...]:
    return (
        _key_usage(signs_certificates=True),
        make_extension(x509.SubjectKeyIdentifier(key_id)),
        make_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True),
    )


def _key_usage(*, signs_certificates: bool) -> x509.Extension[Any]:
    """Returns the key usage of a CA, which signs certificates, or of a leaf, which signs handshakes."""
    signs = not signs_certificates
    usage = x509.KeyUsage(signs, False, False, False, False, signs_certificates, False, False, False)
    return make_extension(usage, critical=True)
