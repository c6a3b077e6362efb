"""Resets the socket that a user's program still has after a sample, so that it retransmits nothing into the
next sample.

Another program's socket cannot be closed from outside, and what its peer sent last is lost when the lane
closes. But a socket that gets an out-of-window segment answers with an ACK, which tells the sequence number
that it expects. It must accept an RST with that number (RFC 9293, section 3.10.7.4).
"""

import asyncio
import random
import socket
import struct

from ..errors import InstrumentError
from .network import LaneEnd

_RST, _PSH, _ACK = 0x04, 0x08, 0x10
_HEADER = struct.Struct("!HHIIBBHHH")
_IP_HEADER_BYTES = 20
_MAX_TRIES = 100
_REPLY_TIMEOUT_S = 0.2


async def reset_far_socket(near: LaneEnd, near_port: int, far_port: int) -> None:
    """Sends such segments from one end until the other end's kernel no longer knows the connection. The lane
    must be open and lossless.
    """
    with near.node.namespace.temporarily_entered():
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    with raw:
        raw.setblocking(False)
        raw.bind((str(near.address), 0))
        raw.connect((str(near.peer), 0))
        expected = None
        for _ in range(_MAX_TRIES):
            number = random.getrandbits(32)
            # A half-open connection answers only the segment without ACK, and an established one only the
            # segment with it.
            for flags in (_PSH, _ACK):
                raw.send(_build_segment(near, near_port, far_port, number, flags))
            try:
                reply = _expected_sequence(raw, (far_port, near_port), number, tried=expected)
                if (expected := await asyncio.wait_for(reply, _REPLY_TIMEOUT_S)) is None:
                    return
                raw.send(_build_segment(near, near_port, far_port, expected, _RST))
            except TimeoutError:
                expected = None
    raise InstrumentError("a connection of a user's program would not end")


async def _expected_sequence(
    raw: socket.socket, ports: tuple[int, int], number: int, *, tried: int | None
) -> int | None:
    """Returns the number that the first reply acknowledges, or None if that is the RST with which a kernel
    answers an ACK for a connection that it does not know.

    Segments that acknowledge the number already `tried` are passed over, since a whole window of them may
    have been sent before that RST arrived.
    """
    while True:
        packet = await asyncio.get_running_loop().sock_recv(raw, _IP_HEADER_BYTES + _HEADER.size)
        source, destination, sequence, ack, _, flags, *_ = _HEADER.unpack_from(packet, _IP_HEADER_BYTES)
        if (source, destination) == ports and (sequence == number if flags & _RST else ack != tried):
            return None if flags & _RST else ack


def _build_segment(near: LaneEnd, near_port: int, far_port: int, number: int, flags: int) -> bytes:
    """Builds a TCP segment with two bytes of data, because Linux rate-limits its answers to out-of-window
    segments without data.
    """

    def pack_with_checksum(checksum: int) -> bytes:
        return _HEADER.pack(near_port, far_port, number, number, 5 << 4, flags, 0, checksum, 0) + b".."

    pseudo = (
        near.address.packed
        + near.peer.packed
        + struct.pack("!HH", socket.IPPROTO_TCP, len(pack_with_checksum(0)))
    )
    # The ones' complement sum of 16-bit words equals the bytes, read as one integer, modulo 0xFFFF.
    return pack_with_checksum(-int.from_bytes(pseudo + pack_with_checksum(0)) % 0xFFFF)
