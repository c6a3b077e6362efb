"""Runs a sweep while other programs use every CPU. Each median must stay near the idle one, or be null."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..cpu_load import keep_cpus_busy
from ..output import Finding
from .monitor import run_monitored
from .one_lane_run import ONE_LANE_SWEEP, join_with_one_lane_run, measure_one_lane_run, ttlb_bias

_MAX_MEDIAN_BIAS = 0.03


def run_study(folder: Path) -> Iterator[Finding]:
    if not (folder / "one-lane").exists():
        measure_one_lane_run(folder)
    with keep_cpus_busy(len(os.sched_getaffinity(0))):
        run_monitored(ONE_LANE_SWEEP, folder / "busy")
    yield Finding("with one lane on an idle host, and with the default lanes on a busy one:")
    for name, cell in join_with_one_lane_run(folder, folder / "busy"):
        (bias, text), is_null = ttlb_bias(cell, 50), "ttlb_p50" in cell["distorted"]
        yield Finding(f"{name}: {'null' if is_null else text}", is_null or abs(bias) <= _MAX_MEDIAN_BIAS)
