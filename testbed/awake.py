"""Whether to keep the CPUs from halting during a run.

A virtual CPU that halts goes back to the hypervisor, which under load may take milliseconds to run it
again, and every packet of a sample is such a wake-up. Busy threads at idle priority prevent that.
"""

import os
from pathlib import Path

_SWITCH = "PQTTLB_KEEP_AWAKE"
_MOST_CPUS = 4
_CGROUPS = Path("/sys/fs/cgroup")


def should_keep_awake() -> bool:
    if switch := os.environ.get(_SWITCH):
        return switch != "0"
    return _hypervisor_steals_time() and len(os.sched_getaffinity(0)) <= _MOST_CPUS and not _has_cpu_quota()


def _hypervisor_steals_time() -> bool:
    """The eighth number of the first line (proc_stat(5))."""
    return Path("/proc/stat").read_text().split()[8] != "0"


def _has_cpu_quota() -> bool:
    """Busy threads would use it up, and the kernel would then stop the whole testbed."""
    unified = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    limits = [_CGROUPS / group / "cpu.max" for group in (Path(unified), *Path(unified).parents)]
    limits.append(_CGROUPS / "cpu/cpu.cfs_quota_us")
    quotas = [path.read_text().split()[0] for path in limits if os.access(path, os.R_OK)]
    return any(quota not in ("max", "-1") for quota in quotas)
