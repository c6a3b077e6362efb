"""Counts the false alarms of `pqttlb check` on unchanged runs, and its misses on deliberate changes.

Each repetition runs the sweep `gate` for a baseline, twice more unchanged (on a quiet host, and beside a
busy CPU), and then once for each deliberate change.
"""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import stdev
from typing import NamedTuple

from pqttlb.analysis import summary
from pqttlb.analysis.gate.check import check_results
from pqttlb.analysis.gate.formats import CHECK_FORMATS
from pqttlb.experiments import ResultWarning, run

from ..cpu_load import keep_cpus_busy
from ..output import Finding
from .faults import write_faulty_endpoint_script

_REPETITIONS, _REPETITIONS_WITH_CHANGES = 25, 20


class _InjectedChange(NamedTuple):
    """A `_InjectedChange` is a deliberate change to the sweep, with the verdict and the text that must report
    it.
    """

    overrides: Mapping[str, object]
    expected_text: str
    expected_verdict: str = "regression"


def _changes_by_name(endpoint_by_fault: Mapping[str, Path], repetition: int) -> dict[str, _InjectedChange]:
    side = ("client", "server")[repetition % 2]
    return {
        "a chain 200 bytes longer": _InjectedChange(
            {"tls.pq.chain": 8210}, "pq: it changed: chain_bytes 8010 → 8210"
        ),
        "a chain that crosses the initial window": _InjectedChange(
            {"tls.pq.chain": "11KiB"}, "past the initial window of 10 segments: one more round trip"
        ),
        "x25519 changed to X25519MLKEM768": _InjectedChange(
            {"tls.classical.group": "X25519MLKEM768"}, "classical: it changed: group x25519 → X25519MLKEM768"
        ),
        "1 ms more CPU, in the client and the server by turns": _InjectedChange(
            {"endpoint": endpoint_by_fault[f"SLOW_{side.upper()}"]},
            f"the {side}'s CPU for a handshake went from",
        ),
        "one connection in twenty fails": _InjectedChange(
            {"endpoint": endpoint_by_fault["FAILING"]}, "connections failed"
        ),
        "an improvement, from ML-DSA-44 to ECDSA": _InjectedChange(
            {"tls.pq.signature": "ECDSA-P256"}, "pq: improved: the server's flight shrank", "improvement"
        ),
    }


def _run_and_check(baseline: Path, folder: Path, overrides: Mapping[str, object]) -> tuple[str, str]:
    """Runs the sweep `gate`, checks it against the baseline, and returns the verdict and the report."""
    run("gate", out=folder, overrides=overrides)
    verdicts = check_results(folder, baseline, {}, {})
    (folder / "check.txt").write_text(report := CHECK_FORMATS["table"](verdicts))
    return verdicts.verdict, report


def _cpu_drift_finding(folder: Path) -> Finding:
    """Reports how much a handshake's CPU time varies between a baseline and an unchanged run."""
    ratios, scaled_ratios = list[float](), list[float]()
    for repetition in range(_REPETITIONS):
        old = summary(folder / f"{repetition}/baseline")
        for new in (summary(folder / f"{repetition}/{name}") for name in ("quiet", "busy")):
            for column in ("client_handshake_cpu_ms", "server_handshake_cpu_ms"):
                ratios += list(new[column] / old[column])
                scaled_ratios += list(new[column] / old[column] * old["yardstick_ms"] / new["yardstick_ms"])
    return Finding(f"CPU drifts by {stdev(ratios):.1%}, and by {stdev(scaled_ratios):.1%} with the yardstick")


def run_study(folder: Path) -> Iterator[Finding]:
    # Some of the runs have failures or a busy host on purpose, so their warnings are expected.
    warnings.simplefilter("ignore", ResultWarning)
    endpoints = {
        fault: write_faulty_endpoint_script(fault, folder)
        for fault in ("SLOW_CLIENT", "SLOW_SERVER", "FAILING")
    }
    unchanged, detected, longest_s = Counter[str](), Counter[str](), 0.0
    for repetition in range(_REPETITIONS):
        subfolder, started_s = folder / str(repetition), time.monotonic()
        run("gate", out=(baseline := subfolder / "baseline"))
        longest_s = max(longest_s, time.monotonic() - started_s)
        for name, cpus in (("quiet", 0), ("busy", 1)):
            with keep_cpus_busy(cpus):
                unchanged[_run_and_check(baseline, subfolder / name, {})[0]] += 1
        changes = _changes_by_name(endpoints, repetition) if repetition < _REPETITIONS_WITH_CHANGES else {}
        for index, (name, change) in enumerate(changes.items()):
            verdict, report = _run_and_check(baseline, subfolder / f"change-{index}", change.overrides)
            detected[name] += verdict == change.expected_verdict and change.expected_text in report
        print(f"repetition {repetition + 1} of {_REPETITIONS}", file=sys.stderr)

    yield Finding(f"the longest run of gate took {longest_s:.1f} s", longest_s < 30)
    alarms, undecided = unchanged["regression"], unchanged["too little evidence"]
    text = f"{unchanged.total()} unchanged runs: {alarms} regressions, {undecided} with too little evidence"
    yield Finding(text, alarms <= 1 and undecided <= 5)
    for name, count in detected.items():
        yield Finding(f"{name}: {count} of {_REPETITIONS_WITH_CHANGES}", count == _REPETITIONS_WITH_CHANGES)
    yield _cpu_drift_finding(folder)
