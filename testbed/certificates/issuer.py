"""Signs a chain's forms, and pads its leaf so that the chain has a size to the byte."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from .algorithms import COMMON_SIGNATURE_BYTES, PrivateKey, hash_for
from .templates import CertificateTemplate, extension, random_serial, root_above

_VALID_FROM = datetime(1975, 1, 1, tzinfo=UTC)
# In the arc that X.660 sets aside for examples.
_PADDING = x509.ObjectIdentifier("2.999")


@dataclass(frozen=True)
class Key:
    algorithm: str
    private: PrivateKey


def der_bytes(certificates: Iterable[x509.Certificate]) -> int:
    return sum(len(certificate.public_bytes(Encoding.DER)) for certificate in certificates)


class ChainIssuer:
    """All of a chain but its leaf, which chains of many sizes share."""

    def __init__(self, forms: Sequence[CertificateTemplate], keys: Sequence[Key]) -> None:
        """`keys` has one more than `forms`, the root's."""
        self._form, self._key, self._signer = forms[0], keys[0], keys[1]
        self._upper = list(map(_sign, forms[1:], keys[1:], keys[2:]))
        self.root = _sign(root_above(forms), keys[-1], keys[-1])
        self.natural = self._chain(None, 0)

    def fitted(self, size_bytes: int) -> list[x509.Certificate]:
        """Below the natural size, only the leaf's serial number can give, and the chain may stay larger."""
        # The extension's header and the DER lengths around it take room too. Shrink the padding until the
        # chain is no longer too large, and let the serial number make up the last few bytes.
        spare_bytes = padding_bytes = size_bytes - der_bytes(self.natural)
        while padding_bytes > 0:
            over_bytes = der_bytes(self._chain(padding_bytes, 0)) - size_bytes
            if over_bytes <= 0:
                return self._chain(padding_bytes, -over_bytes)
            padding_bytes -= over_bytes
        return self._chain(None, spare_bytes)

    def _chain(self, padding_bytes: int | None, more_serial_bytes: int) -> list[x509.Certificate]:
        form = self._form
        if more_serial_bytes:
            serial_bytes = form.serial.bit_length() // 8 + 1 + more_serial_bytes
            form = replace(form, serial=random_serial(max(1, serial_bytes)))
        if padding_bytes is not None:
            # Random, like the keys and signatures that it stands for: compression gains nothing from it.
            padding = extension(x509.UnrecognizedExtension(_PADDING, os.urandom(padding_bytes)))
            form = replace(form, extensions=(*form.extensions, padding))
        return [_sign(form, self._key, self._signer), *self._upper]


def _sign(form: CertificateTemplate, key: Key, signer: Key) -> x509.Certificate:
    """With a signature of a fixed length, so that a chain's natural size is a constant."""
    builder = x509.CertificateBuilder(
        form.issuer,
        form.subject,
        key.private.public_key(),
        form.serial,
        _VALID_FROM,
        form.expires,
        list(form.extensions),
    )
    wanted = steady = COMMON_SIGNATURE_BYTES.get(signer.algorithm)
    # Any other length is too rare to wait for.
    if steady and form.signature_bytes in range(steady - 1, steady + 2):
        wanted = form.signature_bytes
    while True:
        certificate = builder.sign(signer.private, hash_for(signer.algorithm, form.hash))
        if wanted in (None, len(certificate.signature)):
            return certificate
