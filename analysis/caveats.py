"""What a reader must know before trusting a cell's numbers. Each warning names its remedy, if it has one."""

import numpy as np
import pandas as pd

# A sample is distorted if the instrument's lateness passes both of these. The floor is above what the
# few wake-ups of a short connection cost on an idle host, where fewer lanes would gain nothing.
_DISTORTION_SHARE = 0.02
_DISTORTION_FLOOR_MS = 1.0
# So many can move p90.
_DISTORTED_SAMPLES = 0.1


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
    distorted = (distortion_ms > np.maximum(_DISTORTION_FLOOR_MS, _DISTORTION_SHARE * ttlb_ms)).sum()
    if distorted <= _DISTORTED_SAMPLES * np.isfinite(ttlb_ms).sum():
        return None
    return (
        f"distorted: the testbed itself added over {_DISTORTION_SHARE:.0%} to {distorted} of {len(samples)} "
        "samples: use fewer --lanes, a lower bandwidth or a quieter host"
    )


def _queue_drops(samples: pd.DataFrame) -> str | None:
    dropped = np.count_nonzero(samples["queue_drops"].to_numpy())
    return f"the link's queue overflowed in {dropped} of {len(samples)} samples" if dropped else None
