"""This module splits a cell's time by cause of delay, from the packet traces of its first samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import UNKNOWN, Estimate, mean
from ...experiments.storage.cell_samples import CellSamples
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.trials.from_cells import MAX_TRACED_SAMPLES, link_of, transport_of, varies_by_chance
from ...experiments.values.axes import HANDSHAKE, SERVER_COMMAND
from ...testbed.traces import Packet, Trace
from ..summaries.comparison import Comparison
from ..summaries.summary_row import interval_columns, round_estimate
from .bias import why_biased
from .page_breakdown import PageBreakdown, break_down_pages
from .quic_timeline import QuicTimeline
from .tcp_timeline import TcpTimeline
from .timeline import DelayCause, DelaySpan, Timeline

_TIMELINES: dict[str, type[Timeline]] = {"tcp": TcpTimeline, "quic": QuicTimeline}
_ENCRYPTED_REASON = (
    "QUIC hides why a server_command waits: run with --capture, and open its packets in Wireshark"
)
_NOT_TRACED_REASON = (
    "it has no traced sample that succeeded: finish the run with --resume, or restore traces/. "
    'Nothing is traced with placement "sender", or a payload of over 16 MiB'
)


@dataclass(frozen=True)
class TracedSample:
    """A `TracedSample` is one successful connection, with its stored row and its packet trace."""

    cell: Cell
    row: Mapping[Any, Any]
    trace: Trace

    @cached_property
    def timeline(self) -> Timeline:
        packets = [Packet(*fields) for fields in self.trace.packets]
        transport = transport_of(self.cell)
        return _TIMELINES[transport.name](packets, link_of(self.cell), transport)

    @property
    def client_hello_segments(self) -> int:
        """Returns how many segments the client sent after any SYN and before the server's first data."""
        data = [t.packet for t in self.timeline.all_transmissions if t.packet.data_bytes and t.packet.offset]
        answer_ns = min((packet.sent_ns for packet in data if not packet.is_up), default=0)
        return len({packet.offset for packet in data if packet.is_up and packet.sent_ns < answer_ns})

    @property
    def hello_retries(self) -> int:
        """Only a connection with a user's program has that count. Any other does what its cell asks."""
        counted = self.row["hello_retries"]
        return int(self.cell[HANDSHAKE] == "retry") if counted is None else counted

    def has_retransmissions(self, stage: str) -> bool:
        end_ns = self.stage_end_ns(stage)
        return any(t.is_retransmission and t.packet.sent_ns < end_ns for t in self.timeline.all_transmissions)

    def stage_end_ns(self, stage: str) -> int:
        """Returns the time at which the connection finished a stage: `connect`, `handshake` or `ttlb`.

        QUIC has no `connect` stage, which therefore ends at 0.
        """
        return 0 if isnan(end_ms := self.row[f"{stage}_ms"]) else round(end_ms * 1e6)

    def spans(self, stage: str) -> list[DelaySpan]:
        """Splits the time up to the end of a stage, `handshake` or `ttlb`, into spans with one cause each."""
        connect_ns, handshake_ns = self.stage_end_ns("connect"), self.stage_end_ns("handshake")
        return self.timeline.spans(self.stage_end_ns(stage), connect_ns=connect_ns, handshake_ns=handshake_ns)

    def delays_ms(self, stage: str) -> dict[DelayCause, float]:
        delays = dict.fromkeys(DelayCause, 0.0)
        for span in self.spans(stage):
            delays[span.cause] += (span.end_ns - span.start_ns) / 1e6
        return delays


@dataclass(frozen=True)
class DelayBreakdown:
    """A `DelayBreakdown` holds a cell's traced samples, and gives their mean time for each cause of delay."""

    cell: Cell
    median_sample: TracedSample
    """The median sample is the traced sample whose handshake time and TTLB are nearest the medians."""
    averaged_samples: Sequence[TracedSample]
    """All traced successes are averaged if the link has loss or jitter, and else only the median sample."""
    traced_failures: int
    """This many of the cell's traced samples failed, and are left out of the means."""

    @cached_property
    def delays_ms(self) -> dict[str, list[dict[DelayCause, float]]]:
        """Returns each averaged sample's time by cause of delay, for the handshake and for the TTLB."""
        return {stage: [s.delays_ms(stage) for s in self.averaged_samples] for stage in ("handshake", "ttlb")}

    def mean_delay_ms(self, stage: str, cause: DelayCause | None = None) -> Estimate:
        """Returns one cause's mean delay up to the end of a stage. With no cause, it returns the total."""
        return mean([delays[cause] if cause else sum(delays.values()) for delays in self.delays_ms[stage]])


def _is_explainable(row: Mapping[Any, Any]) -> bool:
    """Returns whether a sample succeeded and has the segment counts that an explanation quotes."""
    segments = row["handshake_segments_up"], row["handshake_segments_down"]
    return row["outcome"] == "ok" and None not in segments


def _nearest_to_medians(traced: Sequence[TracedSample], samples: CellSamples) -> TracedSample:
    medians_ms: dict[str, float] = {}
    for stage in ("handshake", "ttlb"):
        times, column = samples.times[stage].measured, f"{stage}_ms"
        # A failure ranks as slower than every success, so a median may be infinite. The slowest traced
        # success is then the nearest.
        medians_ms[column] = min(times[(len(times) - 1) // 2], max(sample.row[column] for sample in traced))
    return min(traced, key=lambda sample: sum(abs(sample.row[c] - ms) for c, ms in medians_ms.items()))


def break_down_cells(comparison: Comparison, cells: Sequence[Cell]) -> dict[Cell, DelayBreakdown | str]:
    """Returns each cell's breakdown. A cell that cannot be explained gets the reason as text instead."""
    results = comparison.results
    first_positions = {c: range(len(results.measured))[results.rows[c]][:MAX_TRACED_SAMPLES] for c in cells}
    traces = results.traces_of([position for positions in first_positions.values() for position in positions])

    def breakdown(cell: Cell) -> DelayBreakdown | str:
        samples = comparison.summaries[cell].samples
        positions = [at for at in first_positions[cell] if at in traces]
        rows = dict(zip(positions, results.measured.iloc[positions].to_dict(orient="records"), strict=True))
        traced = [
            TracedSample(cell.for_sample(row["sample"]), row, traces[at])
            for at, row in rows.items()
            if _is_explainable(row)
        ]
        if cell.page:
            return "it loads a page"
        if bias := why_biased(samples, MAX_TRACED_SAMPLES):
            return bias
        if cell[SERVER_COMMAND] and cell.is_quic:
            return _ENCRYPTED_REASON
        if not traced and rows and all(row["outcome"] != "ok" for row in rows.values()):
            return "every traced sample of it failed: `summary` says how"
        if not traced:
            return _NOT_TRACED_REASON
        median_sample = _nearest_to_medians(traced, samples)
        averaged = traced if varies_by_chance(cell) else [median_sample]
        return DelayBreakdown(cell, median_sample, averaged, len(rows) - len(traced))

    return {cell: breakdown(cell) for cell in cells}


def breakdown_frame(comparison: Comparison) -> pd.DataFrame:
    """Returns one row for each cell, with its mean TTLB split by cause, or the reason why it has none."""
    rows, pages = list[dict[str, object]](), break_down_pages(comparison, comparison.cells)
    for cell, breakdown in break_down_cells(comparison, comparison.cells).items():
        row = cell_columns(cell, comparison.results.chain_info[cell])
        row["averaged"] = 0 if isinstance(breakdown, str) else len(breakdown.averaged_samples)
        for cause in (None, *DelayCause):
            estimate = UNKNOWN if isinstance(breakdown, str) else breakdown.mean_delay_ms("ttlb", cause)
            row |= interval_columns(cause.column if cause else "ttlb_ms", round_estimate(estimate))
        reason = pages.get(cell, breakdown)
        row["not_explained"] = reason if isinstance(reason, str) else ""
        rows.append(row | (reason.columns if isinstance(reason, PageBreakdown) else {}))
    return pd.DataFrame(rows).astype(OPTIONAL_CELL_COUNTS)
