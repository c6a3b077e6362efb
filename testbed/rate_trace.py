"""Defines the recorded capacity of one direction of a link, which the relay can replay."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

# A delivery opportunity carries one full packet, whose Ethernet frame has this size.
_FRAME_BITS = 8 * 1514


@dataclass(frozen=True)
class RateTrace:
    """The number of full packets that can leave in each millisecond. The trace repeats when it ends."""

    packed_counts: bytes
    """Each count takes two bytes, the lower one first, as on every processor that pqttlb runs on."""

    @property
    def counts(self) -> memoryview:
        return memoryview(self.packed_counts).cast("H")

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.packed_counts).hexdigest()[:16]

    @property
    def duration_ms(self) -> int:
        return len(self.counts)

    @cached_property
    def mean_bps(self) -> int:
        """The `bandwidth` that carries as many full packets, to four digits."""
        return round(float(f"{1000 * _FRAME_BITS * sum(self.counts) / self.duration_ms:.4g}"))

    @cached_property
    def longest_gap_ms(self) -> int:
        used = [ms for ms, count in enumerate(self.counts) if count]
        return max(later - earlier for earlier, later in pairwise([*used, used[0] + self.duration_ms])) - 1
