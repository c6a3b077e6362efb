"""How many lanes this host's limits on descriptors and threads allow."""

import os
import resource
from pathlib import Path

from ..errors import HostError
from .cpus import own_cgroups

# The keeper's, and those of a relay for each of many CPUs.
_OTHER_FILES, _OTHER_TASKS = 60, 60
# The server has three a lane. With a user's server, the keeper has about as many.
_FILES_A_LANE = 4
_V1_PIDS = Path("/sys/fs/cgroup/pids")


def max_lanes(builds: int) -> int:
    """Each build of the endpoint has a thread for a lane at both ends."""
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files < _OTHER_FILES + _FILES_A_LANE:
        raise HostError(
            f"a process may have only {files} files open here: raise the hard limit (`ulimit -Hn`) to 4096"
        )
    by_files = (files - _OTHER_FILES) // _FILES_A_LANE
    return min([by_files, *(max(1, (free - _OTHER_TASKS) // (2 * builds)) for free in _free_tasks())])


def _free_tasks() -> list[int]:
    free: list[int] = []
    for group in (*own_cgroups(), _V1_PIDS):
        if (
            os.access(group / "pids.max", os.R_OK)
            and (most := (group / "pids.max").read_text().strip()).isdigit()
        ):
            free.append(int(most) - int((group / "pids.current").read_text()))
    # This one counts all the user's threads, so half are left to the others.
    if (tasks := resource.getrlimit(resource.RLIMIT_NPROC)[0]) != resource.RLIM_INFINITY:
        free.append(tasks // 2)
    return free
