"""This module builds the tables that `pqttlb bench` prints: rates per second, with 95% intervals."""

from math import floor, isnan, log10

import pandas as pd

from ...experiments.capacity import CAPACITY_AXES, ENDS, Capacity
from ...experiments.cells.chain_info import chain_notes_for
from .cell_names import profile_name
from .text_table import Column, TextTable


def _value_and_interval(frame: pd.DataFrame, heading: str, name: str, unit: str = "") -> list[Column]:
    """Returns a column of values, each with at least three digits, and a column of their intervals."""
    rows = zip(frame[name], frame[f"{name}_lo"], frame[f"{name}_hi"], strict=True)
    texts = [
        None if isnan(row[0]) else [f"{n:,.{max(0, 2 - floor(log10(row[0])))}f}" for n in row] for row in rows
    ]
    return [
        Column(heading, [text[0] + unit if text else "" for text in texts]),
        Column("95% interval", ["–".join(text[1:]) if text else "" for text in texts]),
    ]


def capacity_table(capacity: Capacity) -> TextTable:
    frame, cells = capacity.frame, list(capacity.chain_info)
    axes = [axis for axis in CAPACITY_AXES if any(cell[axis] != axis.default for cell in cells)]
    columns = [Column(axis.key, [axis.format(cell[axis]) for cell in cells]) for axis in axes]
    columns.append(Column("profile", list(map(profile_name, cells)), is_numeric=False))
    for end in reversed(ENDS):
        columns += _value_and_interval(frame, f"{end} per second", f"{end}_per_second")
        columns += _value_and_interval(frame, "ratio", f"{end}_ratio", "×")
    if frame["not_measured"].any():
        columns.append(Column("not measured", list(frame["not_measured"]), is_numeric=False))
    baseline = next(filter(None, capacity.baselines.values()))
    notes = [
        *capacity.sweep.notes,
        *chain_notes_for(capacity.chain_info),
        f"Rates are handshakes for a second of one core's time. Ratios are to {profile_name(baseline)}.",
        "They count TLS alone, in memory, and leave out the kernel, the network and the application.",
    ]
    return TextTable(columns, notes)


def benchmark_table(frame: pd.DataFrame) -> TextTable:
    columns = [Column(name, list(frame[name]), is_numeric=False) for name in frame.columns[:3]]
    columns += _value_and_interval(frame, "per second", "per_second")
    columns += _value_and_interval(frame, "to aws-lc", "ratio", "×")
    chosen = frame["implementation"][frame["chosen"]].iloc[0]
    notes = [
        f"On this processor the core uses {chosen}. Rates are medians, for a second of one core's time.",
        "A handshake is both ends' work, with an ECDSA-P256 chain.",
        "The mean is of x25519's key generation and shared secret, and of signing and verifying.",
    ]
    return TextTable(columns, notes)
