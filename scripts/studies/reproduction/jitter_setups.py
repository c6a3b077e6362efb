"""Lists the set-ups that might explain figures 5 and 6, and measures one of them inside a guest."""

import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path

from pqttlb.experiments.cells.selection import select_cells
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of

from ..link.sampling import open_one_lane
from .replay import ReplayOptions
from .setups import (
    CACHED_SSTHRESH,
    FIXED_RCVBUF,
    HARNESS,
    LINUX_6_1,
    PROFILES,
    Series,
    Setup,
    measure_series,
)

# These keys override those of every cell of the sweep `paper`, which leaves the last point of figure 5.
_JITTERY_LINK = {
    **{"rtt": "35ms", "bandwidth": "1Gbit", "loss": "0%", "payload": "200KiB", "placement": "sender"},
    **{"jitter": "8.75ms", "jitter_distribution": "paretonormal"},
}
_JITTER = "delay 17.5ms 8.75ms distribution paretonormal"
_NO_JITTER = ("delay 17.5ms rate 1gbit",)
# pqttlb refuses this much jitter, because clipping negative delays raises the mean RTT.
_DOUBLE_JITTER = "delay 17.5ms 17.5ms distribution paretonormal rate 1gbit"
_PLAIN, _SINGLE_PACKETS = ReplayOptions(), ReplayOptions(disable_gso=True)
_NO_HYSTART = "jitter-hystart"


def _with_netem(options: ReplayOptions, *qdiscs: str) -> ReplayOptions:
    return replace(options, client_netem=qdiscs, server_netem=qdiscs)


def _with_reordering(options: ReplayOptions, delay: str = _JITTER) -> ReplayOptions:
    """netem lets jittered packets overtake only if it has no rate, so the rate is in a qdisc below it."""
    return _with_netem(options, delay, "rate 1gbit")


JITTER_SETUPS = {
    "jitter-control": Setup("the replay, with pqttlb's settings", _PLAIN),
    "jitter-reordering": Setup("reordering, with the rate in another qdisc", _with_reordering(_PLAIN)),
    "jitter-no-rate": Setup("reordering, with no rate", _with_netem(_PLAIN, _JITTER)),
    "jitter-half": Setup("half the jitter", _PLAIN, overrides={"jitter": "4.375ms"}),
    "jitter-double": Setup("twice the jitter", _with_netem(_PLAIN, _DOUBLE_JITTER)),
    "jitter-down": Setup("jitter only from the server", ReplayOptions(client_netem=_NO_JITTER)),
    "jitter-up": Setup("jitter only from the client", ReplayOptions(server_netem=_NO_JITTER)),
    "jitter-packets": Setup("single packets, no GSO", _SINGLE_PACKETS),
    _NO_HYSTART: Setup("no HyStart", _PLAIN),
    "jitter-kernel": Setup("Linux 6.1", _PLAIN, LINUX_6_1),
    "jitter-long": Setup("35 ms of delay in each direction", _PLAIN, overrides={"rtt": "70ms"}),
    "jitter-ssthresh": Setup("cached TCP metrics, with ssthresh", CACHED_SSTHRESH),
    "jitter-fixed": Setup("a fixed receive buffer, on Linux 6.1", FIXED_RCVBUF, LINUX_6_1),
    "jitter-harness": Setup("the harness's settings, on Linux 6.1", HARNESS, LINUX_6_1),
    "jitter-harness-reordering": Setup("the same, with reordering", _with_reordering(HARNESS), LINUX_6_1),
    "jitter-reordering-packets": Setup("reordering, and no GSO", _with_reordering(_SINGLE_PACKETS)),
    "jitter-long-reordering": Setup(
        "reordering, and 35 ms in each direction", _with_reordering(_PLAIN, _JITTER.replace("17.5ms", "35ms"))
    ),
    "jitter-loss-1": Setup("1% loss as well", _PLAIN, overrides={"loss": "1%"}),
    "jitter-loss-3": Setup("3% loss as well", _PLAIN, overrides={"loss": "3%"}),
    "jitter-loss-5": Setup("5% loss as well", _PLAIN, overrides={"loss": "5%"}),
}
_SAMPLES = 300


def measure_setup(name: str) -> None:
    """Measures both profiles under one set-up, and writes NAME.json."""
    setup = JITTER_SETUPS[name]
    if name == _NO_HYSTART:
        _turn_off_hystart()
    sweep = load_sweep("paper", {**_JITTERY_LINK, **setup.overrides})
    results: dict[str, Series] = {}
    with open_one_lane(sweep, "netem", has_tap=False) as testbed:
        for cell in select_cells(dict.fromkeys(sweep.cells), {"profile": list(PROFILES)}):
            trials = [trial_of(sweep, cell, number) for number in range(_SAMPLES)]
            results[cell.profile] = measure_series(testbed, trials, setup, list(JITTER_SETUPS).index(name))
    Path(f"{name}.json").write_text(json.dumps(results, default=asdict))


def _turn_off_hystart() -> None:
    """HyStart is a setting of the whole kernel and not of a namespace, so it is changed only in a guest."""
    if not os.environ.get("NETEM_VM"):
        raise RuntimeError("this set-up changes a setting of the whole kernel: run it in scripts/netem-vm")
    Path("/sys/module/tcp_cubic/parameters/hystart").write_text("0")


if __name__ == "__main__":
    measure_setup(sys.argv[1])
