"""The set-ups to try. Each is measured in a guest of its own, which stores what it found."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from math import inf
from pathlib import Path

from pqttlb.experiments.cells.selection import select
from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.messages import HoldLane
from pqttlb.testbed.testbed import Testbed, open_testbed
from pqttlb.testbed.trial import Trial

from .replay import Habits, Replay, flights_of

PROFILES = ("classical", "pq-16k")
_FAST = {"rtt": "35ms", "bandwidth": "1Gbit", "loss": "0%", "jitter": "0ms"}
# Each point of a figure that is in question, and its samples. The guest's clock has no noise.
POINTS = {
    "figure-2 100": ({**_FAST, "payload": "100KiB"}, 10),
    "figure-2 200": ({**_FAST, "payload": "200KiB"}, 10),
    "figure-4": ({"rtt": "200ms", "bandwidth": "1Mbit", "loss": "10%", "payload": "200KiB"}, 1000),
}


@dataclass(frozen=True)
class Suspect:
    told: str
    habits: Habits | None
    """None for the real endpoints."""
    kernel: str = ""
    """A Debian package, if not the guest's usual one."""
    overrides: Mapping[str, str] = field(default_factory=dict[str, str])
    kilobyte: int = 1024
    lossy_too: bool = True
    """False for what can only move a step, which loss blurs."""


@dataclass(frozen=True)
class Found:
    ttlb_ms: list[float]
    """In the order of measuring. Infinite for a failure."""
    window_segments: int | None


_CLOSING = Habits(graceful_close=True)
_CACHING = replace(_CLOSING, cached_metrics=True)
_ALL = replace(_CACHING, write_each_record=True, growing_buffer=True, longer_hello=True)
_OLDER = "linux-image-amd64"
SUSPECTS = {
    "real": Suspect("pqttlb's endpoints", None),
    "control": Suspect("the stand-in, with the same habits", Habits()),
    "packets": Suspect("single packets, not batches", Habits(single_packets=True)),
    "records": Suspect("a write for each record", Habits(write_each_record=True)),
    "buffer": Suspect("Linux's growing receive buffer", Habits(growing_buffer=True)),
    "hello": Suspect("a hello of two segments", Habits(longer_hello=True)),
    "acks": Suspect("no TCP_QUICKACK", Habits(quickack=False)),
    "leftovers": Suspect("a graceful close, and no pause after it", _CLOSING),
    "metrics": Suspect("that, and cached TCP metrics", _CACHING),
    "ssthresh": Suspect("that, and a cached ssthresh", replace(_CACHING, cached_ssthresh=True)),
    "kernel": Suspect("Linux 6.1", Habits(), _OLDER),
    "all": Suspect("the paper's likely habits together, on Linux 6.1", _ALL, _OLDER),
    "decimal": Suspect("kB for KiB", Habits(), kilobyte=1000, lossy_too=False),
    "wider": Suspect("initcwnd 24", Habits(), overrides={"initcwnd": "24"}, lossy_too=False),
    "fixed": Suspect("a receive buffer that never grows", Habits(fixed_buffer=True), lossy_too=False),
    "fixed-older": Suspect("that, on Linux 6.1", Habits(fixed_buffer=True), _OLDER, lossy_too=False),
}


def measure(name: str) -> None:
    suspect = SUSPECTS[name]
    sweep = load_sweep("paper", {"placement": "sender", **suspect.overrides})
    found: dict[str, dict[str, object]] = {}
    with open_testbed(config_for(sweep, "netem", lanes=1)) as testbed:
        for point, (where, samples) in POINTS.items():
            if where["loss"] != "0%" and not suspect.lossy_too:
                continue
            for cell in select(dict.fromkeys(sweep.cells), {**where, "profile": list(PROFILES)}):
                trials = [trial_of(sweep, cell, number) for number in range(samples)]
                found.setdefault(point, {})[cell.profile] = asdict(_in_a_row(testbed, trials, name))
    Path(f"{name}.json").write_text(json.dumps(found))


def _in_a_row(testbed: Testbed, trials: list[Trial], name: str) -> Found:
    """One profile's connections one after another, as in the paper."""
    suspect = SUSPECTS[name]
    if (habits := suspect.habits) is None:
        return Found([(testbed.measure(trial).ttlb_ns or inf) / 1e6 for trial in trials], None)
    first = replace(trials[0], payload_bytes=trials[0].payload_bytes // 1024 * suspect.kilobyte)
    flights = flights_of(first, testbed.measure(replace(first, link=replace(first.link, loss=0))), habits)
    # Rows that shared their losses would share their luck too.
    seed = first.seed + list(SUSPECTS).index(name)
    replay = Replay(testbed.hold(HoldLane(first.link, first.tcp, seed)), habits)
    times = [replay.ttlb_ms(flights, first.timeout_ns / 1e9) for _ in trials]
    if ("rtt" in replay.cached()) != habits.cached_metrics:
        raise RuntimeError(f"{name}: the server has cached {replay.cached()!r}")
    testbed.release()
    return Found(times, replay.window_segments)


if __name__ == "__main__":
    measure(sys.argv[1])
