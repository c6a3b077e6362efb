"""What a command says once its testbed stands."""

from collections.abc import Callable

from ..experiments.sweeps.sweep import Sweep
from ..testbed.hosts.host import Host
from .output import say


def announcer(sweep: Sweep) -> Callable[[Host, str], None]:
    """For a run, which on a cluster has a host for each worker."""
    labels: set[str] = set()

    def on_host(host: Host, label: str) -> None:
        if not labels:
            at_most = "at most " if sweep.precision else ""
            say(f"Measuring {sweep.name}: {len(sweep.cells):,} × {at_most}{sweep.samples:,} samples")
        elif label in labels:
            return
        labels.add(label)
        say(f"The results know the machine {host.name} as {label}.")
        announce(sweep, host)

    return on_host


def announce(sweep: Sweep, host: Host) -> None:
    where = " on the senders" if sweep.placement == "sender" else ""
    unseeded = "" if host.seeded else ", which takes no seed in this kernel"
    say(f"Backend: {host.backend}{where}{unseeded}")
