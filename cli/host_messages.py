"""This module prints the messages that name the host and its link backend once a testbed has started."""

from collections.abc import Callable

from ..experiments.sweeps.sweep import Sweep
from ..experiments.values.axes import TRACE_AXES
from ..testbed.hosts.host import Host
from .output import print_message


def make_host_announcer(sweep: Sweep) -> Callable[[Host, str], None]:
    """Returns a callback that announces each host of a run once. A cluster has a host for each worker."""
    announced_labels: set[str] = set()

    def on_host(host: Host, label: str) -> None:
        if not announced_labels:
            samples = f"{'at most ' if sweep.precision else ''}{sweep.samples:,} samples"
            print_message(f"Measuring {sweep.name}: {len(sweep.cells):,} × {samples}")
        elif label in announced_labels:
            return
        announced_labels.add(label)
        print_message(f"The results know the machine {host.name} as {label}.")
        announce_backend(sweep, host)

    return on_host


def announce_backend(sweep: Sweep, host: Host) -> None:
    where = " on the senders" if sweep.placement == "sender" else ""
    unseeded = "" if host.seeded else ", which takes no seed in this kernel"
    traced = ", since netem cannot replay a trace" * any(axis in TRACE_AXES for axis, _ in sweep.recordings)
    print_message(f"Backend: {host.backend}{where}{unseeded}{traced}")
