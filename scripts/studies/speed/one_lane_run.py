"""Compares a run with the reference run, which measures a few cells one connection at a time."""

from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pqttlb.analysis import summary

from .monitor import run_monitored

ONE_LANE_SWEEP = Path(__file__).with_name("one-lane.toml")
_CELL_KEY_COLUMNS = ["link", "payload_bytes", "profile"]

SummaryRow = Mapping[Hashable, Any]


def measure_one_lane_run(folder: Path) -> None:
    run_monitored(ONE_LANE_SWEEP, folder / "one-lane", "--lanes", "1")


def join_with_one_lane_run(folder: Path, results: Path) -> Iterator[tuple[str, SummaryRow]]:
    """Yields the name and the summary row of each cell that both runs have.

    A row also holds the reference run's columns, whose names end in `_ref`.
    """
    cells = summary(results).merge(summary(folder / "one-lane"), on=_CELL_KEY_COLUMNS, suffixes=("", "_ref"))
    for cell in cells.to_dict("records"):
        yield f"{cell['link']}, {cell['payload_bytes'] // 1024} KiB, {cell['profile']}", cell


def ttlb_bias(cell: SummaryRow, percent: int) -> tuple[float, str]:
    """Returns how far a TTLB percentile is from the reference run's, as a fraction and as text."""
    reference_ms, measured_ms = cell[f"ttlb_p{percent}_ms_ref"], cell[f"ttlb_p{percent}_ms"]
    bias = measured_ms / reference_ms - 1
    return bias, f"p{percent} {reference_ms:,.1f} and {measured_ms:,.1f} ms ({bias:+.2%})"
