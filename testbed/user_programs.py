"""Runs a user's own client and server across a lane that the keeper holds open."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from os import environ

from .messages import LaneAccess
from .processes.namespaces import join
from .testbed import Testbed

_LOOK_EVERY_S = 0.02
_TIMED_OUT = 124


def run_user_programs(
    testbed: Testbed,
    access: LaneAccess,
    *,
    server: str | None,
    client: Sequence[str],
    timeout_s: float | None,
    warn: Callable[[str], None],
) -> int:
    """Returns the client's exit status. The keeper ends whatever is left in the namespaces, when it ends.

    They are our children and not the keeper's, so that the client has the terminal and its Ctrl-C.
    """
    start = partial(subprocess.Popen[bytes], env={**environ, "PQTTLB_SERVER": access.server_address})
    serving = None
    if server:
        enter = partial(join, access.user_namespace, access.server_namespace)
        serving = start(
            server, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, process_group=0, preexec_fn=enter
        )
    process = start(client, preexec_fn=partial(join, access.user_namespace, access.client_namespace))
    deadline_s = time.monotonic() + (timeout_s or float("inf"))
    try:
        while process.poll() is None:
            # Raises if a part of the testbed has died.
            testbed.collect(_LOOK_EVERY_S)
            if serving and serving.poll():
                warn(f"the server ended with status {serving.returncode}")
                serving = None
            if time.monotonic() > deadline_s:
                warn("the client has passed its timeout")
                return _TIMED_OUT
    except KeyboardInterrupt:
        # It has had the same Ctrl-C, and may have figures to print, as ping has.
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        raise
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
