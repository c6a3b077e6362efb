"""Defines what the packets at a client's interface show of its connection, over either transport."""

import heapq
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Base64Bytes

from ..traces import SentDatagram
from .transcript import Transcript


class Frame(NamedTuple):
    """One TCP segment or UDP datagram, as the client's interface saw it."""

    unix_ns: int
    is_up: bool
    client_port: int
    is_udp: bool
    is_syn: bool
    sequence: int
    payload: Base64Bytes


@dataclass
class ObservedConnection:
    """One connection of a user's client. Its times are on the wall clock, and are None for a stage that it
    did not reach.
    """

    transcript: Transcript
    connect_unix_ns: int | None = None
    handshake_unix_ns: int | None = None
    first_byte_unix_ns: int | None = None
    last_byte_unix_ns: int | None = None
    """When the response ended, or None if too few bytes came to hold the body."""
    hello_bytes: int | None = None
    is_transcript_whole: bool = True
    segments_up: int | None = None
    segments_down: int | None = None
    certificates: int | None = None
    """The number of the server's certificates, where the size of their record tells it."""
    datagrams: tuple[SentDatagram, ...] = ()
    close_datagram: bytes | None = None
    """The datagram with which the client closed a QUIC connection, if it did and that could be decrypted."""


@dataclass
class ByteStream:
    """Puts the pieces of a stream in order, and remembers when it had reached each length."""

    data: bytearray = field(default_factory=bytearray)
    _waiting: list[tuple[int, bytes]] = field(default_factory=list[tuple[int, bytes]])
    _growth: list[tuple[int, int]] = field(default_factory=list[tuple[int, int]])
    _offsets: set[int] = field(default_factory=set[int])

    def add(self, offset: int, piece: bytes, unix_ns: int) -> bool:
        """Returns whether the piece is new, and no retransmission."""
        is_new = offset + len(piece) > len(self.data) and offset not in self._offsets
        self._offsets.add(offset)
        heapq.heappush(self._waiting, (offset, piece))
        while self._waiting and self._waiting[0][0] <= len(self.data):
            start, piece = heapq.heappop(self._waiting)
            if len(piece) > (known := len(self.data) - start):
                self.data += piece[known:]
                self._growth.append((len(self.data), unix_ns))
        return is_new

    def unix_ns_at(self, length: int) -> int:
        return self._growth[bisect_left(self._growth, (length, 0))][1]

    def pieces_before(self, length: int) -> int:
        return sum(offset < length for offset in self._offsets)
