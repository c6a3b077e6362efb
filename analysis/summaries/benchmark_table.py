"""This module builds the table that `pqttlb bench` prints: operations per second, with 95% intervals."""

from math import isnan

import pandas as pd

from .text_table import Column, TextTable


def benchmark_table(frame: pd.DataFrame) -> TextTable:
    def value_and_interval(heading: str, name: str, spec: str, unit: str = "") -> list[Column]:
        rows = list(zip(frame[name], frame[f"{name}_lo"], frame[f"{name}_hi"], strict=True))
        return [
            Column(heading, ["" if isnan(value) else f"{value:{spec}}{unit}" for value, _, _ in rows]),
            Column("95% interval", ["" if isnan(v) else f"{lo:{spec}}–{hi:{spec}}" for v, lo, hi in rows]),
        ]

    columns = [Column(name, list(frame[name]), is_numeric=False) for name in frame.columns[:3]]
    columns += value_and_interval("per second", "per_second", ",.0f")
    columns += value_and_interval("to aws-lc", "ratio", ".2f", "×")
    chosen = frame["implementation"][frame["chosen"]].iloc[0]
    notes = [
        f"On this processor the core uses {chosen}. Rates are medians, for a second of one core's time.",
        "A handshake is both ends' work, with an ECDSA-P256 chain.",
        "The mean is of x25519's key generation and shared secret, and of signing and verifying.",
    ]
    return TextTable(columns, notes)
