"""Lists the set-ups that might explain figures 2 and 4, and measures one of them inside a guest."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from math import inf
from pathlib import Path

from pqttlb.experiments.cells.selection import select_cells
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.messages import ReserveLaneForPrograms
from pqttlb.testbed.testbed import Testbed
from pqttlb.testbed.trial import Trial
from pqttlb.testbed.workloads import RequestsInARow

from ..link.sampling import open_one_lane
from .replay import Replay, ReplayOptions, build_flights

PROFILES = ("classical", "pq-16k")
_FAST_LINK = {"rtt": "35ms", "bandwidth": "1Gbit", "loss": "0%", "jitter": "0ms"}
# Each examined point of a published figure maps to its cells' settings and its number of samples. A
# lossless point needs few samples, because the guest's clock has no noise.
_FIGURE_POINTS = {
    "figure-2 100": ({**_FAST_LINK, "payload": "100KiB"}, 10),
    "figure-2 200": ({**_FAST_LINK, "payload": "200KiB"}, 10),
    "figure-4": ({"rtt": "200ms", "bandwidth": "1Mbit", "loss": "10%", "payload": "200KiB"}, 1000),
}


@dataclass(frozen=True)
class Setup:
    """A `Setup` is one guess at how the published study differed from pqttlb, and one row of the tables."""

    label: str
    options: ReplayOptions | None
    """The value None selects pqttlb's real TLS endpoints in place of the replay client and server."""
    kernel: str = ""
    """The Debian package of the guest's kernel. The empty string selects the default kernel."""
    overrides: Mapping[str, str] = field(default_factory=dict[str, str])
    bytes_per_kilobyte: int = 1024
    lossless_only: bool = False
    """A set-up that can only move a slow-start round skips the lossy link, where loss hides that effect."""


@dataclass(frozen=True)
class Series:
    """A `Series` holds the consecutive connections of one profile at one point of a figure."""

    ttlb_ms: list[float]
    """The times are in the order of measurement. A connection that failed has an infinite TTLB."""
    cwnd_segments: int | None
    """The server's congestion window when the last request arrived. The real endpoints do not report it."""
    server_counters: dict[str, int] = field(default_factory=dict[str, int])
    """How much each of the server's `nstat` counters rose during the series. Only the replay reads them."""


_GRACEFUL_CLOSE = ReplayOptions(graceful_close=True)
_CACHED_METRICS = replace(_GRACEFUL_CLOSE, cached_metrics=True)
CACHED_SSTHRESH = replace(_CACHED_METRICS, cached_ssthresh=True)
_LIKELY_PUBLISHED = replace(_CACHED_METRICS, write_each_record=True, autotuned_rcvbuf=True, longer_hello=True)
# These are the settings of the second author's public harness, which docs/reproduction.md cites.
HARNESS = ReplayOptions(write_each_record=True, autotuned_rcvbuf=True, longer_hello=True, delayed_acks=True)
FIXED_RCVBUF = ReplayOptions(fixed_rcvbuf=True)
LINUX_6_1 = "linux-image-amd64"
SETUPS = {
    "real": Setup("pqttlb's endpoints", None),
    "control": Setup("the replay, with pqttlb's settings", ReplayOptions()),
    "packets": Setup("single packets, no GSO", ReplayOptions(disable_gso=True)),
    "records": Setup("a write for each record", ReplayOptions(write_each_record=True)),
    "buffer": Setup("an autotuned receive buffer", ReplayOptions(autotuned_rcvbuf=True)),
    "hello": Setup("a ClientHello of two segments", ReplayOptions(longer_hello=True)),
    "acks": Setup("no TCP_QUICKACK", ReplayOptions(quickack=False)),
    "leftovers": Setup("a graceful close, with no pause after it", _GRACEFUL_CLOSE),
    "metrics": Setup("a graceful close, and cached TCP metrics", _CACHED_METRICS),
    "ssthresh": Setup("cached TCP metrics, with ssthresh", CACHED_SSTHRESH),
    "kernel": Setup("Linux 6.1", ReplayOptions(), LINUX_6_1),
    "all": Setup("the study's likely settings, on Linux 6.1", _LIKELY_PUBLISHED, LINUX_6_1),
    "decimal": Setup("payloads in kB, not KiB", ReplayOptions(), bytes_per_kilobyte=1000, lossless_only=True),
    "wider": Setup("initcwnd 24", ReplayOptions(), overrides={"initcwnd": "24"}, lossless_only=True),
    "fixed": Setup("a fixed receive buffer", FIXED_RCVBUF, lossless_only=True),
    "fixed-older": Setup("a fixed receive buffer, on Linux 6.1", FIXED_RCVBUF, LINUX_6_1, lossless_only=True),
    "harness": Setup("the harness's settings, on Linux 6.1", HARNESS, LINUX_6_1, lossless_only=True),
}


def measure_setup(name: str) -> None:
    """Measures one set-up at each point of the two figures, and writes NAME.json."""
    setup = SETUPS[name]
    sweep = load_sweep("paper", {"placement": "sender", **setup.overrides})
    results: dict[str, dict[str, Series]] = {}
    with open_one_lane(sweep, "netem") as testbed:
        for point, (where, samples) in _FIGURE_POINTS.items():
            if where["loss"] != "0%" and setup.lossless_only:
                continue
            for cell in select_cells(dict.fromkeys(sweep.cells), {**where, "profile": list(PROFILES)}):
                trials = [trial_of(sweep, cell, number) for number in range(samples)]
                series = measure_series(testbed, trials, setup, list(SETUPS).index(name))
                results.setdefault(point, {})[cell.profile] = series
    Path(f"{name}.json").write_text(json.dumps(results, default=asdict))


def measure_series(testbed: Testbed, trials: list[Trial], setup: Setup, row_number: int) -> Series:
    """Measures one profile's connections one after another, as the published study did."""
    if (options := setup.options) is None:
        return Series([(testbed.measure(trial).ttlb_ns or inf) / 1e6 for trial in trials], None)
    trial = replace(
        trials[0], workload=RequestsInARow(trials[0].payload_bytes // 1024 * setup.bytes_per_kilobyte)
    )
    flights = build_flights(trial, testbed.measure(replace(trial, link=replace(trial.link, loss=0))), options)
    # Each set-up has a different seed, so that the sampling errors of the table's rows are independent.
    seed = trial.seed + row_number
    replay = Replay(testbed.reserve_lane(ReserveLaneForPrograms(trial.link, trial.transport, seed)), options)
    before = replay.read_server_counters()
    times_ms = [replay.measure_ttlb_ms(flights, trial.timeout_ns / 1e9) for _ in trials]
    counters = {name: count - before.get(name, 0) for name, count in replay.read_server_counters().items()}
    if ("rtt" in replay.read_tcp_metrics()) != options.cached_metrics:
        raise RuntimeError(f"{setup.label}: the server has cached {replay.read_tcp_metrics()!r}")
    testbed.release_lane()
    return Series(times_ms, replay.cwnd_segments, counters)


if __name__ == "__main__":
    measure_setup(sys.argv[1])
