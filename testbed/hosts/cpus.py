"""Finds out how much CPU time this process may use, and how busy its CPUs are."""

import os
import time
from contextlib import suppress
from math import inf
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def own_cgroups() -> list[Path]:
    """Returns the folder of this process's cgroup in the unified hierarchy, and the folders of
    its ancestors.
    """
    unified = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
    return [_CGROUPS / group for group in (unified, *unified.parents)]


def cgroup_cpu_s(root: Path = Path("/")) -> float | None:
    """Returns the CPU time that this process's whole cgroup has used, from cgroup v1 or v2, or None if
    neither reports it.
    """
    mount = root / _CGROUPS.relative_to("/")
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        with suppress(OSError):
            if "cpuacct" in controllers:
                return int((mount / controllers / group[1:] / "cpuacct.usage").read_text()) / 1e9
            if not controllers:
                return int((mount / group[1:] / "cpu.stat").read_text().split()[1]) / 1e6
    return None


def cgroup_quota_cpus() -> float:
    """Returns how many CPUs the cgroups' quotas allow, or infinity. The kernel pauses all processes of a
    cgroup that exceeds its quota.
    """
    limits = [[group / "cpu.max"] for group in own_cgroups()]
    limits.append([_CGROUPS / f"cpu/cpu.cfs_{part}_us" for part in ("quota", "period")])
    found = (" ".join(map(Path.read_text, paths)).split() for paths in limits if os.access(paths[0], os.R_OK))
    return min((int(quota) / int(period) for quota, period in found if quota.isdigit()), default=inf)


def usable_cpus() -> float:
    return min(len(os.sched_getaffinity(0)), cgroup_quota_cpus())


class LoadMeter:
    """Measures how close the testbed is to running out of CPU time."""

    def __init__(self, supervisor_pid: int) -> None:
        self._supervisor = psutil.Process(supervisor_pid)
        self._cpu_names = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        self._last = self._read_clock_and_cpu_times()

    def read(self) -> float:
        """Returns the load since the last call: the busy share of our CPUs, or of the supervisor or this
        thread if that is higher.
        """
        before, self._last = self._last, self._read_clock_and_cpu_times()
        wall_s, *busy_s = (now - then for now, then in zip(self._last, before, strict=True))
        return max(busy_s) / wall_s

    def _read_clock_and_cpu_times(self) -> tuple[float, ...]:
        """Returns the clock, and the CPU seconds used by the average CPU, by the supervisor and by this
        thread.
        """
        # psutil's list of CPUs leaves out their numbers, which an affinity mask needs if any CPU is offline.
        lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
        # These fields are user, system, interrupt and steal time. Niced work yields to ours, so it is left
        # out.
        ticks = sum(
            int(line[field]) for line in lines if line[0] in self._cpu_names for field in (1, 3, 6, 7, 8)
        )
        busy_s = ticks / os.sysconf("SC_CLK_TCK") / len(self._cpu_names)
        return time.monotonic(), busy_s, sum(self._supervisor.cpu_times()[:2]), time.thread_time()
