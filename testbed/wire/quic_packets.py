"""Splits a QUIC datagram into packets, and takes the data out of them (RFC 9000 and RFC 9001)."""

import hmac
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from .key_schedule import AES_128_GCM, CHACHA20_POLY1305, TrafficSecret

_VERSION_1 = 1
_INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
_LONG_HEADER = 0x80
_ACK, _ACK_WITH_ECN, _CRYPTO, _CLOSE_TYPES = 2, 3, 6, (0x1C, 0x1D)
_STREAM_TYPES, _HAS_OFFSET, _HAS_LENGTH, _IS_LAST = range(8, 16), 4, 2, 1
# Each other frame's fields are integers (i), vectors (v), and runs of eight bytes (8).
_LAYOUTS = {
    **{0x00: "", 0x01: "", 0x04: "iii", 0x05: "ii", 0x07: "v", 0x10: "i", 0x11: "ii", 0x12: "i", 0x13: "i"},
    **{0x14: "i", 0x15: "ii", 0x16: "i", 0x17: "i", 0x18: "iiv88", 0x19: "i", 0x1A: "8", 0x1B: "8", 0x1E: ""},
    **{0x1F: "", 0xAF: "iiii"},
}
# Header protection samples 16 bytes, which begin four bytes after the packet number does.
_SAMPLE_END = 4 + 16


class PacketType(IntEnum):
    """The first four values are those of a long header."""

    INITIAL = 0
    ZERO_RTT = 1
    HANDSHAKE = 2
    RETRY = 3
    ONE_RTT = 4


@dataclass(frozen=True)
class QuicPacket:
    """One packet of a datagram."""

    type: PacketType
    header: bytes
    body: bytes
    """The packet number and the payload, both protected."""
    destination: bytes = b""
    source: bytes = b""


class Piece(NamedTuple):
    """The contents of a STREAM frame, or of a CRYPTO frame, whose stream is None."""

    stream: int | None
    offset: int
    data: bytes
    is_last: bool = False


# This stands for a CONNECTION_CLOSE frame, after which nothing of its packet is read. No stream has its
# number.
CLOSE = Piece(-1, 0, b"")


class _Reader:
    """Reads QUIC's integers and vectors. Past the end of its bytes, it reads zeros and empty vectors."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        first = self.integer(1)
        more = (1 << (first >> 6)) - 1
        return (first & 0x3F) << 8 * more | self.integer(more)

    def skip(self, layout: str) -> None:
        for field in layout:
            count = 8 if field == "8" else self.varint()
            self.position += count * (field != "i")

    @property
    def has_more(self) -> bool:
        return self.position < len(self.data)


def split_packets(datagram: bytes, id_bytes: int) -> Iterator[QuicPacket]:
    """Yields the packets of QUIC version 1. Zeros may follow the last one as padding.

    `id_bytes` is the length of the receiver's connection ID, which a 1-RTT packet does not state.
    """
    while len(datagram) > _SAMPLE_END and any(datagram):
        reader = _Reader(datagram)
        if not (first := reader.integer(1)) & _LONG_HEADER:
            yield QuicPacket(PacketType.ONE_RTT, datagram[: 1 + id_bytes], datagram[1 + id_bytes :])
            return
        if reader.integer(4) != _VERSION_1:
            return
        kind, ids = PacketType(first >> 4 & 3), [reader.take(reader.integer(1)) for _ in range(2)]
        if kind is PacketType.INITIAL:
            reader.take(reader.varint())
        size = len(datagram) if kind is PacketType.RETRY else reader.varint()
        yield QuicPacket(kind, datagram[: reader.position], reader.take(size), *ids)
        datagram = datagram[reader.position :]


def initial_secret(first_destination: bytes, *, is_up: bool) -> TrafficSecret:
    shared = TrafficSecret(AES_128_GCM, hmac.digest(_INITIAL_SALT, first_destination, "sha256"))
    return TrafficSecret(AES_128_GCM, shared.expand(b"client in" if is_up else b"server in", 32))


class PacketKeys:
    """Decrypts one direction's packets of one type."""

    def __init__(self, secret: TrafficSecret) -> None:
        self._cipher, self._header_key = secret.cipher(b"quic "), secret.expand(b"quic hp")
        self._is_chacha, self._last_number = secret.suite == CHACHA20_POLY1305, 0
        self._secret = secret
        self._key_phase: int = 0

    def pieces(self, packet: QuicPacket) -> list[Piece] | None:
        """Returns the data of the packet's frames, or None if it has another key."""
        if len(packet.body) < _SAMPLE_END:
            return None
        mask = self._mask(packet.body[4:_SAMPLE_END])
        is_short = packet.type is PacketType.ONE_RTT
        first = packet.header[0] ^ mask[0] & (0x1F if is_short else 0x0F)
        key_phase, secret, cipher = first & 4 * is_short, self._secret, self._cipher
        if key_phase != self._key_phase:
            cipher = (secret := secret.updated()).cipher(b"quic ")
        truncated = bytes(a ^ b for a, b in zip(packet.body[: 1 + first % 4], mask[1:], strict=False))
        # Of the numbers that end in these bytes, the packet has the one nearest the previous packet's.
        span = 1 << 8 * len(truncated)
        number = int.from_bytes(truncated)
        number += max(0, (self._last_number - number + span // 2) // span) * span
        try:
            header = bytes([first]) + packet.header[1:] + truncated
            payload = cipher.decrypt(number, header, packet.body[len(truncated) :])
        except InvalidTag:
            return None
        self._last_number, self._key_phase, self._secret, self._cipher = number, key_phase, secret, cipher
        return list(_read_frames(_Reader(payload)))

    def _mask(self, sample: bytes) -> bytes:
        if self._is_chacha:
            return Cipher(algorithms.ChaCha20(self._header_key, sample), None).encryptor().update(bytes(5))
        return Cipher(algorithms.AES(self._header_key), modes.ECB()).encryptor().update(sample)


def _read_frames(reader: _Reader) -> Iterator[Piece]:
    while reader.has_more:
        if (kind := reader.varint()) == _CRYPTO:
            yield Piece(None, reader.varint(), reader.take(reader.varint()))
        elif kind in _STREAM_TYPES:
            stream, offset = reader.varint(), reader.varint() if kind & _HAS_OFFSET else 0
            data = reader.take(reader.varint() if kind & _HAS_LENGTH else len(reader.data))
            yield Piece(stream, offset, data, bool(kind & _IS_LAST))
        elif kind in (_ACK, _ACK_WITH_ECN):
            _largest, _delay, ranges, _first_range = (reader.varint() for _ in range(4))
            reader.skip("ii" * min(ranges, len(reader.data)) + "iii" * (kind == _ACK_WITH_ECN))
        elif kind in _LAYOUTS:
            reader.skip(_LAYOUTS[kind])
        else:
            if kind in _CLOSE_TYPES:
                yield CLOSE
            return
