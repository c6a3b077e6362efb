"""Splits a QUIC datagram into packets, and takes the CRYPTO frames out of those of the handshake (RFC 9000
and RFC 9001).
"""

import hmac
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from .key_schedule import AES_128_GCM, CHACHA20_POLY1305, TrafficSecret

_VERSION_1 = 1
_INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
_LONG_HEADER = 0x80
_PING, _ACK, _ACK_WITH_ECN, _CRYPTO = 1, 2, 3, 6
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
    """One packet of a datagram. A 1-RTT packet's header cannot be read, and is part of its body."""

    type: PacketType
    header: bytes
    body: bytes
    """The packet number and the payload, both protected."""
    destination: bytes = b""
    source: bytes = b""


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

    @property
    def has_more(self) -> bool:
        return self.position < len(self.data)


def split_packets(datagram: bytes) -> Iterator[QuicPacket]:
    """Yields the packets of QUIC version 1. Zeros may follow the last one as padding."""
    while len(datagram) > _SAMPLE_END and any(datagram):
        reader = _Reader(datagram)
        if not (first := reader.integer(1)) & _LONG_HEADER:
            yield QuicPacket(PacketType.ONE_RTT, b"", datagram)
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
    """Decrypts the Initial or the Handshake packets of one direction."""

    def __init__(self, secret: TrafficSecret) -> None:
        self._cipher, self._header_key = secret.cipher(b"quic "), secret.expand(b"quic hp")
        self._is_chacha, self._last_number = secret.suite == CHACHA20_POLY1305, 0

    def crypto_frames(self, packet: QuicPacket) -> list[tuple[int, bytes]] | None:
        """Returns the offset and the data of each CRYPTO frame, or None if the packet has another key."""
        if len(packet.body) < _SAMPLE_END:
            return None
        mask = self._mask(packet.body[4:_SAMPLE_END])
        first = packet.header[0] ^ mask[0] & 0x0F
        truncated = bytes(a ^ b for a, b in zip(packet.body[: 1 + first % 4], mask[1:], strict=False))
        # Of the numbers that end in these bytes, the packet has the one nearest the previous packet's.
        span = 1 << 8 * len(truncated)
        number = int.from_bytes(truncated)
        number += max(0, (self._last_number - number + span // 2) // span) * span
        try:
            header = bytes([first]) + packet.header[1:] + truncated
            payload = self._cipher.decrypt(number, header, packet.body[len(truncated) :])
        except InvalidTag:
            return None
        self._last_number = number
        return list(_crypto_frames(_Reader(payload)))

    def _mask(self, sample: bytes) -> bytes:
        if self._is_chacha:
            return Cipher(algorithms.ChaCha20(self._header_key, sample), None).encryptor().update(bytes(5))
        return Cipher(algorithms.AES(self._header_key), modes.ECB()).encryptor().update(sample)


def _crypto_frames(reader: _Reader) -> Iterator[tuple[int, bytes]]:
    """A packet of the handshake can have only padding, PING, ACK and CRYPTO frames, or else a close."""
    while reader.has_more and (kind := reader.integer(1)) in (0, _PING, _ACK, _ACK_WITH_ECN, _CRYPTO):
        if kind == _CRYPTO:
            yield reader.varint(), reader.take(reader.varint())
        elif kind in (_ACK, _ACK_WITH_ECN):
            _largest, _delay, ranges, _first_range = (reader.varint() for _ in range(4))
            for _ in range(min(2 * ranges + 3 * (kind == _ACK_WITH_ECN), len(reader.data))):
                reader.varint()
