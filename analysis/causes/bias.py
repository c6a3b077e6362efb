"""This module says when the first samples of a cell would give a misleading explanation of it."""

from ...experiments.storage.cell_samples import CellSamples
from ...experiments.trials.from_cells import varies_by_chance


def why_biased(samples: CellSamples, count: int) -> str:
    """Returns why the mean of a cell's first `count` samples cannot stand for it, or "" if it can."""
    if samples.is_distorted("ttlb", 50):
        return "the testbed's own lateness is over a tenth of its time: measure it again on a quieter host"
    if varies_by_chance(samples.cell) and samples.owed and list(samples["sample"][:count]) != [*range(count)]:
        return "its slowest traced samples may still be missing: finish the run with --resume"
    return ""
