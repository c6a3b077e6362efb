"""Whether to keep the CPUs from halting during a run.

A virtual CPU that halts goes back to the hypervisor, which under load may take milliseconds to run it
again, and every packet of a sample is such a wake-up. Busy threads at idle priority prevent that.

Idle priority counts only within a cgroup. Against another cgroup's work, those threads would get half of
a CPU, so they are stopped while there is such work.
"""

import os
import time
from math import inf
from pathlib import Path

from .cpus import own_cpu_s, quota_cpus

_SWITCH = "PQTTLB_KEEP_AWAKE"
_MOST_CPUS = 4
# In CPUs. The kernel's own threads stay below it, and a busy process gets twice as much.
_OTHERS_BUSY = 0.25


def should_keep_awake() -> bool:
    if switch := os.environ.get(_SWITCH):
        return switch != "0"
    # Busy threads would use a quota up.
    return _hypervisor_steals_time() and len(os.sched_getaffinity(0)) <= _MOST_CPUS and quota_cpus() == inf


def _hypervisor_steals_time() -> bool:
    """The eighth number of the first line (proc_stat(5))."""
    return Path("/proc/stat").read_text().split()[8] != "0"


class OtherCgroupsMeter:
    """Watches how much of the machine's CPU time goes to processes outside our cgroup."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._last = self._counters()

    def have_been_busy(self) -> bool:
        """Since the last call."""
        (then_s, before_s), self._last = self._last, self._counters()
        return self._last[1] - before_s > _OTHERS_BUSY * (self._last[0] - then_s)

    def _counters(self) -> tuple[float, float]:
        """The time, and the CPU time of all others. Where the kernel does not tell ours, there are none."""
        fields = (self._root / "proc/stat").read_text().split()
        # User, niced, system and soft interrupts (proc_stat(5)).
        all_s = sum(int(fields[field]) for field in (1, 2, 3, 7)) / os.sysconf("SC_CLK_TCK")
        own_s = own_cpu_s(self._root)
        return time.monotonic(), 0 if own_s is None else all_s - own_s
