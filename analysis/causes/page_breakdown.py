"""This module splits a page's time along the critical paths of its loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...experiments.cells.cell import Cell
from ...experiments.statistics.estimates import Estimate, mean
from ...testbed.page_load import PageLoad, PagePhase, PathSpan
from ..summaries.comparison import Comparison
from ..summaries.summary_row import interval_columns, round_estimate
from .bias import why_biased

_MAX_LOADS = 100


@dataclass(frozen=True)
class TimedLoad:
    """A `TimedLoad` is one complete load of a page, with its critical path."""

    load: PageLoad
    path: list[PathSpan]

    @property
    def ttlb_ms(self) -> float:
        return self.path[-1].end_ns / 1e6

    @property
    def critical_handshakes(self) -> int:
        return sum(span.phase is PagePhase.HANDSHAKE for span in self.path)

    def phase_ms(self, phase: PagePhase | None) -> float:
        return sum(span.end_ns - span.start_ns for span in self.path if phase in (span.phase, None)) / 1e6

    @property
    def handshake_bytes_down(self) -> int:
        return sum(connection.handshake_bytes_down or 0 for connection in self.load.connections)

    @property
    def handshakes(self) -> int:
        return sum(connection.handshake_ns is not None for connection in self.load.connections)


@dataclass(frozen=True)
class PageBreakdown:
    """A `PageBreakdown` holds the complete loads among a cell's first samples."""

    cell: Cell
    loads: Sequence[TimedLoad]
    failures: int

    @cached_property
    def median_load(self) -> TimedLoad:
        return sorted(self.loads, key=lambda load: load.ttlb_ms)[(len(self.loads) - 1) // 2]

    def mean_ms(self, phase: PagePhase | None = None) -> Estimate:
        """Returns the mean time of one phase on the critical path, or with no phase that of the whole."""
        return mean([load.phase_ms(phase) for load in self.loads])

    @property
    def columns(self) -> dict[str, object]:
        columns: dict[str, object] = {"averaged": len(self.loads)}
        for phase in (None, *PagePhase):
            name = f"critical_{phase.name.lower()}_ms" if phase else "ttlb_ms"
            columns |= interval_columns(name, round_estimate(self.mean_ms(phase)))
        return columns | {"critical_handshakes": self.median_load.critical_handshakes, "not_explained": ""}


def break_down_pages(comparison: Comparison, cells: Sequence[Cell]) -> dict[Cell, PageBreakdown | str]:
    """Returns the breakdown of each cell that loads a page, or the reason why it has none."""
    results, found = comparison.results, dict[Cell, PageBreakdown | str]()
    stored = results.page_loads_of(cells, _MAX_LOADS)
    for cell in cells:
        if not (page := cell.page):
            continue
        samples = comparison.summaries[cell].samples
        positions = range(len(results.measured))[results.rows[cell]][:_MAX_LOADS]
        succeeded = [
            at for at, is_ok in zip(positions, samples.reached_stage_mask("ttlb"), strict=False) if is_ok
        ]
        loads = [stored[at] for at in succeeded if at in stored and stored[at].is_complete]
        if bias := why_biased(samples, _MAX_LOADS):
            found[cell] = bias
        elif not loads:
            found[cell] = (
                "it has no load that succeeded: finish the run with --resume, or restore connections/"
            )
        else:
            timed = [TimedLoad(load, load.critical_path(page)) for load in loads]
            found[cell] = PageBreakdown(cell, timed, len(positions) - len(succeeded))
    return found
