"""Ends what a user's server still holds of a connection, so that it sends nothing into the next sample.

The client's reset is lost when its lane closes, and another program's socket cannot be closed from outside.
But a socket that gets a segment out of sequence answers with an ACK, which the client's kernel, with no
socket left, answers with a valid reset (RFC 9293, section 3.5.1).
"""

import asyncio
import random
import socket
import struct
from contextlib import suppress

from ..errors import InstrumentError
from .network import End

_RST, _PSH, _ACK = 0x04, 0x08, 0x10
_HEADER = struct.Struct("!HHIIBBHHH")
_IP_HEADER_BYTES = 20
_MOST_TRIES = 100
_WAIT_S = 0.2


async def reset_server_socket(client: End, client_port: int, server_port: int) -> None:
    """The lane must be open, and lose nothing. Returns when the server's kernel knows no such connection."""
    with client.node.namespace.entered():
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    with raw:
        raw.setblocking(False)
        raw.bind((str(client.address), 0))
        raw.connect((str(client.peer), 0))
        for _ in range(_MOST_TRIES):
            number = random.getrandbits(32)
            # A half-open connection answers only the first, and an established one only the second.
            for flags in (_PSH, _ACK):
                raw.send(_segment(client, client_port, server_port, number, flags))
            with suppress(TimeoutError):
                if await asyncio.wait_for(_is_refused(raw, client_port, number), _WAIT_S):
                    return
    raise InstrumentError("a connection of the server's would not end")


async def _is_refused(raw: socket.socket, client_port: int, number: int) -> bool:
    """Whether the first answer is the reset by which a kernel refuses that ACK."""
    while True:
        packet = await asyncio.get_running_loop().sock_recv(raw, _IP_HEADER_BYTES + _HEADER.size)
        _, port, sequence, _, _, flags, *_ = _HEADER.unpack_from(packet, _IP_HEADER_BYTES)
        if port == client_port and (sequence == number or not flags & _RST):
            return bool(flags & _RST)


def _segment(client: End, client_port: int, server_port: int, number: int, flags: int) -> bytes:
    """With data, since Linux limits how often it answers a bare ACK."""

    def packed(checksum: int) -> bytes:
        return _HEADER.pack(client_port, server_port, number, number, 5 << 4, flags, 0, checksum, 0) + b".."

    pseudo = (
        client.address.packed + client.peer.packed + struct.pack("!HH", socket.IPPROTO_TCP, len(packed(0)))
    )
    # The ones' complement sum of 16-bit words is the whole number, modulo 0xFFFF.
    return packed(-int.from_bytes(pseudo + packed(0)) % 0xFFFF)
