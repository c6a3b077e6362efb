"""The published experiment at full speed: what it gains, what it costs, and whether its numbers move."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pqttlb.analysis import export, summary

from .line import Line
from .reference import beside_reference, measure_reference, shift
from .watch import Watch, watched_run

_LEAST_SPEED_UP = 100
_ALLOWED = {50: 0.01, 90: 0.03}
_MIB = 2**20


def speed(folder: Path) -> Iterator[Line]:
    results = folder / "full"
    watch = watched_run("paper", results)
    samples = export(results)
    serial_s = float(samples["ttlb_ms"].sum()) / 1000
    yield Line(
        f"speed-up {serial_s / watch.wall_s:.0f}: {serial_s / 3600:.1f} h of TTLB in {watch.wall_s:.0f} s",
        serial_s / watch.wall_s >= _LEAST_SPEED_UP,
    )
    yield from _costs(watch, len(samples), serial_s)
    yield from _memory(watch)
    yield from _warnings(results)
    measure_reference(folder)
    yield Line("with one lane, and in that run:")
    for name, cell in beside_reference(folder, results):
        yield _agreement(name, cell)


def _costs(watch: Watch, samples: int, serial_s: float) -> Iterator[Line]:
    # Its threads only fill time that nothing else wants.
    cpu_s = {role: s for role, s in watch.cpu_s.items() if role != "keep-awake"}
    total_s, cpus = sum(cpu_s.values()), len(os.sched_getaffinity(0))
    by_role = ", ".join(f"{role} {1000 * s / samples:.2f}" for role, s in cpu_s.items())
    yield Line(f"CPU a sample: {1000 * total_s / samples:.2f} ms ({by_role})")
    yield Line(
        f"CPU a packet, of {watch.packets:,}: {1e6 * total_s / watch.packets:.1f} µs, "
        f"{1e6 * cpu_s.get('relay', 0) / watch.packets:.1f} of them in the relay"
    )
    yield Line(
        f"that allows a speed-up of {serial_s * cpus / total_s:.0f} on {cpus} CPUs, "
        f"of which the run had {total_s / cpus / watch.wall_s:.0%}"
    )


def _memory(watch: Watch) -> Iterator[Line]:
    looks = watch.memory_bytes
    quarters = ", ".join(f"{max(looks[: len(looks) * n // 4]) / _MIB:.0f}" for n in (1, 2, 3, 4))
    yield Line(f"peak memory by each quarter of the run: {quarters} MiB", max(looks) < 1024 * _MIB)


def _warnings(results: Path) -> Iterator[Line]:
    cells = summary(results)
    warnings, lost = cells["warnings"], int(cells["distorted"].str.contains("p50|p90").sum())
    yield Line(f"{lost} of {len(cells)} cells lose a p50 or a p90 to distortion", lost == 0)
    for warning, cells in Counter(text for text in map(str, warnings) if text).items():
        yield Line(f"{cells} with: {warning}")


def _agreement(name: str, cell: Any) -> Line:  # noqa: ANN401
    shifts = {percent: shift(cell, percent) for percent in _ALLOWED}
    if cell["loss"]:
        met = all(
            cell[f"ttlb_p{percent}_ms_lo{one}"] <= cell[f"ttlb_p{percent}_ms_hi{other}"]
            for percent in _ALLOWED
            for one, other in (("", "_alone"), ("_alone", ""))
        )
    else:
        met = all(abs(shifts[percent][0]) <= allowed for percent, allowed in _ALLOWED.items())
    return Line(f"{name}: {', '.join(words for _, words in shifts.values())}", met)
