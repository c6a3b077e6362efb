"""Defines a credential, and the interface of the authorities that issue each kind of one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from ..chains import MerkleTreeTrust
from .signing import SigningKey
from .templates import CertificateTemplate, make_extension

# The padding extension's OID lies in the arc that X.660 reserves for examples.
_PADDING_OID = x509.ObjectIdentifier("2.999")


def total_der_bytes(certificates: Iterable[x509.Certificate]) -> int:
    return sum(len(certificate.public_bytes(Encoding.DER)) for certificate in certificates)


@dataclass(frozen=True)
class Credential:
    """The certificates that one side sends, and what its peer must hold beforehand to verify them."""

    sent: tuple[x509.Certificate, ...]
    anchor: x509.Certificate
    """The certificate that the peer trusts."""
    ct_logs: tuple[SigningKey, ...] = ()
    """The log of each SCT in the leaf."""
    merkle_tree: MerkleTreeTrust | None = None

    @property
    def size_bytes(self) -> int:
        return total_der_bytes(self.sent)


class Authority(Protocol):
    """A certification authority, which issues one kind of credential."""

    @property
    def key(self) -> SigningKey:
        """The key that vouches for a leaf, and signs its OCSP response."""
        ...

    @property
    def path_keys(self) -> Sequence[SigningKey]:
        """The keys whose signatures lead from a leaf to the trust anchor."""
        ...

    def issue(self, leaf: CertificateTemplate, key: SigningKey, more_serial_bytes: int) -> Credential:
        """Certifies a key. The serial number is longer by `more_serial_bytes`, as far as the kind of
        certificate allows.
        """
        ...


class LeafIssuer:
    """Has an authority issue one leaf, at its natural size or padded to any other."""

    def __init__(self, authority: Authority, template: CertificateTemplate, key: SigningKey) -> None:
        self.authority, self._template, self.key = authority, template, key
        self.natural = authority.issue(template, key, 0)

    def credential_of_size(self, size_bytes: int) -> Credential:
        """Returns the credential, padded to `size_bytes`.

        Only the serial number can take up less than a padding extension, so a size that is below the natural
        one, or just above it, may be missed.
        """
        # The extension's header and the DER lengths around it take room too. Shrink the padding until the
        # chain is no longer too large, and let the serial number make up the last few bytes.
        spare_bytes = padding_bytes = size_bytes - self.natural.size_bytes
        while padding_bytes > 0:
            if (excess_bytes := self._padded(padding_bytes, 0).size_bytes - size_bytes) <= 0:
                return self._padded(padding_bytes, -excess_bytes)
            padding_bytes -= excess_bytes
        return self.authority.issue(self._template, self.key, spare_bytes)

    def _padded(self, padding_bytes: int, more_serial_bytes: int) -> Credential:
        # The padding is random, like the keys and signatures that it stands for, so certificate compression
        # gains nothing from it.
        padding = make_extension(x509.UnrecognizedExtension(_PADDING_OID, os.urandom(padding_bytes)))
        return self.authority.issue(self._template.with_extension(padding), self.key, more_serial_bytes)
