"""Shows from packet traces that loss strikes packets, not batches: two segments run twice the risk."""

import re
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from math import sqrt
from pathlib import Path

from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.messages import HoldLane
from pqttlb.testbed.processes.namespaces import join
from pqttlb.testbed.testbed import open_testbed

from .reading import SIGMAS, Reading

_GROUPS = {1: "x25519", 2: "MLKEM1024"}


def hello_loss(backend: str, segments: int, handshakes: int, percent: int = 5) -> Reading:
    sweep = load_sweep(
        None, {"group": _GROUPS[segments], "rtt": "2ms", "loss": f"{percent}%", "timeout": "300s"}
    )
    trials = [trial_of(sweep, sweep.cells[0], number) for number in range(handshakes)]
    with open_testbed(config_for(sweep, backend, lanes=1)) as testbed, tempfile.TemporaryDirectory() as name:
        access = testbed.hold(HoldLane(trials[0].link, trials[0].tcp, seed=0))
        testbed.release()
        sent, received = Path(name, "sent"), Path(name, "received")
        with (
            _trace(access.user_namespace, access.client_namespace, "c0", sent),
            _trace(access.user_namespace, access.server_namespace, "s0", received),
        ):
            for trial in trials:
                testbed.measure(trial)
        hellos, arrived = _hellos(sent.read_text()), set(received.read_text().splitlines())
    if [len(hello) for hello in hellos] != [segments] * handshakes:
        raise RuntimeError(f"the trace does not hold {handshakes} hellos of {segments} segments")
    expected = 1 - (1 - percent / 100) ** segments
    return Reading(
        f"{handshakes:,} {segments}-segment hellos at {percent}% loss: % that lost a segment",
        100 * expected,
        100 * sum(not arrived.issuperset(hello) for hello in hellos) / handshakes,
        100 * SIGMAS * sqrt(expected * (1 - expected) / handshakes),
    )


@contextmanager
def _trace(user: Path, network: Path, interface: str, into: Path) -> Generator[None]:
    """A packet prints as the same line at both ends. Its TCP timestamp tells it from its retransmission."""
    command = [
        "tcpdump",
        "-Z",
        "root",
        "-i",
        interface,
        "-s",
        "128",
        "-ntSl",
        "--immediate-mode",
        "dst port 443",
    ]
    with (
        into.open("w") as file,
        subprocess.Popen(
            command, stdout=file, stderr=subprocess.PIPE, preexec_fn=partial(join, user, network)
        ) as tcpdump,
    ):
        try:
            if not any(b"listening on" in line for line in tcpdump.stderr or ()):
                raise RuntimeError("tcpdump did not start")
            yield
            time.sleep(1)
        finally:
            tcpdump.terminate()


def _hellos(trace: str) -> list[list[str]]:
    """For each connection, the first transmission of each segment sent before the server's first byte."""
    connections: dict[tuple[str, str], dict[int, str]] = {}
    syn, first_ack = ("", ""), None
    for line in trace.splitlines():
        if (found := re.search(r"IP (\S+) .*Flags \[S\], seq (\d+)", line)) and (found[1], found[2]) != syn:
            syn, first_ack = (found[1], found[2]), None
        elif found := re.search(r"seq (\d+):\d+, ack (\d+)", line):
            first_ack = first_ack or found[2]
            if found[2] == first_ack:
                connections.setdefault(syn, {}).setdefault(int(found[1]), line)
    return [list(segments.values()) for segments in connections.values()]
