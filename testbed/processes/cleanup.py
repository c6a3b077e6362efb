"""Ends the programs that a user started in our namespaces, and all that they started, daemons included."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_GRACE_S = 1.0
_LOOK_EVERY_S = 0.01


def kill_processes_in(namespaces: Iterable[str]) -> None:
    """Takes the namespaces' names, as in `net:[4026532281]`. They are anonymous, so all in them is ours."""
    names, asked = set(namespaces), set[int]()
    grace_ends_s = time.monotonic() + _GRACE_S
    while (inside := _inside(names)) and time.monotonic() < grace_ends_s + _GRACE_S:
        impatient = time.monotonic() > grace_ends_s
        for pid in inside if impatient else inside - asked:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if impatient else signal.SIGTERM)
        asked |= inside
        time.sleep(_LOOK_EVERY_S)


def _inside(names: set[str]) -> set[int]:
    inside: set[int] = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((process / "ns/net").readlink()) in names:
                inside.add(int(process.name))
    return inside
