"""Runs the client and server programs of `pqttlb exec` in the namespaces of a lane that the supervisor holds
open.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from os import environ

from .messages import LaneAccess
from .processes.namespaces import join_namespaces
from .testbed import Testbed

_POLL_INTERVAL_S = 0.02
_TIMEOUT_STATUS = 124


def run_user_programs(
    testbed: Testbed,
    access: LaneAccess,
    *,
    server: str | None,
    client: Sequence[str],
    timeout_s: float | None,
    warn: Callable[[str], None],
) -> int:
    """Returns the client's exit status. When the supervisor exits, it kills whatever is left in the
    namespaces.

    The programs are children of this process and not of the supervisor, so that the client has the terminal
    and gets Ctrl-C.
    """
    start = partial(subprocess.Popen[bytes], env={**environ, "PQTTLB_SERVER": access.server_address})
    server_process = None
    if server:
        enter = partial(join_namespaces, access.user_namespace, access.server_namespace)
        server_process = start(
            server, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, process_group=0, preexec_fn=enter
        )
    client_process = start(
        client, preexec_fn=partial(join_namespaces, access.user_namespace, access.client_namespace)
    )
    deadline_s = time.monotonic() + (timeout_s or float("inf"))
    try:
        while client_process.poll() is None:
            # `wait_for_result` is only a wait here, but it raises an error if a process of the testbed has
            # died.
            testbed.wait_for_result(_POLL_INTERVAL_S)
            if server_process and server_process.poll():
                warn(f"the server ended with status {server_process.returncode}")
                server_process = None
            if time.monotonic() > deadline_s:
                warn("the client has passed its timeout")
                return _TIMEOUT_STATUS
    except KeyboardInterrupt:
        # The client got the same Ctrl-C, and may need a moment to print its statistics, as ping does.
        with suppress(subprocess.TimeoutExpired):
            client_process.wait(1)
        raise
    return client_process.returncode if client_process.returncode >= 0 else 128 - client_process.returncode
