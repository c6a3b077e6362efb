"""Holds the times that a cell's samples took to reach one stage (handshake, TTFB or TTLB), with their
uncertainty.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

# A percentile is null if distortion makes up more than this share of it, and also more than this many
# milliseconds.
_MAX_DISTORTION_SHARE, _NEGLIGIBLE_DISTORTION_MS = 0.1, 1.0


@dataclass(frozen=True)
class StageTimes:
    """The sorted times, in ms, of one cell's samples for one stage. A failed or missing sample has an
    infinite time.

    A sample's true time lies between its undistorted and its measured time. A missing sample is one that an
    unfinished run may have started. It was probably still in flight, and therefore slow, but its true time
    could be anything.
    """

    measured: Times
    undistorted: Times
    """Each sample's measured time minus its distortion."""
    missing: int = 0

    @classmethod
    def from_samples(cls, measured: Times, distortion: Times | float = 0, missing: int = 0) -> "StageTimes":
        both = np.array([measured, np.maximum(measured - distortion, 0)], np.float64)
        both.sort()
        if missing:
            both = np.pad(both, [(0, 0), (0, missing)], constant_values=inf)
        return cls(both[0], both[1], missing)

    @property
    def lower_bounds(self) -> Times:
        """The lowest true time that each rank can have, with missing samples counted as zero."""
        if not self.missing:
            return self.undistorted
        return np.append(np.zeros(self.missing), self.undistorted[: len(self.undistorted) - self.missing])

    def is_distorted(self, percent: int) -> bool:
        index = -(-len(self.measured) * percent // 100) - 1
        return index >= 0 and is_distorted(self.measured.item(index), self.undistorted.item(index))


def is_distorted(measured_ms: float, undistorted_ms: float) -> bool:
    """Tells whether the testbed's own delay is too large a part of a measured time for that time to be
    reported.
    """
    limit_ms = max(_NEGLIGIBLE_DISTORTION_MS, _MAX_DISTORTION_SHARE * measured_ms)
    return measured_ms < inf and measured_ms - undistorted_ms > limit_ms
