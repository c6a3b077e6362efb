"""Measures a user's program from outside, through /proc: its CPU time, its waits for a CPU, and whether it is
busy.

psutil is no help here, because it has neither nanosecond CPU clocks, nor schedstat, nor wchan.
"""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# These are indexes into /proc/PID/stat, counted from the field after the command name (proc_pid_stat(5)).
_STATE, _PARENT, _GROUP, _REAPED_FAULTS, _IGNORED_SIGNALS = 0, 1, 2, 8, 30
_PROC = Path("/proc")


@dataclass(frozen=True)
class ThreadStates:
    """What the threads of a process tree were doing at one moment."""

    is_running: bool
    is_accepting: bool
    """Whether any of the threads was blocked in accept(2)."""


class ProcessTree:
    """A process and its descendants. A member's CPU time still counts after that member has exited."""

    def __init__(self, pid: int, group: int, proc: Path = _PROC, others: Iterable[int] = ()) -> None:
        """`others` are processes that are known not to belong to the tree."""
        self._group, self._proc = group, proc
        self._members, self._non_members = {pid}, set(others)
        self._cpu_ns: dict[int, int] = {}
        self._cpu_wait_ns: dict[int, int] = {}
        """Each thread's time on the run queue. It stays empty if the kernel does not report that."""
        self._thread_cpu_ns: dict[int, int] = {}
        self._reaped_faults: dict[int, int] = {}
        self._at_start: tuple[dict[int, int], dict[int, int], dict[int, int]] = {}, {}, {}
        self._may_have_missed_a_child = False

    def start_counting(self) -> None:
        self._cpu_ns, self._cpu_wait_ns, self._thread_cpu_ns, self._reaped_faults = {}, {}, {}, {}
        self._may_have_missed_a_child = False
        self.update_counters()
        self._at_start = dict(self._cpu_ns), dict(self._cpu_wait_ns), dict(self._thread_cpu_ns)

    def update_counters(self) -> ThreadStates:
        """Updates the counters. A child process is counted only if it exists during at least one refresh."""
        self._find_new_processes()
        is_running = is_accepting = False
        for pid in self._members:
            with suppress(OSError):
                self._read_process(pid)
                for thread in (self._proc / f"{pid}/task").iterdir():
                    with suppress(OSError):
                        is_running |= _read_stat(thread)[_STATE] == b"R"
                        self._read_cpu_waits(thread)
                        is_accepting |= (thread / "wchan").read_bytes() == b"inet_csk_accept"
        return ThreadStates(is_running, is_accepting)

    @property
    def cpu_ns(self) -> int | None:
        growths = self._growths_since_start(self._cpu_ns, self._at_start[0])
        return sum(growths.values()) if growths else None

    @property
    def cpu_wait_ns(self) -> int | None:
        """How long the tree's threads have waited for a CPU since `start_counting`, beyond what its own other
        threads have computed. A runtime's threads wait for each other on any host, so that is no distortion.
        """
        waits = self._growths_since_start(self._cpu_wait_ns, self._at_start[1])
        runs = self._growths_since_start(self._thread_cpu_ns, self._at_start[2])
        all_ns = sum(runs.values())
        return sum(max(0, ns - (all_ns - runs[thread])) for thread, ns in waits.items()) if waits else None

    def _growths_since_start(self, now: dict[int, int], before: dict[int, int]) -> dict[int, int]:
        """Returns each counter's growth, or nothing if a child that started and exited between two refreshes
        may have done the work.

        The kernel adds such a child's time to its parent's only in ticks of 10 ms, or not at all.
        """
        if not now or (self._may_have_missed_a_child and self._cpu_ns.keys() <= self._at_start[0].keys()):
            return {}
        return {key: value - before.get(key, 0) for key, value in now.items()}

    def _find_new_processes(self) -> None:
        pids = list_processes(self._proc)
        self._members &= pids
        self._non_members &= pids
        for pid in sorted(pids - self._members - self._non_members):
            with suppress(OSError):
                stat = _read_stat(self._proc / str(pid))
                is_ours = int(stat[_PARENT]) in self._members or int(stat[_GROUP]) == self._group != pid
                (self._members if is_ours else self._non_members).add(pid)

    def _read_process(self, pid: int) -> None:
        # This is the clock id that clock_getcpuclockid(3) computes. Its clock also counts the threads that
        # have exited.
        self._cpu_ns[pid] = time.clock_gettime_ns(~pid << 3 | 2)
        stat = _read_stat(self._proc / str(pid))
        faults = int(stat[_REAPED_FAULTS])
        has_reaped = self._reaped_faults.setdefault(pid, faults) != faults
        ignores_children = int(stat[_IGNORED_SIGNALS]) >> (signal.SIGCHLD - 1) & 1
        self._may_have_missed_a_child |= has_reaped or bool(ignores_children)

    def _read_cpu_waits(self, thread: Path) -> None:
        """Reads a thread's time on the run queue. A kernel without that accounting lacks the file, or prints
        zeros (sched-stats.rst).
        """
        with suppress(FileNotFoundError):
            fields = [int(field) for field in (thread / "schedstat").read_bytes().split()]
            if any(fields):
                self._thread_cpu_ns[int(thread.name)], self._cpu_wait_ns[int(thread.name)] = fields[:2]


def list_processes(proc: Path = _PROC) -> set[int]:
    return {int(name) for name in os.listdir(proc) if name.isdigit()}  # noqa: PTH208


def _read_stat(folder: Path) -> list[bytes]:
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
