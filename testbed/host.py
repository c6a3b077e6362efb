"""What a reader of results needs to know about the machine that measured them."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from .binaries import Binaries

# Those that move a timing, and that a namespace inherits from the host or from the kernel's version.
TCP_SETTINGS = (
    "tcp_comp_sack_delay_ns",
    "tcp_comp_sack_nr",
    "tcp_early_retrans",
    "tcp_no_metrics_save",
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
    kernel: str
    cpu: str
    cpus: int
    backend: str
    realtime: bool
    """Whether the relay had real-time priority."""
    lanes: int
    tcp: Mapping[str, str | None]
    libraries: Mapping[str, str]
    binaries_sha256: Mapping[str, str]


def describe_host(
    binaries: Binaries,
    *,
    backend: str,
    realtime: bool,
    lanes: int,
    tcp: Mapping[str, str | None],
    libraries: Mapping[str, str],
) -> Host:
    return Host(
        name=platform.node(),
        kernel=platform.release(),
        cpu=_cpu_model(),
        cpus=len(os.sched_getaffinity(0)),
        backend=backend,
        realtime=realtime,
        lanes=lanes,
        tcp=tcp,
        libraries={"pqttlb": version("pqttlb"), **libraries},
        binaries_sha256={"endpoint": _sha256(binaries.endpoint), "relay": _sha256(binaries.relay)},
    )


def _cpu_model() -> str:
    """Arm's /proc/cpuinfo names no model."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
