"""Runs the set-ups of the reproduction study, and prints the tables for figures 2, 4, 5 and 6."""

import json
from math import inf
from pathlib import Path

import numpy as np

from pqttlb.experiments.statistics.estimates import Estimate, increase_percent, percentile

from ..guest_jobs import run_missing_jobs
from ..output import Finding, print_table_header, print_table_row
from .jitter_setups import JITTER_SETUPS
from .setups import PROFILES, SETUPS, Series

# Each heading maps to the server's `nstat` counters whose sum it shows, as a mean over the connections.
_COUNTERS_BY_HEADING = {
    "Retransmissions": ("TcpRetransSegs",),
    "Recoveries": ("TcpExtTCPSackRecovery",),
    "HyStart exits": ("TcpExtTCPHystartTrainDetect", "TcpExtTCPHystartDelayDetect"),
}


def _ttlb_percentiles(pair: list[Series], percent: int) -> list[Estimate]:
    return [percentile(np.sort(series.ttlb_ms), percent) for series in pair]


def _format_medians(pair: list[Series]) -> str:
    return " / ".join(f"{median.value:,.0f}" for median in _ttlb_percentiles(pair, 50))


def _pq_increase_percent(pair: list[Series], percent: int) -> Estimate:
    classical, post_quantum = _ttlb_percentiles(pair, percent)
    return increase_percent(post_quantum, classical)


def _format_increase(pair: list[Series], percent: int) -> str:
    increase = _pq_increase_percent(pair, percent)
    return f"{increase.value:+z.0f}% ({increase.lo:+z.0f} to {increase.hi:+z.0f})"


def _format_failures(pair: list[Series]) -> str:
    return str(sum(series.ttlb_ms.count(inf) for series in pair))


def run_study(folder: Path, part: str | None) -> list[Finding]:
    """Prints the tables of one part, or of both. The study has no targets, so it returns no findings."""
    if part != "jitter":
        _study_figures_2_and_4(folder)
    if part != "no-jitter":
        _study_jittery_link(folder)
    return []


def _study_figures_2_and_4(folder: Path) -> None:
    run_missing_jobs(f"{__package__}.setups", {name: setup.kernel for name, setup in SETUPS.items()}, folder)
    rows = {
        setup.label: {
            point: [Series(**stored[profile]) for profile in PROFILES]
            for point, stored in json.loads((folder / f"{name}.json").read_text()).items()
        }
        for name, setup in SETUPS.items()
    }
    print_table_header("Set-up", "Window, segments", "100 KiB, ms", "Increase", "200 KiB, ms", "Increase")
    for label, row in rows.items():
        texts = [" / ".join(str(series.cwnd_segments or "–") for series in row["figure-2 200"])]
        for pair in (row["figure-2 100"], row["figure-2 200"]):
            texts += _format_medians(pair), f"{_pq_increase_percent(pair, 50).value:+.1f}%"
        print_table_row(label, *texts)
    print_table_header("Set-up", "p50, ms", "Increase at p50", "at p75", "at p90", "Failures")
    for label, row in rows.items():
        if pair := row.get("figure-4"):
            increases = [_format_increase(pair, percent) for percent in (50, 75, 90)]
            print_table_row(label, _format_medians(pair), *increases, _format_failures(pair))


def _study_jittery_link(folder: Path) -> None:
    """Prints figure 6's p80, figure 5's last point, and the counters of the post-quantum connections."""
    kernels = {name: setup.kernel for name, setup in JITTER_SETUPS.items()}
    run_missing_jobs(f"{__package__}.jitter_setups", kernels, folder)
    print_table_header(
        "Set-up", "p80, ms", "Increase at p50", "at p75", "at p90", *_COUNTERS_BY_HEADING, "Failures"
    )
    for name, setup in JITTER_SETUPS.items():
        stored = json.loads((folder / f"{name}.json").read_text())
        _, post_quantum = pair = [Series(**stored[profile]) for profile in PROFILES]
        _, p80 = _ttlb_percentiles(pair, 80)
        print_table_row(
            setup.label,
            f"{p80.value:,.0f} ({p80.lo:,.0f} to {p80.hi:,.0f})",
            *(_format_increase(pair, percent) for percent in (50, 75, 90)),
            *(_format_mean_count(post_quantum, counters) for counters in _COUNTERS_BY_HEADING.values()),
            _format_failures(pair),
        )


def _format_mean_count(series: Series, counters: tuple[str, ...]) -> str:
    return f"{sum(series.server_counters[name] for name in counters) / len(series.ttlb_ms):.2f}"
