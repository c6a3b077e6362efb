"""What a backend does: it joins a lane's two ends with a shaped link, for one connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..measurement import Distortion
from .network import Lane
from .shaping import ShapingParams


@dataclass(frozen=True)
class LinkCounters:
    """What a backend did to one connection, beyond what it was asked to."""

    lateness: Distortion
    queue_drops: int


class Backend(Protocol):
    async def add_lane(self) -> Lane:
        """Builds the network's next lane, closed."""
        ...

    async def open(self, lane: Lane, up: ShapingParams, down: ShapingParams) -> None:
        """Starts an empty link."""
        ...

    async def close(self, lane: Lane, stages_ns: Sequence[int] = (0, 0, 0)) -> LinkCounters:
        """Discards all that is still on the link. The stages' ends are on the wall clock."""
        ...
