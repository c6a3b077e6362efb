"""What a reader of results needs to know about the machine that measured them."""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

INSTRUMENT_VERSION = 2
"""It rises when a stored number comes to be measured in another way, so that `check` does not mix the two.

In version 1, the yardstick was the core's x25519, and round trips were derived from the handshake's time.
"""

# Those that move a timing, be they ours or the defaults of the kernel's version.
TCP_SETTINGS = (
    "tcp_comp_sack_delay_ns",
    "tcp_comp_sack_nr",
    "tcp_early_retrans",
    "tcp_no_metrics_save",
    "tcp_notsent_lowat",
    "tcp_recovery",
    "tcp_rmem",
    "tcp_rto_min_us",
    "tcp_sack",
    "tcp_slow_start_after_idle",
    "tcp_syn_linear_timeouts",
    "tcp_syn_retries",
    "tcp_timestamps",
    "tcp_wmem",
)


@dataclass(frozen=True)
class Host:
    name: str
    """The machine's own, until the results give it a label."""
    kernel: str
    cpu: str
    cpus: int
    backend: str
    seeded: bool
    """Whether loss and jitter followed from the seed. Older kernels' netem takes none."""
    realtime: bool
    """Whether the relay had real-time priority."""
    relay_top_bps: int | None
    """The highest rate that the relay held, with frames of the usual size."""
    kept_awake: bool
    """Whether idle-priority threads kept the CPUs from halting."""
    lanes: int
    tcp: Mapping[str, str | None]
    libraries: Mapping[str, str]
    binaries_sha256: Mapping[str, str]
    instrument_version: int
    machine: str
    """The id of the machine's boot, until the results make a digest of it."""


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def cpu_model() -> str:
    """Arm's /proc/cpuinfo names no model."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def congestion_controls() -> list[str]:
    """Those that are loaded. Only root can have the kernel load another."""
    return Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()


def congestion_parameters(controls: Iterable[str], modules: Path = Path("/sys/module")) -> dict[str, str]:
    """The parameters of their kernel modules. They hold for the whole host, and so cannot be pinned."""
    return {
        f"tcp_{name}.{path.name}": path.read_text().strip()
        for name in sorted({*controls, "cubic"})
        for path in sorted(modules.glob(f"tcp_{name}/parameters/*"))
        if os.access(path, os.R_OK)
    }
