"""Decrypts a handshake that has succeeded, and weighs its messages (RFC 8446)."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from ..traces import MessageSize

RECORDS = "record overhead"
_CLIENT_HELLO, _SERVER_HELLO, _CERTIFICATE = 1, 2, 11
_NAMES = {
    _CLIENT_HELLO: "hello, the rest",
    _SERVER_HELLO: "hello, the rest",
    8: "encrypted extensions",
    13: "certificate request",
    _CERTIFICATE: "certificates",
    25: "certificates",
    15: "signature",
    20: "finished",
}
_EXTENSIONS = {51: "key shares", 41: "ticket"}
_PLAIN, _ENCRYPTED = 22, 23
# The cipher, the bytes of its key, and the hash.
_SUITES = {
    0x1301: (AESGCM, 16, hashes.SHA256),
    0x1302: (AESGCM, 32, hashes.SHA384),
    0x1303: (ChaCha20Poly1305, 32, hashes.SHA256),
}
_BEFORE_SESSION_ID = 34


@dataclass(frozen=True)
class Transcript:
    up: bytes
    down: bytes
    secrets: str
    """A key log."""

    def message_sizes(self) -> list[MessageSize]:
        message_sizes: list[MessageSize] = []
        for is_up, stream in ((True, self.up), (False, self.down)):
            sizes = Counter[str]()
            for kind, body in self._messages(is_up):
                parts = _hello_parts(kind, body)
                sizes.update(parts)
                sizes[_NAMES.get(kind, "other messages")] += 4 + len(body) - parts.total()
            sizes[RECORDS] = len(stream) - sizes.total()
            message_sizes += (MessageSize(is_up, part, size) for part, size in sizes.items())
        return message_sizes

    def server_chain_bytes(self) -> int | None:
        """The DER bytes of all the certificates sent. None if there were none, or they were compressed."""
        if (body := dict(self._messages(is_up=False)).get(_CERTIFICATE)) is None:
            return None
        total, (entries, _) = 0, _vector(_vector(body, 1)[1], 3)
        while entries:
            certificate, rest = _vector(entries, 3)
            total, entries = total + len(certificate), _vector(rest, 2)[1]
        return total

    def _messages(self, is_up: bool) -> Iterator[tuple[int, bytes]]:
        records = list(_records(self.up if is_up else self.down))
        _, server_hello = next(_items(b"".join(_contents(self.down, _PLAIN)), 1, 3))
        cipher, key_bytes, digest = _SUITES[
            int.from_bytes(_vector(server_hello[_BEFORE_SESSION_ID:], 1)[1][:2])
        ]
        label = f"{'CLIENT' if is_up else 'SERVER'}_HANDSHAKE_TRAFFIC_SECRET"
        secret = next(bytes.fromhex(line.split()[2]) for line in self.secrets.splitlines() if label in line)

        def expanded(name: bytes, size: int) -> bytes:
            info = size.to_bytes(2) + bytes([6 + len(name)]) + b"tls13 " + name + b"\0"
            return HKDFExpand(digest(), size, info).derive(secret)

        aead, iv = cipher(expanded(b"key", key_bytes)), int.from_bytes(expanded(b"iv", 12))
        nonces = ((iv ^ number).to_bytes(12) for number in itertools.count())
        # What is encrypted ends in its type, and then any zeros of padding.
        contents = (
            body if head[0] == _PLAIN else aead.decrypt(next(nonces), body, head).rstrip(b"\0")[:-1]
            for head, body in records
            if head[0] in (_PLAIN, _ENCRYPTED)
        )
        return _items(b"".join(contents), 1, 3)


def _hello_parts(kind: int, body: bytes) -> Counter[str]:
    if kind not in (_CLIENT_HELLO, _SERVER_HELLO):
        return Counter()
    _, rest = _vector(body[_BEFORE_SESSION_ID:], 1)
    # Past the cipher suites and the compression methods, of which a server names one each.
    rest = _vector(_vector(rest, 2)[1], 1)[1] if kind == _CLIENT_HELLO else rest[3:]
    extensions = _items(_vector(rest, 2)[0], 2, 2)
    return Counter(
        {_EXTENSIONS[number]: 4 + len(data) for number, data in extensions if number in _EXTENSIONS}
    )


def _vector(data: bytes, length_bytes: int) -> tuple[bytes, bytes]:
    """What a length announces, and what follows that."""
    end = length_bytes + int.from_bytes(data[:length_bytes])
    return data[length_bytes:end], data[end:]


def _items(data: bytes, type_bytes: int, length_bytes: int) -> Iterator[tuple[int, bytes]]:
    while data:
        body, rest = _vector(data[type_bytes:], length_bytes)
        yield int.from_bytes(data[:type_bytes]), body
        data = rest


def _records(stream: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each one's header and body."""
    return ((kind.to_bytes(3) + len(body).to_bytes(2), body) for kind, body in _items(stream, 3, 2))


def _contents(stream: bytes, kind: int) -> Iterator[bytes]:
    return (body for head, body in _records(stream) if head[0] == kind)
