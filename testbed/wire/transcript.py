"""Reads the messages of a TLS 1.3 handshake from its bytes, and measures the size of each (RFC 8446)."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from cryptography.exceptions import InvalidTag

from ..certificates.encoding import split_tls_vector
from ..certificates.leaf_parts import leaf_part_sizes
from ..traces import MessageSize
from .hellos import (
    ALPN,
    CLIENT_HELLO,
    KEY_SHARE,
    PRE_SHARED_KEY,
    SERVER_HELLO,
    STATUS_REQUEST,
    Hello,
    parse_tlvs,
)
from .key_schedule import HANDSHAKE_SECRET, logged_secret

HANDSHAKE_RECORD, ENCRYPTED_RECORD = 22, 23
RECORD_HEADER_BYTES = 5
_CERTIFICATE, _FINISHED = 11, 20
_MESSAGE_NAMES = {
    CLIENT_HELLO: "hello, the rest",
    SERVER_HELLO: "hello, the rest",
    8: "encrypted extensions",
    13: "certificate request",
    _CERTIFICATE: "certificates",
    25: "certificates",
    15: "signature",
    _FINISHED: "finished",
}
_EXTENSION_NAMES = {KEY_SHARE: "key shares", PRE_SHARED_KEY: "ticket"}
# The built-in client pads its hello with ALPN names that consist of this letter.
_PADDING_LETTER = b"x"

_Message = tuple[int, bytes]


@dataclass(frozen=True)
class Transcript:
    """The bytes that the client sent and received during the handshake, with any secrets that decrypt them.

    Over QUIC the bytes are the messages themselves, without records, and already decrypted.
    """

    up: bytes
    down: bytes
    secrets: str
    """The TLS secrets, in the format of SSLKEYLOGFILE. Without them, only the hellos can be read."""

    @cached_property
    def client_hellos(self) -> list[Hello]:
        return [Hello.parse(*m) for m in self._clear_messages(self.up) if m[0] == CLIENT_HELLO]

    @cached_property
    def server_hellos(self) -> list[Hello]:
        return [Hello.parse(*m) for m in self._clear_messages(self.down) if m[0] == SERVER_HELLO]

    @property
    def server_hello(self) -> Hello | None:
        return next((hello for hello in self.server_hellos if not hello.is_retry_request), None)

    @cached_property
    def server_certificates(self) -> list[bytes] | None:
        """The certificates that the server sent, or None if it sent none, or they cannot be read."""
        body = dict(self._messages(is_up=False)).get(_CERTIFICATE)
        return None if body is None else [certificate for certificate, _ in _certificate_entries(body)]

    def message_sizes(self) -> list[MessageSize]:
        message_sizes: list[MessageSize] = []
        for is_up, stream in ((True, self.up), (False, self.down)):
            sizes = Counter[str]()
            for kind, body in self._messages(is_up):
                parts = (
                    _certificate_part_sizes(body) if kind == _CERTIFICATE else _hello_part_sizes(kind, body)
                )
                rest = {_MESSAGE_NAMES.get(kind, "other messages"): 4 + len(body) - parts.total()}
                sizes.update({**rest, **parts} if kind == _CERTIFICATE else {**parts, **rest})
            sizes["record overhead" if sizes["finished"] else "encrypted messages"] = (
                len(stream) - sizes.total()
            )
            message_sizes += (MessageSize(is_up, part, size) for part, size in sizes.items())
        return message_sizes

    def _clear_messages(self, stream: bytes) -> Iterator[_Message]:
        if self.up[:1] != bytes([CLIENT_HELLO]):
            stream = b"".join(body for head, body in split_records(stream) if head[0] == HANDSHAKE_RECORD)
        return parse_tlvs(stream, 1, 3)

    def _messages(self, is_up: bool) -> Iterator[_Message]:
        stream, contents = self.up if is_up else self.down, list[bytes]()
        yield from self._clear_messages(stream)
        secret = self.server_hello and logged_secret(
            self.secrets, self.server_hello.suite, HANDSHAKE_SECRET, is_up=is_up
        )
        if secret and self.up[0] == HANDSHAKE_RECORD:
            cipher = secret.cipher()
            records = (record for record in split_records(stream) if record[0][0] == ENCRYPTED_RECORD)
            # A server's ticket may follow its Finished, under another key.
            with suppress(InvalidTag):
                for number, (head, body) in enumerate(records):
                    # The plaintext ends with its real content type, and then any number of zeros as padding.
                    contents.append(cipher.decrypt(number, head, body).rstrip(b"\0")[:-1])
        yield from parse_tlvs(b"".join(contents), 1, 3)


def split_records(stream: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the header and the body of each whole TLS record in a stream."""
    start = 0
    while len(head := stream[start : start + RECORD_HEADER_BYTES]) == RECORD_HEADER_BYTES:
        end = start + RECORD_HEADER_BYTES + int.from_bytes(head[3:])
        if end > len(stream):
            return
        yield head, stream[start + RECORD_HEADER_BYTES : end]
        start = end


def _certificate_entries(body: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields each certificate of a Certificate message, with the extensions that follow it."""
    entries, _ = split_tls_vector(split_tls_vector(body, 1)[1], 3)
    while entries:
        certificate, rest = split_tls_vector(entries, 3)
        extensions, entries = split_tls_vector(rest, 2)
        yield certificate, extensions


def _certificate_part_sizes(body: bytes) -> Counter[str]:
    leaf, extensions = next(_certificate_entries(body), (b"", b""))
    staples = (data for number, data in parse_tlvs(extensions, 2, 2) if number == STATUS_REQUEST)
    return leaf_part_sizes(leaf) + Counter({"OCSP staple": sum(4 + len(data) for data in staples)})


def _hello_part_sizes(kind: int, body: bytes) -> Counter[str]:
    sizes = Counter[str]()
    if kind in (CLIENT_HELLO, SERVER_HELLO):
        for number, data in Hello.parse(kind, body).extensions.items():
            is_padding = number == ALPN and data.endswith(_PADDING_LETTER)
            if part := "hello padding" if is_padding else _EXTENSION_NAMES.get(number):
                sizes[part] = 4 + len(data)
    return sizes
