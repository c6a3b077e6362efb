"""Runs every set-up of the reproduction study, and prints a table for figure 2 and a table for figure 4."""

import json
from math import inf
from pathlib import Path

import numpy as np

from pqttlb.experiments.statistics.estimates import Estimate, increase_percent, percentile

from ..guest_jobs import run_missing_jobs
from ..output import Finding, print_table_header, print_table_row
from .setups import PROFILES, SETUPS, Series


def _ttlb_percentiles(pair: list[Series], percent: int) -> list[Estimate]:
    return [percentile(np.sort(series.ttlb_ms), percent) for series in pair]


def _format_medians(pair: list[Series]) -> str:
    return " / ".join(f"{median.value:,.0f}" for median in _ttlb_percentiles(pair, 50))


def _pq_increase_percent(pair: list[Series], percent: int) -> Estimate:
    classical, post_quantum = _ttlb_percentiles(pair, percent)
    return increase_percent(post_quantum, classical)


def run_study(folder: Path) -> list[Finding]:
    """Prints the two tables. The study has no targets to meet, so it returns no findings."""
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
            increases = (_pq_increase_percent(pair, percent) for percent in (50, 75, 90))
            texts = [f"{each.value:+.0f}% ({each.lo:+.0f} to {each.hi:+.0f})" for each in increases]
            failures = sum(series.ttlb_ms.count(inf) for series in pair)
            print_table_row(label, _format_medians(pair), *texts, str(failures))
    return []
