"""Derives the keys of a connection from a TLS key log (RFC 8446, section 7)."""

import re
from dataclasses import dataclass

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

AES_128_GCM, CHACHA20_POLY1305 = 0x1301, 0x1303
# Each cipher suite has its AEAD, the length of its key in bytes, and its hash.
_CIPHER_SUITES = {
    AES_128_GCM: (AESGCM, 16, hashes.SHA256()),
    0x1302: (AESGCM, 32, hashes.SHA384()),
    CHACHA20_POLY1305: (ChaCha20Poly1305, 32, hashes.SHA256()),
}
TAG_BYTES = 16
HANDSHAKE_SECRET, APPLICATION_SECRET = "HANDSHAKE_TRAFFIC_SECRET", "TRAFFIC_SECRET_0"


def finished_bytes(suite: int) -> int:
    """Returns the size of a Finished message, with its header."""
    return 4 + _CIPHER_SUITES.get(suite, _CIPHER_SUITES[AES_128_GCM])[2].digest_size


@dataclass(frozen=True)
class TrafficSecret:
    """The secret from which the keys of one direction follow."""

    suite: int
    secret: bytes

    def expand(self, label: bytes, size: int | None = None) -> bytes:
        """This is HKDF-Expand-Label. The size is that of the suite's key by default."""
        _, key_bytes, digest = _CIPHER_SUITES[self.suite]
        info = (size or key_bytes).to_bytes(2) + bytes([6 + len(label)]) + b"tls13 " + label + b"\0"
        return HKDFExpand(digest, size or key_bytes, info).derive(self.secret)

    def updated(self) -> "TrafficSecret":
        """Returns the secret that follows a key update of QUIC's."""
        return TrafficSecret(self.suite, self.expand(b"quic ku", len(self.secret)))

    def cipher(self, prefix: bytes = b"") -> "RecordCipher":
        aead = _CIPHER_SUITES[self.suite][0](self.expand(prefix + b"key"))
        return RecordCipher(aead, int.from_bytes(self.expand(prefix + b"iv", 12)))


@dataclass(frozen=True)
class RecordCipher:
    """Decrypts the numbered records or packets of one direction."""

    aead: AESGCM | ChaCha20Poly1305
    iv: int

    def decrypt(self, number: int, header: bytes, body: bytes) -> bytes:
        return self.aead.decrypt((self.iv ^ number).to_bytes(12), body, header)


def logged_secret(key_log: str, suite: int, kind: str, *, is_up: bool) -> TrafficSecret | None:
    """Returns None if the log, which has the format of SSLKEYLOGFILE, lacks the secret."""
    label = f"{'CLIENT' if is_up else 'SERVER'}_{kind}"
    found = re.search(rf"^{label} \w+ ((?:[0-9a-fA-F]{{2}})+)\s*$", key_log, re.MULTILINE)
    return TrafficSecret(suite, bytes.fromhex(found[1])) if found and suite in _CIPHER_SUITES else None
