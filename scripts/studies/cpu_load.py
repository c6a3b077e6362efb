"""Puts load on the host's CPUs, for the studies that test pqttlb on a busy machine."""

import subprocess
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

# The loop ends when its parent process dies, so a study that is killed leaves no process behind.
_BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**5))"


@contextmanager
def keep_cpus_busy(count: int) -> Generator[None]:
    """Runs `count` processes that each spin on a CPU, until the `with` block ends."""
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", _BUSY_LOOP])).kill)
        yield
