"""This module draws the waterfalls of a page's median loads: a row for each request, along time."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Iterator

import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ...testbed.page_load import PagePhase
from ..figures.text_metrics import text_height, wrap_text
from ..figures.ticks import format_tick
from .page_breakdown import PageBreakdown
from .page_explanation import PageExplanation

_WIDTH_INCHES, _ROW_INCHES, _PANEL_LIMITS_INCHES = 7.0, 0.045, (1.2, 3.6)
_COLORS = dict(zip(PagePhase, ("#777777", "#D55E00", "#56B4E9", "#0072B2"), strict=True))
_OFF_PATH_OPACITY = 0.4
_COLUMNS = ["request", "origin", "connection", "phase", "start_ms", "end_ms", "is_critical"]


def _bars(side: PageBreakdown) -> Iterator[tuple[int, int, int, str, float, float, bool]]:
    """Yields a row of `_COLUMNS` for each phase. A handshake is in the row of the request that needed it."""
    load, path = side.median_load.load, side.median_load.path
    critical_requests = {span.request for span in path}
    critical_connections = {span.connection for span in path if span.phase is PagePhase.HANDSHAKE}
    for index, connection in enumerate(load.connections):
        start_ns, setup_ns = connection.start_ns, connection.connect_ns or 0
        is_critical = index in critical_connections
        bars = [(connection.opened_for, PagePhase.SETUP, start_ns, start_ns + setup_ns, is_critical)]
        end_ns = start_ns + (connection.handshake_ns or 0)
        bars.append((connection.opened_for, PagePhase.HANDSHAKE, start_ns + setup_ns, end_ns, is_critical))
        for number, (carrier, sent_ns, first_ns, last_ns) in enumerate(load.requests):
            if carrier == index and sent_ns is not None and first_ns and last_ns:
                bars.append((number, PagePhase.FIRST_BYTE, sent_ns, first_ns, number in critical_requests))
                bars.append((number, PagePhase.DOWNLOAD, first_ns, last_ns, number in critical_requests))
        for number, phase, from_ns, to_ns, is_on_path in bars:
            if to_ns > from_ns:
                yield (
                    number + 1,
                    connection.origin + 1,
                    index + 1,
                    phase.value,
                    from_ns / 1e6,
                    to_ns / 1e6,
                    is_on_path,
                )


def waterfall_frame(explanation: PageExplanation) -> pd.DataFrame:
    sides = zip(explanation.names, explanation.sides, strict=True)
    return pd.DataFrame(
        [(name, *bar) for name, side in sides for bar in _bars(side)], columns=["panel", *_COLUMNS]
    )


def draw_waterfalls(explanation: PageExplanation) -> Figure:
    loads = [side.median_load for side in explanation.sides]
    note = "Each panel is the median load. The critical path is in full colour."
    title = wrap_text(
        f"{explanation.title} {note} {explanation.figure_warning}".strip(), _WIDTH_INCHES - 0.15
    )
    rows, (least, most) = max(len(load.load.requests) for load in loads), _PANEL_LIMITS_INCHES
    height = (min(max(least, _ROW_INCHES * rows), most) + 0.4) * len(loads) + text_height(title) + 0.6
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(title)
    for index, (name, side, load) in enumerate(zip(explanation.names, explanation.sides, loads, strict=True)):
        axes, bars = figure.add_subplot(len(loads), 1, index + 1), pd.DataFrame(_bars(side), columns=_COLUMNS)
        heading = (
            f"{name}: last byte {load.ttlb_ms:,.1f} ms, {load.critical_handshakes} of {load.handshakes} "
            "handshakes"
        )
        axes.set_title(wrap_text(f"{heading} on the critical path", _WIDTH_INCHES - 0.8), loc="left")
        colors = [
            to_rgba(_COLORS[PagePhase(phase)], 1 if is_critical else _OFF_PATH_OPACITY)
            for phase, is_critical in zip(bars["phase"], bars["is_critical"], strict=True)
        ]
        axes.barh(bars["request"], bars["end_ms"] - bars["start_ms"], left=bars["start_ms"], color=colors)
        axes.set(
            xlim=(0, 1.02 * max(each.ttlb_ms for each in loads)), ylim=(rows + 0.7, 0.3), ylabel="Request"
        )
        axes.set_xlabel("Time since the client began (ms)" * (index == len(loads) - 1))
        axes.xaxis.set_major_formatter(format_tick)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y", visible=False)
    phases = [phase for phase in PagePhase if any(side.mean_ms(phase).value for side in explanation.sides)]
    handles = [Patch(facecolor=_COLORS[phase], label=phase.value) for phase in phases]
    figure.legend(handles=handles, ncols=len(handles), loc="outside lower center")
    return figure
