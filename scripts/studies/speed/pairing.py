"""Measures how much narrower an increase's interval becomes if both profiles meet the same draws of loss.

A population of one row gives every profile the same draws, and its increases the paired bootstrap.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from pqttlb.analysis import summary
from pqttlb.experiments import run

from ..output import Finding, write_sweep

_SWEEP = {
    "samples": 600,
    "rtt": "50ms",
    "bandwidth": "20Mbit",
    "loss": "5%",
    "payload": ["0KiB", "50KiB"],
    "tls": {"classical": {}, "ml-kem": {"group": "X25519MLKEM768"}, "large": {"chain": "16KiB"}},
}


def run_study(folder: Path) -> Iterator[Finding]:
    (folder / "one.csv").write_text("initcwnd\n10\n")
    for name, keys in {"unpaired": {}, "paired": {"population": "one.csv"}}.items():
        shutil.rmtree(folder / name, ignore_errors=True)
        run(write_sweep(folder, name, _SWEEP | keys), out=folder / name)
        for row in summary(folder / name, where={"profile": ["ml-kem", "large"]}).to_dict("records"):
            columns = (f"ttlb_p{percent}_increase_ms" for percent in (50, 75, 90))
            widths = ", ".join(f"{row[f'{column}_hi'] - row[f'{column}_lo']:.0f}" for column in columns)
            yield Finding(
                f"{name}, {row['profile']}, {row['payload_bytes']} B: at p50, p75 and p90 the intervals "
                f"are {widths} ms wide"
            )
