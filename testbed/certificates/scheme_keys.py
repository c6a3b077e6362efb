"""Makes keys and signatures for the schemes that the TLS libraries lack. A `SchemeKey` is a `SigningKey`."""

import base64
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ..chains import SchemeVerifier, VerifyingKey
from ..schemes.liboqs import load_algorithm
from ..schemes.providers import provider_of
from ..schemes.scheme import MAX_CERTIFICATE_MESSAGE_BYTES, Scheme
from .encoding import SEQUENCE, der_element, der_oid

# The endpoint gives every scheme this number, from TLS's range for private use.
_PRIVATE_SIGNATURE_SCHEME = 0xFE50


@dataclass(frozen=True)
class SchemeKey:
    """A key pair of a scheme, with the function that signs a message with it."""

    scheme: Scheme
    public: bytes
    secret: bytes
    sign_message: Callable[[bytes], bytes]

    @property
    def algorithm(self) -> str:
        return self.scheme.name

    @property
    def _oid(self) -> bytes:
        """An OID in the arc for examples, which follows from the scheme's name and is as long as ML-DSA's."""
        return der_oid(
            "2.999." + ".".join(str(byte % 128) for byte in sha256(self.algorithm.encode()).digest()[:7])
        )

    @property
    def _is_held_by_peer(self) -> bool:
        """A key too large to send can only be a trust anchor's, whose certificate then has its hash."""
        return len(self.public) > MAX_CERTIFICATE_MESSAGE_BYTES

    @property
    def spki(self) -> bytes:
        key = sha256(self.public).digest() if self._is_held_by_peer else self.public
        return der_element(SEQUENCE, self.signature_algorithm_id(), asn1.encode_der(asn1.BitString(key, 0)))

    @property
    def verifying_key(self) -> VerifyingKey:
        verifier = SchemeVerifier(
            provider_of(self.scheme), self._oid.hex(), self.public.hex() * self._is_held_by_peer
        )
        return VerifyingKey(_PRIVATE_SIGNATURE_SCHEME, self.spki.hex(), verifier)

    @property
    def private_pem(self) -> str:
        return (
            f"-----BEGIN PRIVATE KEY-----\n{base64.encodebytes(self.secret).decode()}-----END PRIVATE "
            "KEY-----\n"
        )

    def signature_algorithm_id(self, preferred: hashes.HashAlgorithm | None = None) -> bytes:
        return der_element(SEQUENCE, self._oid)

    def sign(
        self, message: bytes, copied_bytes: int | None = None, preferred: hashes.HashAlgorithm | None = None
    ) -> bytes:
        return self.sign_message(message)


def generate_scheme_key(scheme: Scheme) -> SchemeKey:
    if scheme.liboqs_id:
        algorithm = load_algorithm(scheme)
        public, secret = algorithm.generate()
        return SchemeKey(scheme, public, secret, partial(algorithm.sign, secret))
    key = os.urandom(scheme.public_key_bytes)
    return SchemeKey(scheme, key, key, partial(_emulated_signature, key, scheme.output_bytes))


def _emulated_signature(public_key: bytes, size_bytes: int, message: bytes) -> bytes:
    """Returns the bytes that the endpoint's `scheme/emulated.rs` expects. Anyone can compute them."""
    cipher = Cipher(algorithms.AES(sha256(public_key + message).digest()), modes.CTR(bytes(16)))
    return cipher.encryptor().update(bytes(size_bytes))
