"""Compares a run's cells with the same cells measured one connection at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pqttlb.analysis import summary

from .watch import FEW_CELLS, watched_run

_KEYS = ["link", "payload_bytes", "profile"]


def measure_reference(folder: Path) -> None:
    watched_run(FEW_CELLS, folder / "one-lane", "--lanes", "1")


def beside_reference(folder: Path, results: Path) -> Iterator[tuple[str, Any]]:
    """Each cell's name and summary. The reference's columns end in `_alone`."""
    cells = summary(results).merge(summary(folder / "one-lane"), on=_KEYS, suffixes=("", "_alone"))
    for cell in cells.to_dict("records"):
        yield f"{cell['link']}, {cell['payload_bytes'] // 1024} KiB, {cell['profile']}", cell


def shift(cell: Any, percent: int) -> tuple[float, str]:  # noqa: ANN401
    """Of a TTLB percentile, as a share of the reference's, and in words."""
    alone_ms, loaded_ms = cell[f"ttlb_p{percent}_ms_alone"], cell[f"ttlb_p{percent}_ms"]
    share = loaded_ms / alone_ms - 1
    return share, f"p{percent} {alone_ms:,.1f} and {loaded_ms:,.1f} ms ({share:+.2%})"
