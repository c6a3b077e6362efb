"""Tells whether a user's server listens, and ends what it keeps of a connection, over either transport."""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from ..lanes.network import Lane
from ..lanes.tcp_reset import reset_far_socket
from ..transports.quic import DATAGRAM_BYTES
from .reports import ClientReport

# A QUIC server must answer a full datagram of a reserved version with the versions that it has (RFC 9000,
# section 6). This one has a long header, that version, and two connection IDs.
_VERSION_PROBE = (b"\xc0" + b"\x0a" * 4 + (b"\x08" + b"pqttlb..") * 2).ljust(DATAGRAM_BYTES, b"\0")
_PROBE_TIMEOUT_S = 0.01


def _accepts_tcp(address: tuple[str, int]) -> bool:
    with suppress(OSError):
        socket.create_connection(address, timeout=1).close()
        return True
    return False


def _answers_quic(address: tuple[str, int]) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as probe, suppress(OSError):
        probe.settimeout(_PROBE_TIMEOUT_S)
        probe.connect(address)
        probe.send(_VERSION_PROBE)
        return bool(probe.recv(1))
    return False


IS_LISTENING: dict[str, Callable[[tuple[str, int]], bool]] = {"tcp": _accepts_tcp, "quic": _answers_quic}


async def _reset_connections(lane: Lane, client: ClientReport, port: int) -> bool:
    for client_port in filter(None, (client.local_port, *client.other_ports)):
        await reset_far_socket(lane.client, client_port, port)
    return True


async def _repeat_close(lane: Lane, client: ClientReport, port: int) -> bool:
    if client.close_datagram is None:
        return False
    # The socket is raw, because a killed process of the client may not have released its port yet. Over IPv4,
    # a checksum of 0 means that there is none.
    header = struct.pack("!4H", client.local_port, port, 8 + len(client.close_datagram), 0)
    with lane.client.node.namespace.temporarily_entered():
        sender = socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_UDP)
    with sender:
        sender.bind((str(lane.client.address), 0))
        sender.sendto(header + client.close_datagram, (str(lane.server.address), 0))
    # No answer is due, so the datagram is given time to cross the lane before that closes.
    await asyncio.sleep(_PROBE_TIMEOUT_S)
    return True


# Each function keeps the server from sending anything more for a sample that is over, and returns whether it
# could. The lane must be open and lossless.
END_AT_SERVER = {"tcp": _reset_connections, "quic": _repeat_close}
