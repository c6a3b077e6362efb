"""Measures a sweep on one backend, one connection at a time, so that no other sample is in the way."""

import json
import shlex
import tempfile
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from pqttlb.experiments.cells.cell import Cell
from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.sweeps.sweep import Sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.experiments.values.axes import BANDWIDTH, JITTER, LOSS, PAYLOAD, TOP_LEVEL_AXES
from pqttlb.testbed.hosts.host import Host
from pqttlb.testbed.lanes.shaping import LossModel
from pqttlb.testbed.testbed import open_testbed

# Relays that are wrong on purpose, as edits to the commands that the real one gets.
FAULTS = {
    "slow-relay": r's/"rate_bps": 1000000,/"rate_bps": 970000,/g',
    "one-way-relay": r's/"loss": \{[^}]*\}/"loss": ' + json.dumps(vars(LossModel(0, 0, False))) + "/",
}


@dataclass(frozen=True)
class Sampled:
    name: str
    random: bool
    """Whether the link has loss or jitter."""
    too_fast: bool
    """Whether it asks for more than the relay's top rate, so that a summary would find it distorted."""
    ttlb_ms: list[float]
    """Infinite for a failure."""
    queue_drops: list[int]


def sample(sweep: Sweep, backend: str) -> list[Sampled]:
    """`backend` may also be one of FAULTS."""
    config = config_for(sweep, "relay" if backend in FAULTS else backend, lanes=1)
    with tempfile.TemporaryDirectory() as folder:
        if backend in FAULTS:
            faulty = _faulty_relay(config.binaries.relay, FAULTS[backend], Path(folder))
            config = replace(config, binaries=replace(config.binaries, relay=faulty))
        with open_testbed(config) as testbed:
            found = {cell: _empty(cell, testbed.host) for cell in sweep.cells}
            for number, cell in product(range(sweep.samples), sweep.cells):
                measured = testbed.measure(trial_of(sweep, cell, number))
                found[cell].ttlb_ms.append((measured.ttlb_ns or float("inf")) / 1e6)
                found[cell].queue_drops.append(measured.queue_drops)
    return list(found.values())


def _empty(cell: Cell, host: Host) -> Sampled:
    setting = cell.describe(axis for axis in TOP_LEVEL_AXES if axis is not PAYLOAD)
    return Sampled(
        name=f"{setting}, {PAYLOAD.value_type.format(cell[PAYLOAD])}, {cell.profile}",
        random=bool(cell[LOSS] or cell[JITTER]),
        too_fast=cell[BANDWIDTH] > (host.relay_top_bps or cell[BANDWIDTH]),
        ttlb_ms=[],
        queue_drops=[],
    )


def _faulty_relay(relay: Path, edit: str, folder: Path) -> Path:
    path = folder / "relay"
    edited = f"< <(exec sed --unbuffered --regexp-extended {shlex.quote(edit)})"
    path.write_text(f'#!/bin/bash\nexec {shlex.quote(str(relay))} "$@" {edited}\n')
    path.chmod(0o755)
    return path
