"""Decides whether to keep the CPUs from halting during a run.

A virtual CPU that halts goes back to the hypervisor, which under load may take milliseconds to run it again.
Every packet of a sample can cause such a wake-up. Busy threads at idle priority prevent the halts.

Idle priority counts only within a cgroup. Against the work of another cgroup, those threads would get half
of a CPU, so they are stopped while there is such work.
"""

import os
import time
from math import inf
from pathlib import Path

import psutil

from .cpus import cgroup_cpu_s, cgroup_quota_cpus

ENVIRONMENT_SWITCH = "PQTTLB_KEEP_AWAKE"
_MAX_CPUS = 4
# Other cgroups count as busy when they use more than this share of one CPU. The kernel's own threads use
# less, and a busy process gets twice as much.
_OTHERS_BUSY_CPUS = 0.25


def should_keep_cpus_awake() -> bool:
    if switch := os.environ.get(ENVIRONMENT_SWITCH):
        return switch != "0"
    # Under a CPU quota, the busy threads would use the quota up.
    return (
        psutil.cpu_times().steal > 0
        and len(os.sched_getaffinity(0)) <= _MAX_CPUS
        and cgroup_quota_cpus() == inf
    )


class OtherCgroupsMeter:
    """Watches how much of the machine's CPU time goes to processes outside our cgroup."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._last = self._read_clock_and_cpu_time()

    def have_been_busy(self) -> bool:
        """Tells whether other cgroups have been busy since the last call."""
        (then_s, before_s), self._last = self._last, self._read_clock_and_cpu_time()
        return self._last[1] - before_s > _OTHERS_BUSY_CPUS * (self._last[0] - then_s)

    def _read_clock_and_cpu_time(self) -> tuple[float, float]:
        """Returns the clock, and the CPU time of all other cgroups, which counts as zero if our own is
        unknown.
        """
        times = psutil.cpu_times()
        all_s = times.user + times.nice + times.system + times.softirq
        own_s = cgroup_cpu_s(self._root)
        return time.monotonic(), 0 if own_s is None else all_s - own_s
