"""Runs one sweep for half an hour, and looks for leaks of memory or descriptors, and for drift in TTLB."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pqttlb.analysis import export

from ..output import Finding
from .monitor import run_monitored

# The number of samples is chosen so that the run takes half an hour on 40 lanes.
_RUN_FLAGS = "--rtt 100ms --loss 0%,3% --payload 0,50KiB --lanes 40 --samples 21500"
_MAX_RESOURCE_GROWTH, _MAX_TTLB_DRIFT = 0.02, 0.005


def run_study(folder: Path) -> Iterator[Finding]:
    (sweep := folder / "soak.toml").write_text("")
    usage = run_monitored(sweep, folder / "soak", *_RUN_FLAGS.split())
    samples = export(folder / "soak")
    yield Finding(f"{len(samples):,} samples in {usage.wall_s / 60:.1f} minutes")
    resident_mib = [size / 2**20 for size in usage.resident_bytes]
    for unit, values in (("MiB", resident_mib), ("descriptors", usage.open_files)):
        # The first sixth of the run is left out: it holds the start-up, and the samples with packet traces.
        medians = _median_of_each_sixth(values)[1:]
        text = f"{unit}, in each sixth after the first: {', '.join(f'{value:,.0f}' for value in medians)}"
        yield Finding(text, medians[-1] <= (1 + _MAX_RESOURCE_GROWTH) * medians[0])
    for (profile, size), rows in samples[samples["loss"] == 0].groupby(["profile", "payload_bytes"]):
        low, *_, high = sorted(_median_of_each_sixth(rows["ttlb_ms"].tolist()))
        text = f"{profile}, {size} bytes: the sixths' median TTLBs are {low:.2f} to {high:.2f} ms"
        yield Finding(text, high <= (1 + _MAX_TTLB_DRIFT) * low)


def _median_of_each_sixth(values: Sequence[float]) -> list[float]:
    return [float(np.median(sixth)) for sixth in np.array_split(values, 6)]
