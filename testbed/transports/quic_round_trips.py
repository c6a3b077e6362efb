"""Counts the round trips of a QUIC handshake, from the logs of what each end sent and why.

As for TCP, each datagram gets a *depth*: the number of times that the link had to be crossed, one after
another, for it to arrive. The client's first has depth 1. One that a datagram from the peer allowed to leave
is one deeper than that. A retransmission and a wait for a timer add nothing. The number of round trips is
half the depth of the server's last handshake datagram.
"""

from bisect import bisect_right
from collections.abc import Sequence

from ..traces import Packet, SentDatagram

_SERVER = 1


def handshake_depths(
    logs: Sequence[Sequence[SentDatagram]], arrived: Sequence[Sequence[int]]
) -> list[tuple[SentDatagram, int]]:
    """Returns each datagram of the server's that had new bytes of the handshake, with its depth.

    Both arguments have the client's first. `arrived` holds the indexes of the datagrams that were not lost.
    The list is empty if the logs refer to a datagram that is not among those.
    """
    depths: tuple[list[int], list[int]] = [], []
    data_depths = [1, 2]

    def depth_of(side: int, index: int) -> int:
        while len(depths[side]) <= index:
            entry, depth = logs[side][len(depths[side])], data_depths[side]
            if entry.trigger is not None and entry.content != "retransmission":
                depth = 1 + depth_of(1 - side, arrived[1 - side][entry.trigger])
            if entry.has_new_data:
                depth = data_depths[side] = max(depth, data_depths[side])
            depths[side].append(depth)
        return depths[side][index]

    try:
        return [
            (e, depth_of(_SERVER, index)) for index, e in enumerate(logs[_SERVER]) if e.content == "handshake"
        ]
    except (IndexError, RecursionError):
        return []


def log_from_order_of_packets(
    up: Sequence[Packet], down: Sequence[Packet], handshake_ns: int
) -> list[SentDatagram]:
    """Stands in for the log of a user's server, by taking each datagram to have waited for the last that
    came.
    """
    arrivals_ns = [packet.arrived_ns for packet in up if packet.arrived_ns]
    return [
        SentDatagram("handshake", max(0, bisect_right(arrivals_ns, packet.sent_ns) - 1), None, None)
        for packet in down
        if packet.arrived_ns and packet.arrived_ns <= handshake_ns
    ]
