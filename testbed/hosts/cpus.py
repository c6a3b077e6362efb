"""How much processor this process may use, and how busy it is."""

import os
import time
from contextlib import suppress
from math import inf
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def own_cgroups() -> list[Path]:
    """Its folder in the unified hierarchy, and those above."""
    unified = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
    return [_CGROUPS / group for group in (unified, *unified.parents)]


def own_cpu_s(root: Path = Path("/")) -> float | None:
    """The CPU time of our whole cgroup, in the hierarchy that has the accounting."""
    mount = root / _CGROUPS.relative_to("/")
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        with suppress(OSError):
            if "cpuacct" in controllers:
                return int((mount / controllers / group[1:] / "cpuacct.usage").read_text()) / 1e9
            if not controllers:
                return int((mount / group[1:] / "cpu.stat").read_text().split()[1]) / 1e6
    return None


def quota_cpus() -> float:
    """What the cgroups allow, or infinity. Past it, the kernel stops all their processes for a while."""
    limits = [[group / "cpu.max"] for group in own_cgroups()]
    limits.append([_CGROUPS / f"cpu/cpu.cfs_{part}_us" for part in ("quota", "period")])
    found = (" ".join(map(Path.read_text, paths)).split() for paths in limits if os.access(paths[0], os.R_OK))
    return min((int(quota) / int(period) for quota, period in found if quota.isdigit()), default=inf)


def usable_cpus() -> float:
    return min(len(os.sched_getaffinity(0)), quota_cpus())


class LoadMeter:
    def __init__(self, supervisor_pid: int) -> None:
        self._keeper_stat = Path(f"/proc/{supervisor_pid}/stat")
        self._names = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        self._last = self._counters()

    def read(self) -> float:
        """Since the last reading: the busy share of our CPUs, or of a Python process if that is higher."""
        before, self._last = self._last, self._counters()
        wall_s, *busy_s = (now - then for now, then in zip(self._last, before, strict=True))
        return max(busy_s) / wall_s

    def _counters(self) -> tuple[float, ...]:
        """In seconds. The fields are those of proc_stat(5) and proc_pid_stat(5)."""
        tick_s = 1 / os.sysconf("SC_CLK_TCK")
        lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
        # User, system, interrupts and stolen time. What is niced yields to us, as the keep-awake threads do.
        busy = sum(int(line[field]) for line in lines if line[0] in self._names for field in (1, 3, 6, 7, 8))
        supervisor = sum(map(int, self._keeper_stat.read_text().rpartition(")")[2].split()[11:13]))
        return time.monotonic(), busy * tick_s / len(self._names), supervisor * tick_s, time.thread_time()
