"""Describes the machine that measures, as far as a reader of the results needs to know it."""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

# This number rises whenever a stored value comes to be measured in another way, so that `check` does not
# compare the two. In version 1, the yardstick was our core's x25519, and round trips were derived from the
# handshake's time.
INSTRUMENT_VERSION = 2

# These are the sysctls that can change a timing, whether pqttlb sets them or they are the kernel's defaults.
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
    """The machine on which a testbed runs, with its kernel, its TCP settings and the versions of the
    programs.
    """

    name: str
    """The machine's host name. The results store an anonymous label instead."""
    kernel: str
    cpu: str
    cpus: int
    backend: str
    seeded: bool
    """Whether loss and jitter follow from the sweep's seed. The netem of older kernels takes no seed."""
    realtime: bool
    """Whether the relay had real-time priority."""
    relay_top_bps: int | None
    """The highest rate that the relay can sustain here at the default MTU, or None with netem."""
    kept_awake: bool
    """Whether idle-priority threads kept the CPUs from halting."""
    lanes: int
    tcp: Mapping[str, str | None]
    libraries: Mapping[str, str]
    binaries_sha256: Mapping[str, str]
    instrument_version: int
    machine: str
    """The kernel's boot id. The results store only a digest of it."""


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def cpu_model() -> str:
    """Returns the CPU's model name, or the architecture on Arm, whose /proc/cpuinfo names no model."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def congestion_controls() -> list[str]:
    """Returns the congestion controls that are loaded. Only root can make the kernel load another."""
    return Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()


def congestion_parameters(controls: Iterable[str], modules: Path = Path("/sys/module")) -> dict[str, str]:
    """Returns the module parameters of these congestion controls. They apply to the whole host, so they are
    recorded and not set.
    """
    return {
        f"tcp_{name}.{path.name}": path.read_text().strip()
        for name in sorted({*controls, "cubic"})
        for path in sorted(modules.glob(f"tcp_{name}/parameters/*"))
        if os.access(path, os.R_OK)
    }
