"""Measures a sweep on one backend, one connection at a time, so that no sample disturbs another."""

import json
import shlex
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from pathlib import Path

from pqttlb.experiments.cells.cell import Cell
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.sweeps.sweep import Sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.experiments.values.axes import BANDWIDTH, JITTER, LOSS, PAYLOAD, TOP_LEVEL_AXES
from pqttlb.testbed.lanes.shaping import LossModel
from pqttlb.testbed.testbed import Testbed, open_testbed

# A relay fault is a sed script that edits the JSON commands on their way to the real relay. `slow-relay`
# lowers a rate of 1 Mbit/s by 3%, and `one-way-relay` removes the loss from one direction.
RELAY_FAULTS = {
    "slow-relay": r's/"rate_bps":1000000,/"rate_bps":970000,/g',
    "one-way-relay": r's/"loss":\{[^}]*\}/"loss": ' + json.dumps(vars(LossModel(0, 0, False))) + "/",
}


@dataclass(frozen=True)
class CellSamples:
    """A `CellSamples` holds the samples that one backend gave for one cell."""

    name: str
    is_random: bool
    """A cell is random if its link has loss or jitter."""
    exceeds_relay_rate: bool
    """If the link is faster than the relay's top rate, `pqttlb summary` reports the cell as distorted."""
    ttlb_ms: list[float] = field(default_factory=list[float])
    """A connection that failed has an infinite TTLB."""
    queue_drops: list[int] = field(default_factory=list[int])


def load_study_sweep(name: str) -> Sweep:
    return load_sweep(Path(__file__).with_name("sweeps") / f"{name}.toml", {})


@contextmanager
def open_one_lane(sweep: Sweep, backend: str, *relay_faults: str, has_tap: bool = True) -> Generator[Testbed]:
    """Opens a testbed that has one lane and the sweep's TLS profiles, and any of the RELAY_FAULTS."""
    config = replace(build_testbed_config(sweep, backend, lanes=1), has_tap=has_tap)
    with tempfile.TemporaryDirectory() as folder:
        if relay_faults:
            sed = shlex.join(["stdbuf", "-oL", "sed", "-E", ";".join(RELAY_FAULTS[f] for f in relay_faults)])
            relay, wrapper = shlex.quote(str(config.binaries.relay)), Path(folder, "relay")
            wrapper.write_text(f'#!/bin/bash\nexec {relay} "$@" < <(exec {sed})\n')
            wrapper.chmod(0o755)
            config = replace(config, binaries=replace(config.binaries, relay=wrapper))
        with open_testbed(config) as testbed:
            yield testbed


def measure_cells(sweep: Sweep, testbed: Testbed) -> list[CellSamples]:
    top_bps = testbed.host.relay_top_bps or inf
    samples = {
        cell: CellSamples(_cell_name(cell), bool(cell[LOSS] or cell[JITTER]), cell[BANDWIDTH] > top_bps)
        for cell in sweep.cells
    }
    for number, cell in product(range(sweep.samples), sweep.cells):
        measurement = testbed.measure(trial_of(sweep, cell, number))
        samples[cell].ttlb_ms.append((measurement.ttlb_ns or inf) / 1e6)
        samples[cell].queue_drops.append(measurement.queue_drops)
    return list(samples.values())


def _cell_name(cell: Cell) -> str:
    setting = cell.describe(axis for axis in TOP_LEVEL_AXES if axis is not PAYLOAD)
    return f"{setting}, {PAYLOAD.format(cell[PAYLOAD])}, {cell.profile}"
