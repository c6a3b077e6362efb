"""Defines the interface of a backend, which shapes the link of a lane."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..measurement import Distortion
from .network import Lane
from .shaping import ShapingParams


@dataclass(frozen=True)
class LinkCounters:
    """The side effects that a backend had on one connection: how late it forwarded packets, and how many its
    queues dropped.
    """

    distortion: Distortion
    queue_drops: int


class Backend(Protocol):
    """Joins a lane's two ends with a shaped link, for one connection at a time. netem and the relay are the
    two backends.
    """

    name: str
    seeded: bool
    """Whether a sample's seed decides its loss and jitter."""
    realtime: bool
    """Whether a process that forwards packets has real-time priority."""

    async def add_lane(self, index: int) -> Lane:
        """Builds a lane of the network. It carries no packets until it is opened."""
        ...

    def open(self, lane: Lane, up: ShapingParams, down: ShapingParams) -> Awaitable[object]:
        """Starts forwarding packets on the lane, with empty queues and fresh loss state."""
        ...

    async def close(self, lane: Lane, stages_ns: Sequence[int] = (0, 0, 0)) -> LinkCounters:
        """Stops forwarding, and discards the packets that are still on the link.

        `stages_ns` gives the wall-clock end of the handshake, TTFB and TTLB, up to each of which the
        distortion is reported.
        """
        ...
