"""Decrypts a successful TLS 1.3 handshake, and measures the size of each of its messages (RFC 8446)."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from ..certificates.encoding import split_tls_vector
from ..certificates.leaf_parts import leaf_part_sizes
from ..traces import MessageSize

RECORD_OVERHEAD = "record overhead"
_CLIENT_HELLO, _SERVER_HELLO, _CERTIFICATE = 1, 2, 11
_MESSAGE_NAMES = {
    _CLIENT_HELLO: "hello, the rest",
    _SERVER_HELLO: "hello, the rest",
    8: "encrypted extensions",
    13: "certificate request",
    _CERTIFICATE: "certificates",
    25: "certificates",
    15: "signature",
    20: "finished",
}
_EXTENSION_NAMES = {51: "key shares", 41: "ticket"}
# The built-in client pads its hello with ALPN names that consist of this letter.
_ALPN_EXTENSION, _PADDING_LETTER = 16, b"x"
_STATUS_REQUEST_EXTENSION = 5
_HANDSHAKE_RECORD, _APPLICATION_DATA_RECORD = 22, 23
# Each cipher suite has its AEAD, the length of its key in bytes, and its hash.
_CIPHER_SUITES = {
    0x1301: (AESGCM, 16, hashes.SHA256),
    0x1302: (AESGCM, 32, hashes.SHA384),
    0x1303: (ChaCha20Poly1305, 32, hashes.SHA256),
}
_SESSION_ID_OFFSET = 34


@dataclass(frozen=True)
class Transcript:
    """The bytes that the client sent and received during the handshake, with the secrets that
    decrypt them.
    """

    up: bytes
    down: bytes
    secrets: str
    """The TLS secrets, in the format of SSLKEYLOGFILE."""

    def message_sizes(self) -> list[MessageSize]:
        message_sizes: list[MessageSize] = []
        for is_up, stream in ((True, self.up), (False, self.down)):
            sizes = Counter[str]()
            for kind, body in self._handshake_messages(is_up):
                parts = (
                    _certificate_part_sizes(body)
                    if kind == _CERTIFICATE
                    else _hello_extension_sizes(kind, body)
                )
                rest = {_MESSAGE_NAMES.get(kind, "other messages"): 4 + len(body) - parts.total()}
                sizes.update({**rest, **parts} if kind == _CERTIFICATE else {**parts, **rest})
            sizes[RECORD_OVERHEAD] = len(stream) - sizes.total()
            message_sizes += (MessageSize(is_up, part, size) for part, size in sizes.items())
        return message_sizes

    def server_chain_bytes(self) -> int | None:
        """Returns the DER bytes of all certificates that the server sent, or None if it sent none or
        compressed them.
        """
        if (body := dict(self._handshake_messages(is_up=False)).get(_CERTIFICATE)) is None:
            return None
        return sum(len(certificate) for certificate, _ in _certificate_entries(body))

    def _handshake_messages(self, is_up: bool) -> Iterator[tuple[int, bytes]]:
        # QUIC carries the messages without records, and the client reports them decrypted.
        if self.up[0] == _CLIENT_HELLO:
            return _parse_tlvs(self.up if is_up else self.down, 1, 3)
        records = list(_records(self.up if is_up else self.down))
        _, server_hello = next(_parse_tlvs(b"".join(_record_bodies(self.down, _HANDSHAKE_RECORD)), 1, 3))
        cipher, key_bytes, digest = _CIPHER_SUITES[
            int.from_bytes(split_tls_vector(server_hello[_SESSION_ID_OFFSET:], 1)[1][:2])
        ]
        label = f"{'CLIENT' if is_up else 'SERVER'}_HANDSHAKE_TRAFFIC_SECRET"
        secret = next(bytes.fromhex(line.split()[2]) for line in self.secrets.splitlines() if label in line)

        def expand_label(name: bytes, size: int) -> bytes:
            info = size.to_bytes(2) + bytes([6 + len(name)]) + b"tls13 " + name + b"\0"
            return HKDFExpand(digest(), size, info).derive(secret)

        aead, iv = cipher(expand_label(b"key", key_bytes)), int.from_bytes(expand_label(b"iv", 12))
        nonces = ((iv ^ number).to_bytes(12) for number in itertools.count())
        # The plaintext of an encrypted record ends with its real content type, followed by any number of
        # zeros as padding.
        contents = (
            body
            if head[0] == _HANDSHAKE_RECORD
            else aead.decrypt(next(nonces), body, head).rstrip(b"\0")[:-1]
            for head, body in records
            if head[0] in (_HANDSHAKE_RECORD, _APPLICATION_DATA_RECORD)
        )
        return _parse_tlvs(b"".join(contents), 1, 3)


def _certificate_entries(body: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields each certificate of a Certificate message, with the extensions that follow it."""
    entries, _ = split_tls_vector(split_tls_vector(body, 1)[1], 3)
    while entries:
        certificate, rest = split_tls_vector(entries, 3)
        extensions, entries = split_tls_vector(rest, 2)
        yield certificate, extensions


def _certificate_part_sizes(body: bytes) -> Counter[str]:
    leaf, extensions = next(_certificate_entries(body), (b"", b""))
    staples = (data for number, data in _parse_tlvs(extensions, 2, 2) if number == _STATUS_REQUEST_EXTENSION)
    return leaf_part_sizes(leaf) + Counter({"OCSP staple": sum(4 + len(data) for data in staples)})


def _hello_extension_sizes(kind: int, body: bytes) -> Counter[str]:
    if kind not in (_CLIENT_HELLO, _SERVER_HELLO):
        return Counter()
    _, rest = split_tls_vector(body[_SESSION_ID_OFFSET:], 1)
    # This skips the cipher suites and compression methods. A client sends a list of each, and a server one of
    # each.
    rest = split_tls_vector(split_tls_vector(rest, 2)[1], 1)[1] if kind == _CLIENT_HELLO else rest[3:]
    sizes = Counter[str]()
    for number, data in _parse_tlvs(split_tls_vector(rest, 2)[0], 2, 2):
        is_padding = number == _ALPN_EXTENSION and data.endswith(_PADDING_LETTER)
        if part := "hello padding" if is_padding else _EXTENSION_NAMES.get(number):
            sizes[part] = 4 + len(data)
    return sizes


def _parse_tlvs(data: bytes, type_bytes: int, length_bytes: int) -> Iterator[tuple[int, bytes]]:
    while data:
        body, rest = split_tls_vector(data[type_bytes:], length_bytes)
        yield int.from_bytes(data[:type_bytes]), body
        data = rest


def _records(stream: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the header and the body of each TLS record in a stream."""
    return ((kind.to_bytes(3) + len(body).to_bytes(2), body) for kind, body in _parse_tlvs(stream, 3, 2))


def _record_bodies(stream: bytes, kind: int) -> Iterator[bytes]:
    return (body for head, body in _records(stream) if head[0] == kind)
