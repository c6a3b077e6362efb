"""This module explains a page's time against its baseline's, by what lies on the critical path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import emulation_notes, padded_chain_keys
from ...experiments.statistics.estimates import increase
from ...experiments.trials.timeouts import serialisation_s
from ...experiments.values.axes import BANDWIDTH
from ...testbed.page_load import PagePhase
from ..summaries.cell_names import join_as_prose
from ..summaries.comparison import Comparison
from ..summaries.text_table import Column, TextTable, format_margins
from .explanation import name_sides, time_change_phrase, uncertainty_phrase
from .page_breakdown import PageBreakdown, break_down_pages

# A page that needs the link for this share of its time is bound by bandwidth.
_BANDWIDTH_BOUND_SHARE = 0.75


@dataclass(frozen=True)
class PageExplanation:
    """A `PageExplanation` says in words and in a table why a page's time differs from its baseline's."""

    title: str
    sides: Sequence[PageBreakdown]
    """The baseline's breakdown comes first, if the cell has a baseline, and the cell's own comes last."""
    names: Sequence[str]
    warnings: list[str]
    figure_warning: str

    def sentences(self) -> list[str]:
        total = f"On average, the page takes {self.sides[-1].mean_ms().value:,.1f} ms."
        if len(self.sides) > 1:
            rise = increase(self.sides[1].mean_ms(), self.sides[0].mean_ms())
            total = f"On average, the page takes {time_change_phrase(rise.value)}{uncertainty_phrase(rise)}."
        return [total, *map(self._describe_handshakes, self.names, self.sides), *self.describe_shared_link()]

    def _describe_handshakes(self, name: str, side: PageBreakdown) -> str:
        load = side.median_load
        count, setup_ms = load.critical_handshakes, load.phase_ms(PagePhase.SETUP)
        return (
            f"In the median load of {name}, {count} of {load.handshakes} handshakes "
            f"{'lies' if count == 1 else 'lie'} on the critical path, where "
            f"{'it takes' if count == 1 else 'they take'} "
            f"{load.phase_ms(PagePhase.HANDSHAKE):,.1f} ms"
            + f" after {setup_ms:,.1f} ms of TCP set-up" * bool(setup_ms)
            + "."
        )

    def describe_differences(self) -> Iterator[str]:
        """Yields a sentence on the phases whose mean differs from the baseline's, where that is resolved."""
        old, new = self.sides
        if self._link_share >= _BANDWIDTH_BOUND_SHARE:
            return
        rises = {phase: increase(new.mean_ms(phase), old.mean_ms(phase)) for phase in PagePhase}
        ranked = sorted(rises.items(), key=lambda item: -abs(item[1].value))
        least_ms = 0.1 * abs(ranked[0][1].value)
        if parts := [
            f"{r.value:+,.1f} ms in {p.value}"
            for p, r in ranked
            if r.excludes_zero and abs(r.value) >= least_ms
        ]:
            load = new.median_load
            yield (
                f"The critical path, which has {load.critical_handshakes} of the {load.handshakes} "
                "handshakes "
                f"in the median load, averages {join_as_prose(parts)}."
            )

    @property
    def _link_share(self) -> float:
        """The share of the page's time that the link needs for the responses alone."""
        if (cell := self.sides[-1].cell).mixed:
            return 0
        return 1000 * serialisation_s(cell, 0, cell.workload.response_bytes) / self.sides[-1].mean_ms().value

    def describe_shared_link(self) -> Iterator[str]:
        """Yields what the handshakes cost by sharing the link, which the critical path shows as downloads."""
        if self._link_share >= _BANDWIDTH_BOUND_SHARE:
            yield (
                f"The responses alone need the link for {self._link_share:.0%} of the page's time, so "
                "bytes decide "
                "it, and a longer handshake is mostly a wait in the link's queue."
            )
        old, new = (side.median_load for side in (self.sides[0], self.sides[-1]))
        if (
            more_bytes := new.handshake_bytes_down - old.handshake_bytes_down
        ) >= 100 * new.handshakes and not self.sides[-1].cell.mixed:
            wire_ms = 8000 * more_bytes / self.sides[-1].cell[BANDWIDTH]
            yield (
                f"All handshakes together bring {more_bytes:,} bytes more, which take the link "
                f"{wire_ms:,.1f} ms "
                "and delay any response that is behind them."
            )

    def tables(self) -> list[TextTable]:
        phases = [phase for phase in PagePhase if any(side.mean_ms(phase).value for side in self.sides)]
        means = [[side.mean_ms(phase) for phase in (*phases, None)] for side in self.sides]
        rows = [*(phase.value for phase in phases), "time to last byte"]
        columns = [Column("ms on the critical path", rows, is_numeric=False)]
        for name, side_means in zip(self.names, means, strict=True):
            texts = [f"{m.value:,.1f}" + ("" if isnan(m.lo) else f" {format_margins(m)}") for m in side_means]
            columns.append(Column(name, texts))
        if len(means) > 1:
            differences = (new.value - old.value for old, new in zip(*means, strict=True))
            columns.append(Column("difference", [f"{ms:+z,.1f}" for ms in differences]))
        notes = [
            f"{name}: the mean of {len(side.loads)} loads"
            + f", without {side.failures} that failed" * bool(side.failures)
            + ", with 95% intervals."
            + " Its certificates are padded." * bool(padded_chain_keys(side.cell))
            for name, side in zip(self.names, self.sides, strict=True)
        ]
        return [
            TextTable(columns, [*notes, *emulation_notes([side.cell for side in self.sides])], self.warnings)
        ]


def explain_page(comparison: Comparison, cell: Cell) -> PageExplanation | str:
    """Explains a page against its baseline. If it cannot be explained, the reason is returned instead."""
    found = break_down_pages(comparison, list(dict.fromkeys([comparison.baseline_or_self(cell), cell])))
    if isinstance(reason := found[cell], str):
        return reason
    sides = [side for side in found.values() if not isinstance(side, str)]
    title, names = name_sides(comparison, [side.cell for side in sides])
    return PageExplanation(
        title, sides, names, comparison.warnings_about(found), comparison.figure_warning(found)
    )
