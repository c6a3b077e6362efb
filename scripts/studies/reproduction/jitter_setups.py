"""Lists the set-ups that might explain figures 5 and 6, and measures one of them inside a guest."""

import json
import os
import sys
from dataclasses import asdict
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
    LIKELY_PUBLISHED,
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
_REORDERING = {"reordering": "jitter"}
_ROUTER_REORDERING = {**_REORDERING, "placement": "router"}
_NO_JITTER = "delay 17.5ms rate 1gbit"
_NO_RATE = "delay 17.5ms 8.75ms distribution paretonormal"
# pqttlb refuses this much jitter, because clipping negative delays raises the mean RTT.
_DOUBLE_JITTER = "delay 17.5ms 17.5ms distribution paretonormal rate 1gbit"
_SINGLE_PACKETS = ReplayOptions(disable_gso=True)
_NO_HYSTART = "jitter-hystart"
JITTER_SETUPS = {
    "jitter-control": Setup("the replay, with pqttlb's settings", ReplayOptions()),
    "jitter-reordering": Setup("reordering", ReplayOptions(), overrides=_REORDERING),
    "jitter-no-rate": Setup(
        "reordering, by netem with no rate", ReplayOptions(client_netem=_NO_RATE, server_netem=_NO_RATE)
    ),
    "jitter-half": Setup("half the jitter", ReplayOptions(), overrides={"jitter": "4.375ms"}),
    "jitter-double": Setup(
        "twice the jitter", ReplayOptions(client_netem=_DOUBLE_JITTER, server_netem=_DOUBLE_JITTER)
    ),
    "jitter-down": Setup("jitter only from the server", ReplayOptions(client_netem=_NO_JITTER)),
    "jitter-up": Setup("jitter only from the client", ReplayOptions(server_netem=_NO_JITTER)),
    "jitter-packets": Setup("single packets, no GSO", _SINGLE_PACKETS),
    _NO_HYSTART: Setup("no HyStart", ReplayOptions()),
    "jitter-kernel": Setup("Linux 6.1", ReplayOptions(), LINUX_6_1),
    "jitter-reordering-packets": Setup("reordering, and no GSO", _SINGLE_PACKETS, overrides=_REORDERING),
    "jitter-all": Setup("the study's likely settings, on Linux 6.1", LIKELY_PUBLISHED, LINUX_6_1),
    "jitter-reordering-all": Setup(
        "reordering, and the study's likely settings, on Linux 6.1", LIKELY_PUBLISHED, LINUX_6_1, _REORDERING
    ),
    "jitter-router": Setup("pqttlb's endpoints, reordering in a router", None, overrides=_ROUTER_REORDERING),
    "jitter-relay": Setup("the same, on the relay", None, overrides=_ROUTER_REORDERING, backend="relay"),
    "jitter-long": Setup("35 ms of delay in each direction", ReplayOptions(), overrides={"rtt": "70ms"}),
    "jitter-ssthresh": Setup("cached TCP metrics, with ssthresh", CACHED_SSTHRESH),
    "jitter-fixed": Setup("a fixed receive buffer, on Linux 6.1", FIXED_RCVBUF, LINUX_6_1),
    "jitter-harness": Setup("the harness's settings, on Linux 6.1", HARNESS, LINUX_6_1),
    "jitter-harness-reordering": Setup("the same, with reordering", HARNESS, LINUX_6_1, _REORDERING),
    "jitter-long-reordering": Setup(
        "35 ms in each direction, and reordering", ReplayOptions(), overrides={**_REORDERING, "rtt": "70ms"}
    ),
    "jitter-loss": Setup("5% loss as well", ReplayOptions(), overrides={"loss": "5%"}),
}
# A hundred samples tell 340 ms from 1,000 ms. These set-ups get more, for figure 5's few percent.
_SAMPLES, _MORE_SAMPLES = 100, 300
_WITH_MORE_SAMPLES = (
    "jitter-control",
    "jitter-reordering",
    "jitter-reordering-packets",
    "jitter-fixed",
    "jitter-harness",
    "jitter-harness-reordering",
)


def measure_setup(name: str) -> None:
    """Measures both profiles under one set-up, and writes NAME.json."""
    setup = JITTER_SETUPS[name]
    if name == _NO_HYSTART:
        _turn_off_hystart()
    sweep = load_sweep("paper", {**_JITTERY_LINK, **setup.overrides})
    samples = _MORE_SAMPLES if name in _WITH_MORE_SAMPLES else _SAMPLES
    results: dict[str, Series] = {}
    with open_one_lane(sweep, setup.backend, has_tap=False) as testbed:
        for cell in select_cells(dict.fromkeys(sweep.cells), {"profile": list(PROFILES)}):
            trials = [trial_of(sweep, cell, number) for number in range(samples)]
            results[cell.profile] = measure_series(testbed, trials, setup, list(JITTER_SETUPS).index(name))
    Path(f"{name}.json").write_text(json.dumps(results, default=asdict))


def _turn_off_hystart() -> None:
    """HyStart is a setting of the whole kernel and not of a namespace, so it is changed only in a guest."""
    if not os.environ.get("NETEM_VM"):
        raise RuntimeError("this set-up changes a setting of the whole kernel: run it in scripts/netem-vm")
    Path("/sys/module/tcp_cubic/parameters/hystart").write_text("0")


if __name__ == "__main__":
    measure_setup(sys.argv[1])
