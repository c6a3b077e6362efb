"""Signs messages and certificates, with signatures of a fixed length so that a chain's size is constant."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from ..chains import VerifyingKey
from .algorithms import (
    COMMON_SIGNATURE_BYTES,
    PrivateKey,
    signature_algorithm_id,
    signature_hash_for,
    tls_signature_scheme,
)
from .encoding import SEQUENCE, der_children, der_element
from .templates import CertificateTemplate

VALID_FROM = datetime(1975, 1, 1, tzinfo=UTC)
# `cryptography` encodes a certificate's fields only by signing them, and this key's signature is discarded.
_ENCODING_KEY = ed25519.Ed25519PrivateKey.generate()
_KeyWithoutHash = (
    ed25519.Ed25519PrivateKey | mldsa.MLDSA44PrivateKey | mldsa.MLDSA65PrivateKey | mldsa.MLDSA87PrivateKey
)


class SigningKey(Protocol):
    """A key pair of any signature algorithm."""

    @property
    def algorithm(self) -> str: ...

    @property
    def spki(self) -> bytes:
        """The public key as a SubjectPublicKeyInfo in DER."""
        ...

    @property
    def verifying_key(self) -> VerifyingKey: ...

    @property
    def private_pem(self) -> str: ...

    def signature_algorithm_id(self, preferred: hashes.HashAlgorithm | None = None) -> bytes:
        """Returns the AlgorithmIdentifier, in DER, of the key's signatures."""
        ...

    def sign(
        self, message: bytes, copied_bytes: int | None = None, preferred: hashes.HashAlgorithm | None = None
    ) -> bytes:
        """Signs a message. Where the algorithm has a choice, the signature has the length and the hash of the
        one that it replaces.
        """
        ...


@dataclass(frozen=True)
class NativeKey:
    """A private key of an algorithm that the TLS libraries have. It is a `SigningKey`."""

    algorithm: str
    private: PrivateKey

    @property
    def spki(self) -> bytes:
        return self.private.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)

    @property
    def verifying_key(self) -> VerifyingKey:
        return VerifyingKey(tls_signature_scheme(self.algorithm), self.spki.hex())

    @property
    def private_pem(self) -> str:
        return self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()

    def signature_algorithm_id(self, preferred: hashes.HashAlgorithm | None = None) -> bytes:
        return signature_algorithm_id(self.algorithm, preferred)

    def _has_wanted_length(self, signature: bytes, copied_bytes: int | None) -> bool:
        """Tells whether a signature has its algorithm's common length, or that of the one that it replaces.

        Only ECDSA's length varies. A length further than a byte from the common one is too rare to wait for.
        """
        if (common := COMMON_SIGNATURE_BYTES.get(self.algorithm)) is None:
            return True
        return len(signature) == (copied_bytes if copied_bytes in range(common - 1, common + 2) else common)

    def sign(
        self, message: bytes, copied_bytes: int | None = None, preferred: hashes.HashAlgorithm | None = None
    ) -> bytes:
        key, digest = self.private, signature_hash_for(self.algorithm, preferred)
        while True:
            if isinstance(key, rsa.RSAPrivateKey) and digest:
                signature = key.sign(message, padding.PKCS1v15(), digest)
            elif isinstance(key, ec.EllipticCurvePrivateKey) and digest:
                signature = key.sign(message, ec.ECDSA(digest))
            else:
                assert isinstance(key, _KeyWithoutHash)
                signature = key.sign(message)
            if self._has_wanted_length(signature, copied_bytes):
                return signature


class TbsCertificate(NamedTuple):
    """The fields of a certificate that its issuer signs, each in DER (RFC 5280, section 4.1)."""

    version: bytes
    serial: bytes
    signature_algorithm: bytes
    issuer: bytes
    validity: bytes
    subject: bytes
    spki: bytes
    extensions: bytes = b""

    @property
    def der(self) -> bytes:
        return der_element(SEQUENCE, *self)

    def with_signature(self, signature: bytes) -> x509.Certificate:
        value = asn1.encode_der(asn1.BitString(signature, 0))
        return x509.load_der_x509_certificate(
            der_element(SEQUENCE, self.der, self.signature_algorithm, value)
        )


def tbs_certificate(template: CertificateTemplate, key: SigningKey, signer: SigningKey) -> TbsCertificate:
    builder = x509.CertificateBuilder(
        template.issuer,
        template.subject,
        _ENCODING_KEY.public_key(),
        template.serial,
        VALID_FROM,
        template.expires,
        list(template.extensions),
    )
    fields = TbsCertificate(*der_children(builder.sign(_ENCODING_KEY, None).tbs_certificate_bytes))
    return fields._replace(signature_algorithm=signer.signature_algorithm_id(template.hash), spki=key.spki)


def sign_certificate(template: CertificateTemplate, key: SigningKey, signer: SigningKey) -> x509.Certificate:
    tbs = tbs_certificate(template, key, signer)
    return tbs.with_signature(signer.sign(tbs.der, template.signature_bytes, template.hash))
