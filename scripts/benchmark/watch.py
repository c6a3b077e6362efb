"""Runs `pqttlb` as a user would, and watches its processes through /proc."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

FEW_CELLS = Path(__file__).with_name("one-lane.toml")
PQTTLB = Path(sys.executable).with_name("pqttlb")
_LOOK_EVERY_S = 3
_ROLES = {
    "keeper": "keeper",
    "keep-awake": "keep-awake",
    "tap": "tap",
    "-relay": "relay",
    "client": "client",
    "server": "server",
}


@dataclass
class Watch:
    wall_s: float = 0
    cpu_s: dict[str, float] = field(default_factory=dict[str, float])
    """By role, as of the last look."""
    packets: int = 0
    """Those that reached a router."""
    memory_bytes: list[int] = field(default_factory=list[int])
    """Resident in all processes, at each look at a testbed."""
    files: list[int] = field(default_factory=list[int])
    """Open in all of them."""

    def refresh(self, pid: int) -> None:
        cpu_s: dict[str, float] = {}
        resident_pages = packets = files = 0
        for process in _family(pid):
            words = (process / "cmdline").read_text().split("\0")
            role = next(
                (role for end, role in _ROLES.items() if any(w.endswith(end) for w in words[-3:])), ""
            )
            role = role if process.name != str(pid) else "orchestrator"
            # The fields of proc_pid_stat(5), from the third on.
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            cpu_s[role] = cpu_s.get(role, 0) + (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
            resident_pages += int(stat[21])
            files += len(list((process / "fd").iterdir()))
            if role in ("client", "server"):
                sent = re.findall(r":(?:\s+\d+){9}\s+(\d+)", (process / "net/dev").read_text())
                packets += sum(map(int, sent))
        if packets > self.packets:
            self.cpu_s, self.packets = cpu_s, packets
            self.memory_bytes.append(resident_pages * os.sysconf("SC_PAGE_SIZE"))
            self.files.append(files)


def _family(pid: int) -> Iterator[Path]:
    yield Path(f"/proc/{pid}")
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(int(child))


def watched_run(sweep: str | Path, out: Path, *flags: str) -> Watch:
    """Replaces the results of an earlier benchmark."""
    if (out / "manifest.json").exists():
        shutil.rmtree(out)
    watch, started_s = Watch(), time.monotonic()
    with subprocess.Popen([PQTTLB, "run", sweep, "--out", out, *flags], stdout=subprocess.DEVNULL) as run:
        while run.returncode is None:
            try:
                run.wait(_LOOK_EVERY_S)
            except subprocess.TimeoutExpired:
                # A process may end under the look.
                with suppress(OSError):
                    watch.refresh(run.pid)
    watch.wall_s = time.monotonic() - started_s
    if run.returncode:
        raise SystemExit(run.returncode)
    return watch
