"""Defines what an executor, on this host or on a cluster, needs to know about the run that it works for."""

from collections.abc import Callable
from dataclasses import dataclass

from ...testbed.hosts.host import Host
from ...testbed.messages import TestbedConfig
from ..sweeps.sweep import Sweep
from .round_queue import RoundQueue


@dataclass(frozen=True)
class ActiveRun:
    """A run in progress. An executor takes rounds from its `queue`, and the caller records their samples
    there.
    """

    sweep: Sweep
    config: TestbedConfig
    queue: RoundQueue
    register_host: Callable[[Host], str]
    """Records a host that has joined the run, and returns its anonymous label."""
    warn: Callable[[str], None]
