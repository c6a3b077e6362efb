"""Compares two runs sample by sample, where one seed has given their samples the same loss and jitter.

Loss spreads a cell's times over seconds, so the medians of two independent runs are known only roughly.
But two samples that met the same losses differ only by what has changed between the runs.
"""

from math import inf

import numpy as np
from scipy.special import bdtr

from ...experiments.statistics.estimates import Estimate, percentile
from ...experiments.storage.cell_samples import CellSamples
from ...experiments.trials.from_cells import is_random

# Timing can change which packet meets which draw, and so a few pairs part by chance.
_MOST_PARTED = 0.2
_ONE_SIDED = 0.025


def are_pairs(old: CellSamples, new: CellSamples) -> bool:
    """Given that both runs have the same seed. The two backends draw differently."""
    backends = {host.backend for host in (*old.hosts, *new.hosts)}
    return is_random(new.cell) and old.is_seeded and new.is_seeded and len(backends) == 1


def paired_increase(old: CellSamples, new: CellSamples, column: str, tolerance_ms: float) -> Estimate | None:
    """The median of the pairs' differences, which is the increase of the median if all have moved alike.

    None if they have not: if many pairs differ by something else, or those that do are mostly on one side.
    A change in the number of packets does the first, and a change to loss recovery the second.
    """
    _, in_old, in_new = np.intersect1d(old["sample"], new["sample"], return_indices=True)
    stage = column.partition("_")[0]
    was, was_late = (values[in_old] for values in old.times_by_number(stage))
    now, now_late = (values[in_new] for values in new.times_by_number(stage))
    kept = (was < inf) | (now < inf)
    differences = now[kept] - was[kept]
    median_ms = percentile(np.sort(differences), 50).value
    # Distortion and the kernel's timers grow with a sample's length, and so does what counts as alike.
    alike_ms = np.maximum(tolerance_ms, 0.05 * np.minimum(was, now)[kept])
    slower, faster = (int((sign * (differences - median_ms) > alike_ms).sum()) for sign in (1, -1))
    if not len(differences) or slower + faster > _MOST_PARTED * len(differences):
        return None
    if bdtr(min(slower, faster), slower + faster, 0.5) < _ONE_SIDED:
        return None
    least, most = (percentile(np.sort(differences + late[kept]), 50) for late in (-now_late, was_late))
    return Estimate(median_ms, least.lo, most.hi)
