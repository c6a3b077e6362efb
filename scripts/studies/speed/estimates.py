"""Runs built-in sweeps, and compares the time of each with what `--dry-run` expects."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from pqttlb.experiments.sweep_loader import built_in_sweeps

from ..output import Finding
from .monitor import PQTTLB, run_monitored

_MAX_FACTOR = 1.5


def run_study(folder: Path, sweeps: Sequence[str]) -> Iterator[Finding]:
    for name in sweeps or built_in_sweeps():
        printed = subprocess.check_output([PQTTLB, "run", name, "--dry-run"], text=True)
        hours, minutes, seconds = map(int, re.findall(r"about (\d+):(\d+):(\d+)", printed)[0])
        expected_s, real_s = 3600 * hours + 60 * minutes + seconds, run_monitored(name, folder / name).wall_s
        yield Finding(
            f"{name}: expected {expected_s} s, and took {real_s:.0f} s",
            1 / _MAX_FACTOR <= expected_s / real_s <= _MAX_FACTOR,
        )
