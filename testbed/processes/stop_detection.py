"""Detects that a child process was stopped, as by `kill -STOP`, even if it has been continued since."""

import os
from contextlib import suppress

from ..errors import InstrumentError

STOP_CHECK_INTERVAL_S = 1.0


def check_never_suspended(name: str, pid: int) -> None:
    # A child that has exited raises ChildProcessError here, and its death is reported elsewhere.
    with suppress(ChildProcessError):
        if os.waitid(os.P_PID, pid, os.WSTOPPED | os.WCONTINUED | os.WNOHANG | os.WNOWAIT):
            raise InstrumentError(f"the {name} was stopped, so the samples in flight cannot be trusted")
