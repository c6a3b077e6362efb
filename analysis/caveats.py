"""What a reader must know before trusting a cell's numbers. Each warning names its remedy, if it has one."""

import numpy as np
import pandas as pd

from .statistics import percentile

# How much of each TTLB percentile the instrument's own lateness may account for.
_DISTORTION_ALLOWED = {50: 0.01, 90: 0.03}
# The wake-ups of a short connection cost a good part of this on an idle host, whatever the lanes.
_DISTORTION_FLOOR_MS = 1.0


def warnings_for(samples: pd.DataFrame, asked: int) -> list[str]:
    found = (_failures(samples), _missing(samples, asked), _distortion(samples), _queue_drops(samples))
    return [warning for warning in found if warning]


def _failures(samples: pd.DataFrame) -> str | None:
    outcomes = samples["outcome"].to_numpy()
    kinds, counts = np.unique(outcomes[outcomes != "ok"], return_counts=True)
    if not len(kinds):
        return None
    by_kind = ", ".join(f"{count} {kind}" for kind, count in zip(kinds, counts, strict=True))
    return f"{counts.sum()} of {len(samples)} samples failed ({by_kind})"


def _missing(samples: pd.DataFrame, asked: int) -> str | None:
    if len(samples) >= asked:
        return None
    return (
        f"the run has not finished its {asked} samples, and those in flight when it stopped, "
        "which tend to be slow, are missing"
    )


def _distortion(samples: pd.DataFrame) -> str | None:
    distortion_ms, ttlb_ms = samples["distortion_ms"].to_numpy(), samples["ttlb_ms"].to_numpy()
    if np.isnan(distortion_ms).any():
        return "distortion is unknown: the kernel lacks CONFIG_SCHED_INFO"
    ok = ~np.isnan(ttlb_ms)
    measured, punctual = np.sort(ttlb_ms[ok]), np.sort((ttlb_ms - distortion_ms)[ok])
    for percent, allowed in _DISTORTION_ALLOWED.items():
        measured_ms, punctual_ms = percentile(measured, percent).value, percentile(punctual, percent).value
        if measured_ms - punctual_ms > max(_DISTORTION_FLOOR_MS, allowed * measured_ms):
            return (
                f"distorted: the testbed's own lateness is over {allowed:.0%} of TTLB p{percent}: "
                "use fewer --lanes, a lower bandwidth or a quieter host"
            )
    return None


def _queue_drops(samples: pd.DataFrame) -> str | None:
    dropped = np.count_nonzero(samples["queue_drops"].to_numpy())
    return f"the link's queue overflowed in {dropped} of {len(samples)} samples" if dropped else None
