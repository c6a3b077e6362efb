"""Turns what the units stored into tables, a picture and a verdict."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from markdown_table import print_heading, print_row

from .agreement import TOLERANCE, TOLERANCE_MS, Agreement, compare
from .reading import Reading
from .sampling import Sampled
from .units import BACKENDS, EXPOSURES, SWEEPS

T = TypeVar("T")


def judge(folder: Path) -> bool:
    """Prints Markdown, writes `agreement.png`, and tells whether everything passed."""

    def load(kind: Callable[..., T], units: Iterable[str], backend: str) -> list[T]:
        return [
            kind(**item)
            for unit in units
            for item in json.loads((folder / f"{unit}.json").read_text())[backend]
        ]

    netem, relay = (load(Sampled, SWEEPS, backend) for backend in BACKENDS)
    agreements = compare(netem, relay)
    print_heading("Cell", "Percentile", "netem, ms", "Relay, ms", "Allowed, ms", "Verdict")
    for found in agreements:
        print_row(
            found.cell.name,
            *_figures(found),
            "agrees" if found.agrees else "too fast" if found.passes else "FAILS",
        )
    _draw(agreements, netem, relay).savefig(folder / "agreement.png", dpi=130)

    caught: list[bool] = []
    print_heading("Relay", "Percentile", "netem, ms", "Relay, ms", "Allowed, ms", "Verdict")
    for fault, unit in EXPOSURES.items():
        for backend in ("relay", fault):
            (found,) = compare(load(Sampled, [unit], "netem"), load(Sampled, [unit], backend), percents=[50])
            caught.append(found.agrees == (backend == "relay"))
            print_row(
                f"{backend}: {found.cell.name}", *_figures(found), "agrees" if found.agrees else "differs"
            )

    readings = list(zip(*(load(Reading, ["probes", "hellos"], backend) for backend in BACKENDS), strict=True))
    print_heading("Quantity", "Expected", "netem", "Relay", "Allowed", "Verdict")
    for pair in readings:
        numbers = (
            pair[0].expected,
            pair[0].measured,
            pair[1].measured,
            min(reading.allowed for reading in pair),
        )
        print_row(
            pair[0].name, *(f"{n:.2f}" for n in numbers), "holds" if all(r.passes for r in pair) else "FAILS"
        )
    return all(caught) and all(
        found.passes for found in (*agreements, *(r for pair in readings for r in pair))
    )


def _figures(found: Agreement) -> list[str]:
    return [f"p{found.percent}", *(f"{ms:,.1f}" for ms in (found.netem_ms, found.relay_ms, found.allowed_ms))]


def _draw(agreements: list[Agreement], netem: list[Sampled], relay: list[Sampled]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    steady = [found for found in agreements if not found.cell.random]
    times = [found.netem_ms for found in steady]
    span = np.geomspace(min(times) * 0.8, max(times) * 1.2, 200)
    band = np.maximum(TOLERANCE * span, TOLERANCE_MS)
    left.fill_between(span, -band, band, color="#E6E6E6", label="allowed")
    for too_fast, marker, label in ((False, "o", "a cell"), (True, "x", "a cell above the relay's top rate")):
        points = [(f.netem_ms, f.relay_ms - f.netem_ms) for f in steady if f.cell.too_fast == too_fast]
        left.plot([x for x, _ in points], [y for _, y in points], marker, markersize=4, label=label)
    left.set(xscale="log", xlabel="Median TTLB on netem (ms)", ylabel="Relay less netem (ms)")
    left.set(title="Links without loss or jitter", ylim=(-20, 20))
    left.legend(loc="lower left", frameon=False)

    for cells, style, label in ((netem, "-", "netem"), (relay, "--", "relay")):
        for number, cell in enumerate(cell for cell in cells if cell.random):
            shares = np.arange(1, len(cell.ttlb_ms) + 1) / len(cell.ttlb_ms)
            color = "#0072B2" if label == "netem" else "#D55E00"
            right.step(
                np.sort(cell.ttlb_ms),
                shares,
                style,
                color=color,
                linewidth=1,
                label=None if number else label,
            )
    right.set(
        xscale="log", xlabel="TTLB (ms)", ylabel="Share of connections", title="Lossy and jittery cells"
    )
    right.legend(loc="lower right", frameon=False)
    return figure
