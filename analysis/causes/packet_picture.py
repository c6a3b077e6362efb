"""Draws an explanation: each side's packets on one time axis, above a strip that says what it waited for."""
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
from matplotlib.ticker import FuncFormatter
from matplotlib.typing import LineStyleType

from ...experiments.values.axes import RTT
from ...testbed.traces import Packet
from ..figures.lettering import POINTS, height_inches, inches, wrapped
from ..figures.marks import plain
from ..summaries.labels import warning_line
from .breakdown import Traced
from .explanation import Explanation
from .timeline import Event, Part

_WIDTH_INCHES, _PANEL_INCHES = 7.0, 1.75
# Okabe and Ito's colours, with hatching where they would be alike in grey.
_PARTS = {
    Part.SETUP: ("#BBBBBB", ""),
    Part.ROUND_TRIPS: ("#0072B2", ""),
    Part.REQUEST: ("#56B4E9", ""),
    Part.WINDOW: ("#E69F00", "////"),
    Part.WIRE: ("#009E73", ""),
    Part.COMPUTING: ("#000000", ""),
    Part.RECOVERY: ("#CC79A7", "...."),
    Part.TIMEOUTS: ("#D55E00", "xxxx"),
}
# The colour, the width and the dashes.
_KINDS: dict[str, tuple[str, float, LineStyleType]] = {
    "ACK": ("#BBBBBB", 0.4, "-"),
    "data": ("#0072B2", 0.7, "-"),
    "sent again": ("#D55E00", 1.1, "-"),
    "lost": ("#000000", 0.7, ":"),
}
_STRIP = (-0.47, 0.16)


def packet_table(explained: Explanation) -> pd.DataFrame:
    rows = [
        (
            name,
            "client" if p.is_up else "server",
            kind,
            p.sent_ns / 1e6,
            p.arrived_ns and p.arrived_ns / 1e6,
            p.frame_bytes,
        )
        for name, side in zip(explained.names, explained.sides, strict=True)
        for kind, p in sorted(_packets(side.typical), key=lambda pair: pair[1].sent_ns)
    ]
    return pd.DataFrame(rows, columns=["panel", "from", "kind", "sent_ms", "arrived_ms", "frame_bytes"])


def packet_figure(explained: Explanation) -> Figure:
    samples = [side.typical for side in explained.sides]
    title = wrapped(
        f"{explained.title} {warning_line(explained.warning_labels)}".strip(), _WIDTH_INCHES - 0.15
    )
    height = _PANEL_INCHES * len(samples) + height_inches(title) + 0.85
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(title)
    end_ms = 1.02 * max(sample.row["ttlb_ms"] for sample in samples)
    panels = [figure.add_subplot(len(samples), 1, index + 1) for index in range(len(samples))]
    for axes, name, sample in zip(panels, explained.names, samples, strict=True):
        handshake_ms, ttlb_ms = sample.row["handshake_ms"], sample.row["ttlb_ms"]
        told = f"{name}: handshake {handshake_ms:,.1f} ms, last byte {ttlb_ms:,.1f} ms"
        axes.set_title(wrapped(told, _WIDTH_INCHES - 0.8), loc="left")
        axes.set(
            xlim=(0, end_ms), ylim=(_STRIP[0] - 0.03, 1.3), yticks=[0, 1], yticklabels=["client", "server"]
        )
        axes.xaxis.set_major_formatter(FuncFormatter(plain))
        axes.grid(axis="x", visible=False)
        _draw_packets(axes, sample)
        _draw_strip(axes, sample)
        _label_bursts(axes, sample, end_ms)
    panels[-1].set_xlabel("Time since connect() (ms)")
    kinds = {kind for sample in samples for kind, _ in _packets(sample)}
    parts = {span.part for sample in samples for span in sample.spans("ttlb")}
    handles = [
        *(
            Line2D([], [], color=c, linewidth=1, linestyle=d, label=k)
            for k, (c, _, d) in _KINDS.items()
            if k in kinds
        ),
        *(
            Patch(facecolor=c, hatch=h, edgecolor="white", label=p.value)
            for p, (c, h) in _PARTS.items()
            if p in parts
        ),
    ]
    figure.legend(handles=handles, ncols=4, loc="outside lower center")
    return figure


def _packets(sample: Traced) -> Iterator[tuple[str, Packet]]:
    """Each with its kind. One that did not arrive was lost if a later one did, and else was on its way."""
    for events in sample.timeline.events.values():
        last_ns = max((e.packet.sent_ns for e in events if e.packet.arrived_ns), default=0)
        for event in events:
            packet = event.packet
            if packet.sent_ns > sample.ns("ttlb"):
                break
            if packet.arrived_ns:
                yield "sent again" if event.is_repeat else "data" if packet.data_bytes else "ACK", packet
            elif packet.sent_ns < last_ns:
                yield "lost", packet


def _draw_packets(axes: Axes, sample: Traced) -> None:
    lines: dict[str, list[list[tuple[float, float]]]] = {kind: [] for kind in _KINDS}
    for kind, packet in _packets(sample):
        start = packet.sent_ns / 1e6, 0 if packet.is_up else 1
        halfway = start[0] + sample.cell[RTT] / 4e6, 0.5
        lines[kind].append([start, (packet.arrived_ns / 1e6, 1 - start[1]) if packet.arrived_ns else halfway])
    for kind, (color, width, dashes) in _KINDS.items():
        axes.add_collection(LineCollection(lines[kind], colors=color, linewidths=width, linestyles=dashes))
    axes.plot([end[0] for _, end in lines["lost"]], [0.5] * len(lines["lost"]), "kx", zorder=3)


def _draw_strip(axes: Axes, sample: Traced) -> None:
    runs = [(part, list(spans)) for part, spans in groupby(sample.spans("ttlb"), lambda span: span.part)]
    for part, (color, hatch) in _PARTS.items():
        own = [(s[0].start_ns / 1e6, (s[-1].end_ns - s[0].start_ns) / 1e6) for p, s in runs if p is part]
        axes.broken_barh(own, _STRIP, facecolor=color, hatch=hatch, edgecolor="white", linewidth=0)


def _label_bursts(axes: Axes, sample: Traced, end_ms: float) -> None:
    """Names each flight, and marks where a window held the rest back, as far as there is room."""
    ms_an_inch = end_ms / (_WIDTH_INCHES - 0.6)
    for is_up, height in ((True, -0.17), (False, 1.13)):
        free_ms = 0.0
        for at_ms, text in _bursts(sample, is_up):
            if at_ms >= free_ms:
                width_ms = (inches(text) * (POINTS - 1) / POINTS + 0.05) * ms_an_inch
                axes.text(
                    max(free_ms, min(at_ms, end_ms - width_ms)), height, text, va="center", size=POINTS - 1
                )
                free_ms = at_ms + width_ms


def _bursts(sample: Traced, is_up: bool) -> Iterator[tuple[float, str]]:
    bursts: list[tuple[bool, list[Event]]] = []
    for event in sample.timeline.events[is_up]:
        packet = event.packet
        if not packet.data_bytes or event.is_repeat or packet.sent_ns > sample.ns("ttlb"):
            continue
        before_ns = bursts[-1][1][-1].packet.sent_ns if bursts else -1
        if not bursts or packet.sent_ns - before_ns > sample.cell[RTT] / 4:
            last = sample.timeline.last_arrival(not is_up, packet.sent_ns)
            bursts.append((not bursts or bool(last and last.news and last.news.at_ns > before_ns), []))
        bursts[-1][1].append(event)
    for index, (is_flight, events) in enumerate(bursts):
        is_held = index + 1 < len(bursts) and not bursts[index + 1][0]
        count = f"{len(events)}{', window full' * is_held}"
        first = events[0].packet
        name = _flight_name(sample, first)
        yield first.sent_ns / 1e6, (f"{name}: {count}" if len(events) > 1 else name) if is_flight else count


def _flight_name(sample: Traced, first: Packet) -> str:
    if first.offset == 0:
        return "SYN" if first.is_up else "SYN-ACK"
    if first.is_up:
        last = sample.timeline.last_arrival(False, sample.ns("handshake"))
        is_last = last is not None and last.news is not None and first.sent_ns >= last.news.at_ns
        return (
            ("Finished, request" if sample.row["ttlb_ms"] > sample.row["handshake_ms"] else "Finished")
            if is_last
            else "hello"
        )
    return "handshake" if first.offset <= sample.row["handshake_bytes_down"] else "response"
