"""The figures of a sweep that declares none, chosen from the axes that vary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.figures import Figure
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values.axes import CHAIN, CLIENT_CHAIN, PAYLOAD, TOP_LEVEL_AXES, Axis
from ..summaries.comparison import Comparison
from ..summaries.labels import Labels
from .charts import STYLES

_FEW_PANELS = 9


def usual_figures(comparison: Comparison) -> Iterator[Figure]:
    sweep, cells = comparison.results.sweep, comparison.cells
    payloads = [PAYLOAD.format(size) for size in sorted({cell[PAYLOAD] for cell in cells})]
    if compared := [cell for cell in cells if comparison.baselines.get(cell, cell) != cell]:
        yield replace(_overview("ttlb-increase", sweep, compared), increase="pct")
        yield from _map(sweep, compared)
        smallest = min(cell[PAYLOAD] for cell in compared)
        # A handshake does not know the payload, so one is enough. With none, it is all of the TTLB.
        if any(cell[PAYLOAD] for cell in compared):
            bars = _bars(
                "handshake-increase", sweep, [cell for cell in compared if cell[PAYLOAD] == smallest]
            )
            yield replace(
                bars,
                time="handshake",
                increase="ms",
                where={PAYLOAD.key: [PAYLOAD.format(smallest)]},
            )
    yield replace(_overview("ttlb", sweep, cells), percentiles=(50,))
    many = len({cell.comparison_key for cell in cells}) > 2 * _FEW_PANELS
    yield Figure("ttlb-cdf", "cdf", where={PAYLOAD.key: payloads[-1:]} if many else {})
    if payloads != ["0B"]:
        yield Figure("handshake-cdf", "cdf", "handshake", where={PAYLOAD.key: payloads[:1]})


def _overview(name: str, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    """Lines along the best axis. With few panels they show three percentiles, and with many the median."""
    if not (axes := _scales(cells)):
        return _bars(name, sweep, cells)
    labels = Labels(sweep, cells, [axes[0].key])
    profiles = len({labels.value("profile", cell) for cell in cells})
    panels = len({tuple(labels.value(k, cell) for k in labels.untold() if k != "profile") for cell in cells})
    figure = Figure(name, "line", x=(axes[0].key,))
    if panels * (1 if profiles == 1 else 3) <= _FEW_PANELS:
        return figure
    spare = [axis.key for axis in axes[1:] if profiles == 1 and _count(cells, axis) <= STYLES]
    return replace(figure, percentiles=(50,), color=tuple(spare[:1]))


def _bars(name: str, sweep: Sweep, cells: Sequence[Cell]) -> Figure:
    if settings := tuple(key for key in Labels(sweep, cells).untold() if key != "profile"):
        return Figure(name, "bar", x=settings, percentiles=(50,))
    return Figure(name, "bar", x=("profile",))


def _map(sweep: Sweep, cells: Sequence[Cell]) -> Iterator[Figure]:
    """Where lines would take many panels, a heat map shows all at a glance."""
    if len(axes := _scales(cells)) > 1 and len({cell.comparison_key for cell in cells}) > _FEW_PANELS:
        x, y = axes[0].key, axes[1].key
        rest = [key for key in Labels(sweep, cells, [x, y]).untold() if key != "profile"]
        yield Figure("ttlb-increase-map", "heatmap", increase="pct", x=(x,), y=(y,), panel=tuple(rest))


def _scales(cells: Sequence[Cell]) -> list[Axis[Any]]:
    """The numeric axes along which some cells differ in nothing else: the payload, then the longest."""

    def runs(axis: Axis[Any]) -> bool:
        others = [other for other in TOP_LEVEL_AXES if other is not axis]
        lines: dict[object, set[object]] = {}
        for cell in cells:
            line = cell.profile, cell.link_name, *(cell[other] for other in others)
            lines.setdefault(line, set()).add(cell[axis])
        return any(len(values - {None}) > 1 for values in lines.values())

    found = [axis for axis in (*TOP_LEVEL_AXES, CHAIN, CLIENT_CHAIN) if axis.unit and runs(axis)]
    return sorted(found, key=lambda axis: (axis is not PAYLOAD, -_count(cells, axis)))


def _count(cells: Sequence[Cell], axis: Axis[Any]) -> int:
    return len({cell[axis] for cell in cells})
