"""Runs `pqttlb run` as a user would, and records the resources that its process tree uses."""

import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

PQTTLB = Path(sys.executable).with_name("pqttlb")
_POLL_INTERVAL_S = 3
# A process has the first of these roles with which one of its last three command-line arguments ends.
_PROCESS_ROLES = ("supervisor", "keep-awake", "tap", "relay", "client", "server")
# The tenth counter of an interface in /proc/net/dev is the number of packets that the interface has sent.
_PACKETS_SENT_PATTERN = re.compile(r":(?:\s+\d+){9}\s+(\d+)")


@dataclass
class ResourceUsage:
    """A `ResourceUsage` holds the time, memory and file descriptors that all processes of one run used."""

    wall_s: float = 0
    cpu_s_by_role: dict[str, float] = field(default_factory=dict[str, float])
    relay_kernel_s: float = 0
    packets_sent: int = 0
    """The number of packets that the clients and the servers had sent at the last poll."""
    resident_bytes: list[int] = field(default_factory=list[int])
    """The total resident memory of all processes, at each poll during which packets were flowing."""
    open_files: list[int] = field(default_factory=list[int])
    """The total number of open file descriptors, at each poll during which packets were flowing."""

    def poll(self, orchestrator: psutil.Process) -> None:
        cpu_s_by_role = defaultdict[str, float](float)
        packets_sent, relay_kernel_s = 0, 0.0
        processes = [orchestrator, *orchestrator.children(recursive=True)]
        for process in processes:
            role = "orchestrator" if process is orchestrator else _process_role(process)
            cpu_s_by_role[role] += sum(process.cpu_times()[:2])
            relay_kernel_s += process.cpu_times().system * (role == "relay")
            if role in ("client", "server"):
                counters = Path(f"/proc/{process.pid}/net/dev").read_text()
                packets_sent += sum(map(int, _PACKETS_SENT_PATTERN.findall(counters)))
        if packets_sent > self.packets_sent:
            self.cpu_s_by_role, self.packets_sent = cpu_s_by_role, packets_sent
            self.relay_kernel_s = relay_kernel_s
            self.resident_bytes.append(sum(process.memory_info().rss for process in processes))
            self.open_files.append(sum(process.num_fds() for process in processes))


def _process_role(process: psutil.Process) -> str:
    arguments = process.cmdline()[-3:]
    return next((role for role in _PROCESS_ROLES if any(word.endswith(role) for word in arguments)), "other")


def run_monitored(sweep: str | Path, out: Path, *flags: str, pqttlb: Path = PQTTLB) -> ResourceUsage:
    """Runs the sweep and returns what the run used. Earlier results in the folder `out` are deleted."""
    if (out / "manifest.json").exists():
        shutil.rmtree(out)
    usage, started_s = ResourceUsage(), time.monotonic()
    with subprocess.Popen([pqttlb, "run", sweep, "--out", out, *flags], stdout=subprocess.DEVNULL) as run:
        while run.returncode is None:
            try:
                run.wait(_POLL_INTERVAL_S)
            except subprocess.TimeoutExpired:
                # A process may exit while its counters are being read. That poll is then skipped.
                with suppress(OSError, psutil.Error):
                    usage.poll(psutil.Process(run.pid))
    usage.wall_s = time.monotonic() - started_s
    if run.returncode:
        raise SystemExit(run.returncode)
    return usage
