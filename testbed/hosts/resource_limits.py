"""Works out how many lanes this host's limits on open files and on threads allow."""

import os
import resource
from pathlib import Path

from ..errors import HostError
from .cpus import own_cgroups

# This many files and threads are reserved for the supervisor and for up to eight relays.
_OTHER_FILES, _OTHER_TASKS = 60, 60
# The built-in server has up to three open files for each connection, and so has the client. With a user's
# server, the supervisor has about as many.
_FILES_PER_CONNECTION = 4
_CGROUP_V1_PIDS = Path("/sys/fs/cgroup/pids")


def max_lanes(builds: int, connections: int) -> int:
    """Returns the most lanes that fit. Each of the `builds` of the endpoint needs a client thread and a
    server thread for each of the `connections` of every lane.
    """
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files < _OTHER_FILES + _FILES_PER_CONNECTION * connections:
        raise HostError(
            f"a process may have only {files} files open here: raise the hard limit (`ulimit -Hn`) to 8192"
        )
    by_files = (files - _OTHER_FILES) // (_FILES_PER_CONNECTION * connections)
    return min(
        [
            by_files,
            *(
                max(1, (free - _OTHER_TASKS) // (2 * builds * connections))
                for free in _remaining_thread_allowance()
            ),
        ]
    )


def _remaining_thread_allowance() -> list[int]:
    free: list[int] = []
    for group in (*own_cgroups(), _CGROUP_V1_PIDS):
        if os.access(path := group / "pids.max", os.R_OK) and (limit := path.read_text().strip()).isdigit():
            free.append(int(limit) - int((group / "pids.current").read_text()))
    # RLIMIT_NPROC counts all of the user's threads, so half of it is left for the user's other programs.
    if (tasks := resource.getrlimit(resource.RLIMIT_NPROC)[0]) != resource.RLIM_INFINITY:
        free.append(tasks // 2)
    return free
