"""Defines the units of scheduling: the job and the round."""

from dataclasses import dataclass
from functools import cached_property

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..storage.writer import CompletedSample


@dataclass(frozen=True)
class Job:
    """One sample that is to be measured, given by its cell and its number within that cell."""

    cell: Cell
    sample: int
    redone: bool = False
    """Whether the sample was probably in flight when an earlier run or a worker ended, and is now being
    measured again.
    """

    @cached_property
    def sampled_cell(self) -> Cell:
        return self.cell.for_sample(self.sample)

    def to_completed_sample(self, measurement: Measurement, host: str) -> CompletedSample:
        return CompletedSample(self.cell, self.sample, self.redone, measurement, host)


# A round is one sample of each cell of one link, in the order in which they are to start.
Round = list[Job]
