"""Watches a user's server from outside, through /proc: what it spends, and whether it is busy."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# The fields of proc_pid_stat(5), counted from the one after the name.
_STATE, _PARENT, _GROUP, _REAPED_FAULTS, _IGNORED_SIGNALS = 0, 1, 2, 8, 30


@dataclass(frozen=True)
class Activity:
    """What the threads of a process tree were doing at one moment."""

    is_running: bool
    is_accepting: bool
    """Whether one was blocked in accept(2)."""


class ProcessTree:
    """A process and its descendants. What one of them has spent is remembered after it has ended."""

    def __init__(self, pid: int, group: int, proc: Path = Path("/proc")) -> None:
        self._group, self._proc = group, proc
        self._members, self._strangers = {pid}, set[int]()
        self._cpu_ns: dict[int, int] = {}
        self._waited_ns: dict[int, int] = {}
        """By thread. It stays empty where the kernel does not tell."""
        self._reaped_faults: dict[int, int] = {}
        self._at_start: tuple[dict[int, int], dict[int, int]] = {}, {}
        self._may_have_lost_a_child = False

    def start_counting(self) -> None:
        self._cpu_ns, self._waited_ns, self._reaped_faults = {}, {}, {}
        self._may_have_lost_a_child = False
        self.look()
        self._at_start = dict(self._cpu_ns), dict(self._waited_ns)

    def look(self) -> Activity:
        """Brings the counts up to date. A child is counted only if it is there at some look."""
        self._find_members()
        is_running = is_accepting = False
        for pid in self._members:
            with suppress(OSError):
                self._read_process(pid)
                for thread in (self._proc / f"{pid}/task").iterdir():
                    with suppress(OSError):
                        is_running |= _stat(thread)[_STATE] == b"R"
                        self._read_waits(thread)
                        is_accepting |= (thread / "wchan").read_bytes() == b"inet_csk_accept"
        return Activity(is_running, is_accepting)

    @property
    def cpu_ns(self) -> int | None:
        return self._since_start(self._cpu_ns, self._at_start[0])

    @property
    def waited_ns(self) -> int | None:
        """How long its threads have waited for a CPU."""
        return self._since_start(self._waited_ns, self._at_start[1])

    def _since_start(self, now: dict[int, int], before: dict[int, int]) -> int | None:
        """None if the work may have been a child's that came and went between two looks.

        The kernel adds such a child's time to its parent's only in ticks of 10 ms, or not at all.
        """
        if not now or (self._may_have_lost_a_child and self._cpu_ns.keys() <= self._at_start[0].keys()):
            return None
        return sum(value - before.get(key, 0) for key, value in now.items())

    def _find_members(self) -> None:
        pids = {int(name) for name in os.listdir(self._proc) if name.isdigit()}  # noqa: PTH208
        self._members &= pids
        self._strangers &= pids
        for pid in sorted(pids - self._members - self._strangers):
            with suppress(OSError):
                stat = _stat(self._proc / str(pid))
                is_ours = int(stat[_PARENT]) in self._members or int(stat[_GROUP]) == self._group != pid
                (self._members if is_ours else self._strangers).add(pid)

    def _read_process(self, pid: int) -> None:
        # As clock_getcpuclockid(3) makes it. This clock also counts the threads that have ended.
        self._cpu_ns[pid] = time.clock_gettime_ns(~pid << 3 | 2)
        stat = _stat(self._proc / str(pid))
        faults = int(stat[_REAPED_FAULTS])
        has_reaped = self._reaped_faults.setdefault(pid, faults) != faults
        ignores_children = int(stat[_IGNORED_SIGNALS]) >> (signal.SIGCHLD - 1) & 1
        self._may_have_lost_a_child |= has_reaped or bool(ignores_children)

    def _read_waits(self, thread: Path) -> None:
        """A kernel without the accounting has no such file, or prints only zeros (sched-stats.rst)."""
        with suppress(FileNotFoundError):
            fields = [int(field) for field in (thread / "schedstat").read_bytes().split()]
            if any(fields):
                self._waited_ns[int(thread.name)] = fields[1]


def _stat(folder: Path) -> list[bytes]:
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
