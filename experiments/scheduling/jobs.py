"""x"""

from dataclasses import dataclass

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..storage.writer import CompletedSample


@dataclass(frozen=True)
class Job:
    cell: Cell
    sample: int
    redone: bool = False
    """Whether it was in flight when a run or a worker ended, as far as can be told."""

    def completed(self, measurement: Measurement, host: str) -> CompletedSample:
        return CompletedSample(self.cell, self.sample, self.redone, measurement, host)


Round = list[Job]
