"""Runs the jobs of the link study, prints their results as Markdown tables, and draws their agreement."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from ..guest_jobs import run_missing_jobs
from ..output import Finding, print_table_header, print_table_row
from .agreement import MIN_TOLERANCE_MS, RELATIVE_TOLERANCE, BackendComparison, compare_backends
from .jobs import BACKENDS, FAULT_BY_SWEEP, JOBS, QUIC_SWEEPS, TCP_SWEEPS
from .probes import ProbeResult
from .sampling import CellSamples

T = TypeVar("T")

_COMPARISON_HEADINGS = ("Percentile", "netem, ms", "Relay, ms", "Allowed, ms", "Verdict")


def run_study(folder: Path) -> Iterator[Finding]:
    def load_job_records(record_type: Callable[..., T], backend: str, *jobs: str) -> list[T]:
        stored = (json.loads((folder / f"{job}.json").read_text())[backend] for job in jobs)
        return [record_type(**record) for records in stored for record in records]

    run_missing_jobs(f"{__package__}.jobs", dict.fromkeys(JOBS, ""), folder)
    passes: list[bool] = []
    for sweeps, picture in ((TCP_SWEEPS, "agreement.png"), (QUIC_SWEEPS, "quic-agreement.png")):
        netem, relay = (load_job_records(CellSamples, backend, *sweeps) for backend in BACKENDS)
        comparisons = compare_backends(netem, relay)
        passes += [comparison.passes for comparison in comparisons]
        print_table_header("Cell", *_COMPARISON_HEADINGS)
        for comparison in comparisons:
            _print_comparison("", comparison, "too fast" if comparison.passes else "FAILS")
        _draw_agreement(comparisons, netem, relay).savefig(folder / picture, dpi=130)

    print_table_header("Relay", *_COMPARISON_HEADINGS)
    for job, fault in FAULT_BY_SWEEP.items():
        for backend in ("relay", fault):
            (comparison,) = compare_backends(
                load_job_records(CellSamples, "netem", job), load_job_records(CellSamples, backend, job), [50]
            )
            passes.append(comparison.agrees == (backend == "relay"))
            _print_comparison(f"{backend}: ", comparison, "differs")

    print_table_header("Quantity", "Expected", "netem", "Relay", "Allowed", "Verdict")
    probe_results = (load_job_records(ProbeResult, backend, "probes", "hellos") for backend in BACKENDS)
    for on_netem, on_relay in zip(*probe_results, strict=True):
        passes.append(on_netem.passes and on_relay.passes)
        tolerance = min(on_netem.tolerance, on_relay.tolerance)
        numbers = (f"{n:.2f}" for n in (on_netem.expected, on_netem.measured, on_relay.measured, tolerance))
        print_table_row(on_netem.name, *numbers, "holds" if passes[-1] else "FAILS")
    print()
    yield Finding(f"{sum(passes)} of {len(passes)} rows are as they should be", all(passes))


def _print_comparison(prefix: str, row: BackendComparison, verdict_if_different: str) -> None:
    times = (f"{ms:,.1f}" for ms in (row.netem_ms, row.relay_ms, row.allowed_ms))
    verdict = "agrees" if row.agrees else verdict_if_different
    print_table_row(prefix + row.cell.name, f"p{row.percent}", *times, verdict)


def _draw_agreement(
    rows: list[BackendComparison], netem: list[CellSamples], relay: list[CellSamples]
) -> Figure:
    """Draws the backends' differences on steady links, and their CDFs on lossy and jittery links."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    steady = [row for row in rows if not row.cell.is_random]
    times_ms = [row.netem_ms for row in steady]
    x_ms = np.geomspace(min(times_ms) * 0.8, max(times_ms) * 1.2, 200)
    tolerance_ms = np.maximum(RELATIVE_TOLERANCE * x_ms, MIN_TOLERANCE_MS)
    left.fill_between(x_ms, -tolerance_ms, tolerance_ms, color="#E6E6E6", label="allowed")
    for too_fast, marker, label in ((False, "o", "a cell"), (True, "x", "a cell above the relay's top rate")):
        shown = [row for row in steady if row.cell.exceeds_relay_rate == too_fast]
        differences_ms = [row.relay_ms - row.netem_ms for row in shown]
        left.plot([row.netem_ms for row in shown], differences_ms, marker, markersize=4, label=label)
    left.set(xscale="log", xlabel="Median TTLB on netem (ms)", ylabel="Relay less netem (ms)")
    left.set(title="Links without loss or jitter", ylim=(-20, 20))
    left.legend(loc="lower left", frameon=False)

    for cells, style, color, backend in ((netem, "-", "#0072B2", "netem"), (relay, "--", "#D55E00", "relay")):
        for index, cell in enumerate(cell for cell in cells if cell.is_random):
            cdf, label = np.arange(1, len(cell.ttlb_ms) + 1) / len(cell.ttlb_ms), None if index else backend
            right.step(np.sort(cell.ttlb_ms), cdf, style, color=color, linewidth=1, label=label)
    right.set(xscale="log", xlabel="TTLB (ms)", ylabel="Share of connections")
    right.set(title="Lossy and jittery cells")
    right.legend(loc="lower right", frameon=False)
    return figure
