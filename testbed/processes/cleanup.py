"""Kills the programs that a user's command started in our namespaces, including daemons that left their
process group.
"""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_GRACE_S = 1.0
_POLL_INTERVAL_S = 0.01


def kill_processes_in_namespaces(namespaces: Iterable[str]) -> None:
    """Sends SIGTERM, and after a second SIGKILL, to every process in the namespaces, which are named like
    `net:[4026532281]`.

    The namespaces are anonymous, so every process in them was started by this run.
    """
    names, signalled = set(namespaces), set[int]()
    grace_ends_s = time.monotonic() + _GRACE_S
    while (inside := _pids_in_namespaces(names)) and time.monotonic() < grace_ends_s + _GRACE_S:
        is_past_grace = time.monotonic() > grace_ends_s
        for pid in inside if is_past_grace else inside - signalled:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if is_past_grace else signal.SIGTERM)
        signalled |= inside
        time.sleep(_POLL_INTERVAL_S)


def _pids_in_namespaces(names: set[str]) -> set[int]:
    inside: set[int] = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((process / "ns/net").readlink()) in names:
                inside.add(int(process.name))
    return inside
