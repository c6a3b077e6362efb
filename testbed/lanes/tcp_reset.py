"""Resets the socket that a user's server still has after a sample, so that it retransmits nothing into the
next sample.

The client's own RST is lost when the lane closes, and another program's socket cannot be closed from outside.
But a socket that gets an out-of-window segment answers with an ACK. The client's kernel has no socket left,
so it answers that ACK with a valid RST (RFC 9293, section 3.5.1).
"""

import asyncio
import random
import socket
import struct
from contextlib import suppress

from ..errors import InstrumentError
from .network import LaneEnd

_RST, _PSH, _ACK = 0x04, 0x08, 0x10
_HEADER = struct.Struct("!HHIIBBHHH")
_IP_HEADER_BYTES = 20
_MAX_TRIES = 100
_REPLY_TIMEOUT_S = 0.2


async def reset_server_socket(client: LaneEnd, client_port: int, server_port: int) -> None:
    """Sends such segments until the server's kernel no longer knows the connection. The lane must be open and
    lossless.
    """
    with client.node.namespace.temporarily_entered():
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    with raw:
        raw.setblocking(False)
        raw.bind((str(client.address), 0))
        raw.connect((str(client.peer), 0))
        for _ in range(_MAX_TRIES):
            number = random.getrandbits(32)
            # A half-open connection answers only the segment without ACK, and an established one only the
            # segment with it.
            for flags in (_PSH, _ACK):
                raw.send(_build_segment(client, client_port, server_port, number, flags))
            with suppress(TimeoutError):
                if await asyncio.wait_for(
                    _is_answered_with_reset(raw, client_port, number), _REPLY_TIMEOUT_S
                ):
                    return
    raise InstrumentError("a connection of the server's would not end")


async def _is_answered_with_reset(raw: socket.socket, client_port: int, number: int) -> bool:
    """Tells whether the first reply is the RST with which a kernel answers an ACK for a connection that it
    does not know.
    """
    while True:
        packet = await asyncio.get_running_loop().sock_recv(raw, _IP_HEADER_BYTES + _HEADER.size)
        _, port, sequence, _, _, flags, *_ = _HEADER.unpack_from(packet, _IP_HEADER_BYTES)
        if port == client_port and (sequence == number or not flags & _RST):
            return bool(flags & _RST)


def _build_segment(client: LaneEnd, client_port: int, server_port: int, number: int, flags: int) -> bytes:
    """Builds a TCP segment with two bytes of data, because Linux rate-limits its answers to out-of-window
    segments without data.
    """

    def pack_with_checksum(checksum: int) -> bytes:
        return _HEADER.pack(client_port, server_port, number, number, 5 << 4, flags, 0, checksum, 0) + b".."

    pseudo = (
        client.address.packed
        + client.peer.packed
        + struct.pack("!HH", socket.IPPROTO_TCP, len(pack_with_checksum(0)))
    )
    # The ones' complement sum of 16-bit words equals the bytes, read as one integer, modulo 0xFFFF.
    return pack_with_checksum(-int.from_bytes(pseudo + pack_with_checksum(0)) % 0xFFFF)
