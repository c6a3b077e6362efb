"""This module draws a time-sequence diagram of the packets of a cell and of its baseline.

A coloured strip below each connection shows what the connection was waiting for at each moment.
"""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Iterator
from itertools import groupby

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import LineStyleType

from ...experiments.values.axes import RTT
from ...testbed.traces import Packet
from ..figures.text_metrics import FONT_SIZE_PT, text_height, text_width, wrap_text
from ..figures.ticks import format_tick
from .breakdown import TracedSample
from .explanation import Explanation
from .timeline import DelayCause, Transmission

_WIDTH_INCHES, _PANEL_HEIGHT_INCHES = 7.0, 1.75
# Each cause of delay has one of Okabe and Ito's colours, and hatching where two would look alike in
# greyscale.
_CAUSE_STYLES = {
    DelayCause.SETUP: ("#BBBBBB", ""),
    DelayCause.ROUND_TRIPS: ("#0072B2", ""),
    DelayCause.REQUEST: ("#56B4E9", ""),
    DelayCause.AMPLIFICATION: ("#882255", "\\\\\\\\"),
    DelayCause.WINDOW: ("#E69F00", "////"),
    DelayCause.PACING: ("#F0E442", ""),
    DelayCause.WIRE: ("#009E73", ""),
    DelayCause.COMPUTING: ("#000000", ""),
    DelayCause.RECOVERY: ("#CC79A7", "...."),
    DelayCause.TIMEOUTS: ("#D55E00", "xxxx"),
}
# Each kind of packet is drawn as a line with this colour, width and dash pattern.
_PACKET_STYLES: dict[str, tuple[str, float, LineStyleType]] = {
    "ACK": ("#BBBBBB", 0.4, "-"),
    "data": ("#0072B2", 0.7, "-"),
    "sent again": ("#D55E00", 1.1, "-"),
    "lost": ("#000000", 0.7, ":"),
}
# The strip of causes has this bottom and this height, on a y axis with the client at 0 and the server at 1.
_CAUSE_STRIP_Y = (-0.47, 0.16)


def packet_frame(explanation: Explanation) -> pd.DataFrame:
    """Returns one row for each packet in the diagram, for the figure's CSV file."""
    rows: list[tuple[object, ...]] = []
    for name, side in zip(explanation.names, explanation.sides, strict=True):
        for kind, packet in sorted(_packets_with_kinds(side.median_sample), key=lambda pair: pair[1].sent_ns):
            times_ms = packet.sent_ns / 1e6, packet.arrived_ns and packet.arrived_ns / 1e6
            rows.append((name, "client" if packet.is_up else "server", kind, *times_ms, packet.frame_bytes))
    return pd.DataFrame(rows, columns=["panel", "from", "kind", "sent_ms", "arrived_ms", "frame_bytes"])


def draw_packet_diagram(explanation: Explanation) -> Figure:
    samples = [side.median_sample for side in explanation.sides]
    note = "Each panel is the traced connection nearest the medians. Numbers count the packets of a burst."
    title = wrap_text(
        f"{explanation.title} {note} {explanation.figure_warning}".strip(), _WIDTH_INCHES - 0.15
    )
    height = _PANEL_HEIGHT_INCHES * len(samples) + text_height(title) + 0.85
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(title)
    end_ms = 1.02 * max(sample.row["ttlb_ms"] for sample in samples)
    panels = [figure.add_subplot(len(samples), 1, index + 1) for index in range(len(samples))]
    for axes, name, sample in zip(panels, explanation.names, samples, strict=True):
        handshake_ms, ttlb_ms = sample.row["handshake_ms"], sample.row["ttlb_ms"]
        heading = f"{name}: handshake {handshake_ms:,.1f} ms, last byte {ttlb_ms:,.1f} ms"
        axes.set_title(wrap_text(heading, _WIDTH_INCHES - 0.8), loc="left")
        axes.set(xlim=(0, end_ms), ylim=(_CAUSE_STRIP_Y[0] - 0.03, 1.3))
        axes.set(yticks=[0, 1], yticklabels=["client", "server"])
        axes.xaxis.set_major_formatter(format_tick)
        axes.grid(axis="x", visible=False)
        _draw_packets(axes, sample)
        _draw_cause_strip(axes, sample)
        _label_bursts(axes, sample, end_ms)
    panels[-1].set_xlabel("Time since the client began (ms)")
    kinds = {kind for sample in samples for kind, _ in _packets_with_kinds(sample)}
    causes = {span.cause for sample in samples for span in sample.spans("ttlb")}
    handles: list[Line2D | Patch] = []
    for kind, (color, _, dashes) in _PACKET_STYLES.items():
        if kind in kinds:
            handles.append(Line2D([], [], color=color, linewidth=1, linestyle=dashes, label=kind))
    for cause, (color, hatch) in _CAUSE_STYLES.items():
        if cause in causes:
            handles.append(Patch(facecolor=color, hatch=hatch, edgecolor="white", label=cause.value))
    figure.legend(handles=handles, ncols=4, loc="outside lower center")
    return figure


def _packets_with_kinds(sample: TracedSample) -> Iterator[tuple[str, Packet]]:
    """Yields each packet that was sent before the last byte arrived, with its key in `_PACKET_STYLES`.

    A packet that never arrived counts as lost if a later one did arrive. Otherwise it was still in flight
    when the trace ended, and is left out.
    """
    for sent_packets in sample.timeline.transmissions.values():
        last_ns = max((t.packet.sent_ns for t in sent_packets if t.packet.arrived_ns), default=0)
        for sent in sent_packets:
            packet = sent.packet
            if packet.sent_ns > sample.stage_end_ns("ttlb"):
                break
            if packet.arrived_ns:
                kind = "data" if packet.data_bytes else "ACK"
                yield "sent again" if sent.is_retransmission else kind, packet
            elif packet.sent_ns < last_ns:
                yield "lost", packet


def _draw_packets(axes: Axes, sample: TracedSample) -> None:
    lines: dict[str, list[list[tuple[float, float]]]] = {kind: [] for kind in _PACKET_STYLES}
    for kind, packet in _packets_with_kinds(sample):
        start = packet.sent_ns / 1e6, 0 if packet.is_up else 1
        halfway = start[0] + sample.cell[RTT] / 4e6, 0.5
        lines[kind].append([start, (packet.arrived_ns / 1e6, 1 - start[1]) if packet.arrived_ns else halfway])
    for kind, (color, width, dashes) in _PACKET_STYLES.items():
        axes.add_collection(LineCollection(lines[kind], colors=color, linewidths=width, linestyles=dashes))
    axes.plot([end[0] for _, end in lines["lost"]], [0.5] * len(lines["lost"]), "kx", zorder=3)


def _draw_cause_strip(axes: Axes, sample: TracedSample) -> None:
    runs = [(cause, list(spans)) for cause, spans in groupby(sample.spans("ttlb"), lambda span: span.cause)]
    for cause, (color, hatch) in _CAUSE_STYLES.items():
        bars = [(s[0].start_ns / 1e6, (s[-1].end_ns - s[0].start_ns) / 1e6) for c, s in runs if c is cause]
        axes.broken_barh(bars, _CAUSE_STRIP_Y, facecolor=color, hatch=hatch, edgecolor="white", linewidth=0)


def _label_bursts(axes: Axes, sample: TracedSample, end_ms: float) -> None:
    """Writes each burst's label above or below its packets, and skips a label that would overlap the last."""
    ms_per_inch = end_ms / (_WIDTH_INCHES - 0.6)
    for is_up, height in ((True, -0.17), (False, 1.13)):
        free_ms = 0.0
        for at_ms, text in _burst_labels(sample, is_up):
            if at_ms >= free_ms:
                width_ms = (text_width(text) * (FONT_SIZE_PT - 1) / FONT_SIZE_PT + 0.05) * ms_per_inch
                left_ms = max(free_ms, min(at_ms, end_ms - width_ms))
                axes.text(left_ms, height, text, va="center", size=FONT_SIZE_PT - 1)
                free_ms = at_ms + width_ms


def _burst_labels(sample: TracedSample, is_up: bool) -> Iterator[tuple[float, str]]:
    """Yields the start time in ms and the label of each burst of new data in one direction.

    A pause of a quarter of the RTT ends a burst. A burst that answers new data from the peer starts a flight,
    and is labelled with the flight's name. Any other burst continues a flight that had been held
    back.
    """
    bursts: list[tuple[bool, list[Transmission]]] = []
    for sent in sample.timeline.transmissions[is_up]:
        packet = sent.packet
        if not packet.data_bytes or sent.is_retransmission or packet.sent_ns > sample.stage_end_ns("ttlb"):
            continue
        before_ns = bursts[-1][1][-1].packet.sent_ns if bursts else -1
        if not bursts or packet.sent_ns - before_ns > sample.cell[RTT] / 4:
            last = sample.timeline.last_new_data_packet(not is_up, packet.sent_ns)
            bursts.append((not bursts or bool(last and last.at_ns > before_ns), []))
        bursts[-1][1].append(sent)
    for index, (is_flight, sent_packets) in enumerate(bursts):
        is_held_back = index + 1 < len(bursts) and not bursts[index + 1][0]
        reason = sample.timeline.why_held_back(bursts[index + 1][1][0].packet) if is_held_back else ""
        count = f"{len(sent_packets)}, {reason}" if reason else str(len(sent_packets))
        first = sent_packets[0].packet
        name = _flight_name(sample, first)
        label = (f"{name}: {count}" if len(sent_packets) > 1 else name) if is_flight else count
        yield first.sent_ns / 1e6, label


def _flight_name(sample: TracedSample, first: Packet) -> str:
    if name := sample.timeline.flight_name(first, sample.row["handshake_bytes_down"]):
        return name
    last = sample.timeline.last_new_data_packet(False, sample.stage_end_ns("handshake"))
    if not last or first.sent_ns < last.at_ns:
        return "hello"
    return "Finished, request" if sample.row["ttlb_ms"] > sample.row["handshake_ms"] else "Finished"
