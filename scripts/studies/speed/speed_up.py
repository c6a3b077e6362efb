"""Runs the sweep `paper` at full speed, and measures its speed-up, its CPU and memory use, and its bias."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pqttlb.analysis import export, summary
from pqttlb.experiments import bench

from ..output import Finding
from .monitor import ResourceUsage, run_monitored
from .one_lane_run import SummaryRow, join_with_one_lane_run, measure_one_lane_run, ttlb_bias

_MIN_SPEED_UP, _MIN_GAIN = 100, 1.5
_MAX_BIAS_BY_PERCENTILE = {50: 0.01, 90: 0.03}
_MAX_RESIDENT_MIB = 1024


def run_study(folder: Path, against: Path | None) -> Iterator[Finding]:
    results = folder / "full"
    usage = run_monitored("paper", results)
    samples = export(results)
    total_ttlb_s = float(samples["ttlb_ms"].sum()) / 1000
    speed_up = total_ttlb_s / usage.wall_s
    text = f"speed-up {speed_up:.0f}: {total_ttlb_s / 3600:.1f} h of TTLB in {usage.wall_s:.0f} s"
    yield Finding(text, speed_up >= _MIN_SPEED_UP)
    if against:
        yield from _comparison_findings(folder, against, usage.wall_s)
    yield from _cpu_findings(usage, len(samples), total_ttlb_s)
    yield _floor_finding(samples["profile"].value_counts(), usage)
    yield _memory_finding([size / 2**20 for size in usage.resident_bytes])
    yield from _warning_findings(results)
    measure_one_lane_run(folder)
    yield Finding("with one lane, and in that run:")
    for name, cell in join_with_one_lane_run(folder, results):
        yield _bias_finding(name, cell)


def _comparison_findings(folder: Path, against: Path, wall_s: float) -> Iterator[Finding]:
    other_s = run_monitored("paper", folder / "other", pqttlb=against).wall_s
    text = f"the other release took {other_s:.0f} s, or {other_s / wall_s:.2f} times as long"
    yield Finding(text, other_s / wall_s >= _MIN_GAIN)
    ours, theirs = (
        json.loads((folder / name / "manifest.json").read_text())["hosts"][0]["relay_top_bps"]
        for name in ("full", "other")
    )
    text = f"the relay's top rate: {ours / 1e6:.0f} Mbit/s, and {theirs / 1e6:.0f} in the other release"
    yield Finding(text, ours / theirs >= _MIN_GAIN)


def _floor_finding(counts: "pd.Series[int]", usage: ResourceUsage) -> Finding:
    """Adds up the handshakes in memory and the relay's time in the kernel, which runs both ends' TCP."""
    rates, samples = bench("paper").set_index("profile"), int(counts.sum())
    handshakes_s = float((counts * (1 / rates["client_per_second"] + 1 / rates["server_per_second"])).sum())
    floor_s = (handshakes_s + usage.relay_kernel_s) / len(os.sched_getaffinity(0))
    return Finding(
        f"handshakes take {1000 * handshakes_s / samples:.2f} ms a sample, and the relay's system calls "
        f"{1000 * usage.relay_kernel_s / samples:.2f}: those would allow a run of {floor_s:.0f} s"
    )


def _cpu_findings(usage: ResourceUsage, samples: int, total_ttlb_s: float) -> Iterator[Finding]:
    # The keep-awake process runs at idle priority, so its CPU time is not a cost of the run.
    cpu_s = {role: used_s for role, used_s in usage.cpu_s_by_role.items() if role != "keep-awake"}
    total_s, cpus = sum(cpu_s.values()), len(os.sched_getaffinity(0))
    by_role = ", ".join(f"{role} {1000 * used_s / samples:.2f}" for role, used_s in cpu_s.items())
    yield Finding(f"CPU a sample: {1000 * total_s / samples:.2f} ms ({by_role})")
    yield Finding(
        f"CPU a packet, of {usage.packets_sent:,}: {1e6 * total_s / usage.packets_sent:.1f} µs, "
        f"{1e6 * cpu_s.get('relay', 0) / usage.packets_sent:.1f} of them in the relay"
    )
    yield Finding(
        f"that allows a speed-up of {total_ttlb_s * cpus / total_s:.0f} on {cpus} CPUs, "
        f"of which the run had {total_s / cpus / usage.wall_s:.0%}"
    )


def _memory_finding(resident_mib: list[float]) -> Finding:
    peaks = ", ".join(f"{max(resident_mib[: len(resident_mib) * n // 4]):.0f}" for n in (1, 2, 3, 4))
    text = f"peak memory by each quarter of the run: {peaks} MiB"
    return Finding(text, max(resident_mib) < _MAX_RESIDENT_MIB)


def _warning_findings(results: Path) -> Iterator[Finding]:
    cells = summary(results)
    distorted = int(cells["distorted"].str.contains("p50|p90").sum())
    yield Finding(f"{distorted} of {len(cells)} cells lose a p50 or a p90 to distortion", distorted == 0)
    for warning, count in Counter(text for text in map(str, cells["warnings"]) if text).items():
        yield Finding(f"{count} with: {warning}")


def _bias_finding(name: str, cell: SummaryRow) -> Finding:
    """A lossless cell must be close to the reference. A lossy cell's intervals need only overlap with it."""
    biases = {percent: ttlb_bias(cell, percent) for percent in _MAX_BIAS_BY_PERCENTILE}
    if cell["loss"]:
        agrees = all(
            cell[f"ttlb_p{percent}_ms_lo{first}"] <= cell[f"ttlb_p{percent}_ms_hi{second}"]
            for percent in biases
            for first, second in (("", "_ref"), ("_ref", ""))
        )
    else:
        agrees = all(abs(biases[percent][0]) <= limit for percent, limit in _MAX_BIAS_BY_PERCENTILE.items())
    return Finding(f"{name}: {', '.join(text for _, text in biases.values())}", agrees)
