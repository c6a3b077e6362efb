"""Where a cell's time went, from its traced samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import UNKNOWN, Estimate, mean
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, describe_cell
from ...experiments.trials.from_cells import MAX_TRACED_SAMPLES, is_random, link_of, tcp_of
from ...testbed.traces import Packet, Trace
from ..summaries.comparison import Comparison, with_interval
from .timeline import Part, Span, Timeline

_NOT_TRACED = (
    "it has no traced sample that succeeded: finish the run with --resume, or restore traces/. "
    'Nothing is traced with placement "sender", or a payload of over 16 MiB'
)


@dataclass(frozen=True)
class Traced:
    """A sample that succeeded."""

    cell: Cell
    row: Mapping[Any, Any]
    trace: Trace

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(
            [Packet(*fields) for fields in self.trace.packets], link_of(self.cell), tcp_of(self.cell)
        )

    @property
    def hello_segments(self) -> int:
        """What the client sent between its SYN and the server's first data."""
        up, down = (
            [e.packet for e in self.timeline.events[is_up] if e.packet.data_bytes] for is_up in (True, False)
        )
        answer_ns = min((packet.sent_ns for packet in down if packet.offset), default=0)
        return len({packet.offset for packet in up if packet.offset and packet.sent_ns < answer_ns})

    def has_repeats(self, time: str) -> bool:
        events = (event for own in self.timeline.events.values() for event in own)
        return any(event.is_repeat and event.packet.sent_ns < self.ns(time) for event in events)

    def ns(self, time: str) -> int:
        return round(self.row[f"{time}_ms"] * 1e6)

    def spans(self, time: str) -> list[Span]:
        """Up to the `handshake`, or the `ttlb`."""
        return self.timeline.spans(
            self.ns(time), connect_ns=self.ns("connect"), handshake_ns=self.ns("handshake")
        )

    def parts_ms(self, time: str) -> dict[Part, float]:
        parts = dict.fromkeys(Part, 0.0)
        for span in self.spans(time):
            parts[span.part] += (span.end_ns - span.start_ns) / 1e6
        return parts


@dataclass(frozen=True)
class Breakdown:
    cell: Cell
    typical: Traced
    """The traced sample whose TTLB is nearest the cell's median."""
    averaged: Sequence[Traced]
    """With loss or jitter, all the traced successes. Otherwise only the typical one."""
    failures: int
    """Among the traced samples."""

    @cached_property
    def parts_ms(self) -> dict[str, list[dict[Part, float]]]:
        return {time: [sample.parts_ms(time) for sample in self.averaged] for time in ("handshake", "ttlb")}

    def mean_ms(self, time: str, part: Part | None = None) -> Estimate:
        """Of one part, or of all together."""
        return mean([parts[part] if part else sum(parts.values()) for parts in self.parts_ms[time]])


def _is_whole(row: Mapping[Any, Any]) -> bool:
    return row["outcome"] == "ok" and None not in (
        row["handshake_segments_up"],
        row["handshake_segments_down"],
    )


def breakdowns(comparison: Comparison, cells: Sequence[Cell]) -> dict[Cell, Breakdown | str]:
    """For a cell that cannot be explained, the reason."""
    results = comparison.results
    firsts = {cell: range(len(results.measured))[results.rows[cell]][:MAX_TRACED_SAMPLES] for cell in cells}
    traces = results.traces_of([position for positions in firsts.values() for position in positions])

    def breakdown(cell: Cell) -> Breakdown | str:
        own, samples = [at for at in firsts[cell] if at in traces], comparison.summaries[cell].samples
        rows = results.measured.iloc[own].to_dict(orient="records")
        traced = [Traced(cell, row, traces[at]) for at, row in zip(own, rows, strict=True) if _is_whole(row)]
        if samples.times["ttlb"].is_distorted(50):
            return (
                "the testbed's own lateness is over a tenth of its time: measure it again on a quieter host"
            )
        if not traced:
            return _NOT_TRACED
        if (
            is_random(cell)
            and samples.owed
            and list(samples["sample"][:MAX_TRACED_SAMPLES]) != [*range(MAX_TRACED_SAMPLES)]
        ):
            return "its slowest traced samples may still be missing: finish the run with --resume"
        # A failure ranks as slower than every success.
        times = samples.times["ttlb"].measured
        median_ms = min(times[(len(times) - 1) // 2], max(sample.row["ttlb_ms"] for sample in traced))
        typical = min(traced, key=lambda sample: abs(sample.row["ttlb_ms"] - median_ms))
        return Breakdown(cell, typical, traced if is_random(cell) else [typical], len(own) - len(traced))

    return {cell: breakdown(cell) for cell in cells}


def breakdown_frame(comparison: Comparison) -> pd.DataFrame:
    rows = [
        describe_cell(cell, comparison.results.chain_info[cell])
        | (
            _columns(None) | {"not_explained": own}
            if isinstance(own, str)
            else _columns(own) | {"not_explained": ""}
        )
        for cell, own in breakdowns(comparison, comparison.cells).items()
    ]
    return pd.DataFrame(rows).astype(OPTIONAL_CELL_COUNTS)


def _columns(own: Breakdown | None) -> dict[str, float]:
    columns: dict[str, float] = {"averaged": len(own.averaged) if own else 0}
    for part in (None, *Part):
        name, estimate = part.column if part else "ttlb_ms", own.mean_ms("ttlb", part) if own else UNKNOWN
        columns |= with_interval(name, estimate)
    return columns
