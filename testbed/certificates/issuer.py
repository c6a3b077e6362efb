"""Signs the certificates of a chain, and pads the leaf so that the chain has an exact size."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from .algorithms import COMMON_SIGNATURE_BYTES, PrivateKey, signature_hash_for
from .templates import CertificateTemplate, make_extension, random_serial, root_template_for

_VALID_FROM = datetime(1975, 1, 1, tzinfo=UTC)
# The padding extension's OID lies in the arc that X.660 reserves for examples.
_PADDING_OID = x509.ObjectIdentifier("2.999")


@dataclass(frozen=True)
class SigningKey:
    """A private key, with the name of its algorithm."""

    algorithm: str
    private: PrivateKey


def total_der_bytes(certificates: Iterable[x509.Certificate]) -> int:
    return sum(len(certificate.public_bytes(Encoding.DER)) for certificate in certificates)


class ChainIssuer:
    """Holds the signed intermediates and the root of a chain, and issues leaves of any size under them."""

    def __init__(self, templates: Sequence[CertificateTemplate], keys: Sequence[SigningKey]) -> None:
        """`templates` and `keys` run from the leaf upwards. `keys` has one more item, which is the root's
        key.
        """
        self._template, self.leaf_key, self._signer = templates[0], keys[0], keys[1]
        self._intermediates = list(map(_sign, templates[1:], keys[1:], keys[2:]))
        self.root = _sign(root_template_for(templates), keys[-1], keys[-1])
        self.natural = self._sign_chain(None, 0)

    def chain_of_size(self, size_bytes: int) -> list[x509.Certificate]:
        """Returns the chain, padded to `size_bytes`.

        Below its natural size, only the leaf's serial number can shrink, so the chain may stay larger than
        asked.
        """
        # The extension's header and the DER lengths around it take room too. Shrink the padding until the
        # chain is no longer too large, and let the serial number make up the last few bytes.
        spare_bytes = padding_bytes = size_bytes - total_der_bytes(self.natural)
        while padding_bytes > 0:
            excess_bytes = total_der_bytes(self._sign_chain(padding_bytes, 0)) - size_bytes
            if excess_bytes <= 0:
                return self._sign_chain(padding_bytes, -excess_bytes)
            padding_bytes -= excess_bytes
        return self._sign_chain(None, spare_bytes)

    def _sign_chain(self, padding_bytes: int | None, more_serial_bytes: int) -> list[x509.Certificate]:
        template = self._template
        if more_serial_bytes:
            serial_bytes = template.serial.bit_length() // 8 + 1 + more_serial_bytes
            template = replace(template, serial=random_serial(max(1, serial_bytes)))
        if padding_bytes is not None:
            # The padding is random, like the keys and signatures that it stands for, so certificate
            # compression gains nothing from it.
            padding = make_extension(x509.UnrecognizedExtension(_PADDING_OID, os.urandom(padding_bytes)))
            template = replace(template, extensions=(*template.extensions, padding))
        return [_sign(template, self.leaf_key, self._signer), *self._intermediates]


def _sign(template: CertificateTemplate, key: SigningKey, signer: SigningKey) -> x509.Certificate:
    """Signs a certificate. ECDSA is repeated until the signature has a fixed length, so that a chain's
    natural size is constant.
    """
    builder = x509.CertificateBuilder(
        template.issuer,
        template.subject,
        key.private.public_key(),
        template.serial,
        _VALID_FROM,
        template.expires,
        list(template.extensions),
    )
    wanted_bytes = common = COMMON_SIGNATURE_BYTES.get(signer.algorithm)
    # A copied certificate keeps its signature's length only if that is within a byte of the common one.
    # Others are too rare to wait for.
    if common and template.signature_bytes in range(common - 1, common + 2):
        wanted_bytes = template.signature_bytes
    while True:
        certificate = builder.sign(signer.private, signature_hash_for(signer.algorithm, template.hash))
        if wanted_bytes in (None, len(certificate.signature)):
            return certificate
