"""The times that a cell's samples took to reach one stage, with what is uncertain about each of them."""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

# A time is given only if distortion makes up no more than this share of it, or no more than so many ms.
_DISTORTED_SHARE, _DISTORTED_MS = 0.1, 1.0


@dataclass(frozen=True)
class StageTimes:
    """Both arrays are in ms and in rising order. A sample that failed, or is missing, is infinite in both.

    A sample's true time lies between its punctual and its measured one. That of a missing sample could be
    anything: it was most likely in flight, and so slow, but it may only just have started.
    """

    measured: Times
    undistorted: Times
    """Each less its distortion."""
    missing: int = 0

    @classmethod
    def of(cls, measured: Times, distortion: Times | float = 0, missing: int = 0) -> "StageTimes":
        unknown = np.full(missing, inf)
        undistorted = np.maximum(measured - distortion, 0)
        return cls(np.sort(np.append(measured, unknown)), np.sort(np.append(undistorted, unknown)), missing)

    @property
    def least(self) -> Times:
        """The least that each rank's true time can be."""
        return np.append(np.zeros(self.missing), self.undistorted[: len(self.undistorted) - self.missing])

    def is_distorted(self, percent: int) -> bool:
        index = -(-len(self.measured) * percent // 100) - 1
        return index >= 0 and is_distorted(float(self.measured[index]), float(self.undistorted[index]))


def is_distorted(measured_ms: float, punctual_ms: float) -> bool:
    """Whether the testbed's own lateness is too much of a time for that to be given."""
    return measured_ms < inf and measured_ms - punctual_ms > max(
        _DISTORTED_MS, _DISTORTED_SHARE * measured_ms
    )
