"""This module defines the two cells that a check compares, and compares their samples pairwise where it can.

Loss spreads a cell's times over seconds, so the medians of two independent runs are known only roughly. But
two runs with the same seed give the samples of the same number the same loss and jitter. Two such samples
differ only by what has changed between the runs, so their difference is known far better.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
import scipy

from ...experiments.statistics.estimates import Estimate, percentile
from ...experiments.storage.cell_samples import CellSamples
from ...experiments.trials.from_cells import varies_by_chance
from ..summaries.summary_row import SummaryRow

# A small change in timing can change which packet gets which random draw, so a few pairs of samples diverge
# by chance. If a larger share than this diverges, the samples are not treated as pairs.
_MAX_DIVERGING_SHARE = 0.2
_SIGN_TEST_SIGNIFICANCE = 0.025


@dataclass(frozen=True)
class CellPair:
    """A `CellPair` is a baseline cell (`old`) and the candidate cell (`new`) that is checked against it."""

    old: SummaryRow
    new: SummaryRow
    is_interleaved: bool = False
    """Two cells that were measured in the same batches of one run saw the same host, so no drift is added."""
    paired_samples: tuple[CellSamples, CellSamples] | None = None
    """The old and the new samples are given only if both runs drew the same loss and jitter for them."""

    @property
    def has_same_instrument_version(self) -> bool:
        version = self.old.instrument_version
        return version is not None and version == self.new.instrument_version

    @property
    def has_same_host_and_version(self) -> bool:
        return self.old.measured_on == self.new.measured_on and self.has_same_instrument_version


def have_same_loss_and_jitter_draws(old: CellSamples, new: CellSamples) -> bool:
    """Returns whether one cell met the same loss and jitter in two runs that have the same seed.

    netem and the relay draw differently from one seed, so both runs must have used the same backend.
    """
    backends = {host.backend for host in (*old.hosts, *new.hosts)}
    is_one_cell = len(new.weighted_cells) == 1
    return (
        is_one_cell and varies_by_chance(new.cell) and old.is_seeded and new.is_seeded and len(backends) == 1
    )


def paired_increase(old: CellSamples, new: CellSamples, metric: str, tolerance_ms: float) -> Estimate | None:
    """Returns the median difference between the times of samples that met the same loss and jitter.

    The median difference equals the increase of the median only if all the samples moved alike. So the result
    is None if many pairs diverge from it, as when the number of packets has changed, or if the diverging
    pairs lie mostly on one side, as when loss recovery has changed.
    """
    _, in_old, in_new = np.intersect1d(old["sample"], new["sample"], return_indices=True)
    stage = metric.partition("_")[0]
    old_ms, old_distortion = (values[in_old] for values in old.times_and_distortions(stage))
    new_ms, new_distortion = (values[in_new] for values in new.times_and_distortions(stage))
    kept = (old_ms < inf) | (new_ms < inf)
    differences = new_ms[kept] - old_ms[kept]
    median_ms = percentile(np.sort(differences), 50).value
    # Distortion and the error of the kernel's timers grow with a connection's duration, so a long connection
    # may stray further from the median difference before its pair counts as diverging.
    allowed_ms = np.maximum(tolerance_ms, 0.05 * np.minimum(old_ms, new_ms)[kept])
    slower, faster = (int((sign * (differences - median_ms) > allowed_ms).sum()) for sign in (1, -1))
    if not len(differences) or slower + faster > _MAX_DIVERGING_SHARE * len(differences):
        return None
    if scipy.special.bdtr(min(slower, faster), slower + faster, 0.5) < _SIGN_TEST_SIGNIFICANCE:
        return None
    low, high = (percentile(np.sort(differences + ms[kept]), 50) for ms in (-new_distortion, old_distortion))
    return Estimate(median_ms, low.lo, high.hi)
