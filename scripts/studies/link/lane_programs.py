"""Runs ping, iperf3 and tcpdump on the two ends of a lane, in the way that `pqttlb exec` runs programs."""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.messages import LaneAccess, ReserveLaneForPrograms
from pqttlb.testbed.processes.namespaces import join_namespaces
from pqttlb.testbed.testbed import Testbed


@contextmanager
def shaped_lane(testbed: Testbed, **link_settings: object) -> Generator[LaneAccess]:
    """Holds the testbed's lane open for other programs, shaped by the given keys of a sweep file."""
    sweep = load_sweep(None, {**link_settings, "group": "x25519"})
    trial = trial_of(sweep, sweep.cells[0], 0)
    try:
        yield testbed.reserve_lane(ReserveLaneForPrograms(trial.link, trial.transport, trial.seed))
    finally:
        testbed.release_lane()


def run_program(lane: LaneAccess, namespace: Path, command: str) -> str:
    """Runs a command in one of the lane's network namespaces, and returns the command's output."""
    enter = partial(join_namespaces, lane.user_namespace, namespace)
    return subprocess.check_output(shlex.split(command), text=True, preexec_fn=enter)


@contextmanager
def run_listener(lane: LaneAccess, namespace: Path, command: str) -> Generator[list[str]]:
    """Runs tcpdump or an iperf3 server in the background, and waits until it prints "listening on".

    The yielded list is empty at first. It gets the program's output lines when the `with` block ends.
    """
    lines, enter = list[str](), partial(join_namespaces, lane.user_namespace, namespace)
    with tempfile.NamedTemporaryFile() as file:
        output = Path(file.name)
        with subprocess.Popen(shlex.split(command), stdout=file, stderr=file, preexec_fn=enter) as process:
            try:
                while "listening on" not in output.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(f"`{command}` did not start: {output.read_text()}")
                    time.sleep(0.1)
                yield lines
                # The pause lets tcpdump print the last packets before it is stopped.
                time.sleep(1)
            finally:
                process.terminate()
        lines += output.read_text().splitlines()


def tcpdump_command(interface: str, arguments: str) -> str:
    return f"tcpdump -Z root -i {interface} -n -l -s 128 --immediate-mode {arguments}"
