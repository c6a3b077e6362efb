"""Each round runs `gate` for a baseline, twice more unchanged, and then once for each change."""

import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import stdev

from benchmark.busy import HOG
from benchmark.line import Line
from pqttlb.analysis import summary
from pqttlb.analysis.gate.check import check_results
from pqttlb.analysis.gate.formats import CHECK_FORMATS
from pqttlb.experiments import ResultWarning, run

from .faults import faulty_endpoint

_ROUNDS, _ROUNDS_WITH_CHANGES = 25, 20
_NATURAL_BYTES = 8010

Change = tuple[Mapping[str, object], str, str]
"""What is overridden, the verdict that it must get, and words that must come with that."""


def _changes(endpoints: Mapping[str, Path], number: int) -> dict[str, Change]:
    end = ("client", "server")[number % 2]
    return {
        "a chain 200 bytes longer": (
            {"tls.pq.chain": _NATURAL_BYTES + 200},
            "regression",
            "pq: it changed: chain_bytes 8010 → 8210",
        ),
        "a chain that crosses the initial window": (
            {"tls.pq.chain": "11KiB"},
            "regression",
            "past the initial window of 10 segments: one more round trip",
        ),
        "x25519 changed to X25519MLKEM768": (
            {"tls.classical.group": "X25519MLKEM768"},
            "regression",
            "classical: it changed: group x25519 → X25519MLKEM768",
        ),
        "1 ms more CPU, in the client and the server by turns": (
            {"endpoint": endpoints[f"SLOW_{end.upper()}"]},
            "regression",
            f"the {end}'s CPU for a handshake went from",
        ),
        "one connection in twenty fails": (
            {"endpoint": endpoints["FAILING"]},
            "regression",
            "connections failed",
        ),
        "an improvement, from ML-DSA-44 to ECDSA": (
            {"tls.pq.signature": "ECDSA-P256"},
            "improvement",
            "pq: improved: the server's flight shrank",
        ),
    }


def _checked(baseline: Path, folder: Path, overrides: Mapping[str, object]) -> tuple[str, str]:
    run("gate", out=folder, overrides=overrides)
    found = check_results(folder, baseline, {}, {})
    (folder / "check.txt").write_text(told := CHECK_FORMATS["table"](found))
    return found.verdict, told


def _drift(folder: Path) -> Iterator[Line]:
    """How far a handshake's CPU time moves from a baseline to an unchanged run."""
    raw, allowed_for = list[float](), list[float]()
    for number in range(_ROUNDS):
        old = summary(folder / f"{number}/baseline")
        for new in (summary(folder / f"{number}/{name}") for name in ("quiet", "busy")):
            for column in ("client_handshake_cpu_ms", "server_handshake_cpu_ms"):
                raw += list(new[column] / old[column])
                allowed_for += list(new[column] / old[column] * old["yardstick_ms"] / new["yardstick_ms"])
    yield Line(f"CPU drifts by {stdev(raw):.1%}, and by {stdev(allowed_for):.1%} with the yardstick")


def _measure(folder: Path) -> Iterator[Line]:
    folder.mkdir(parents=True)
    endpoints = {fault: faulty_endpoint(fault, folder) for fault in ("SLOW_CLIENT", "SLOW_SERVER", "FAILING")}
    unchanged, caught, longest_s = Counter[str](), Counter[str](), 0.0
    for number in range(_ROUNDS):
        place, start_s = folder / str(number), time.monotonic()
        run("gate", out=(baseline := place / "baseline"))
        longest_s = max(longest_s, time.monotonic() - start_s)
        unchanged[_checked(baseline, place / "quiet", {})[0]] += 1
        with subprocess.Popen([sys.executable, "-c", HOG]) as hog:
            try:
                unchanged[_checked(baseline, place / "busy", {})[0]] += 1
            finally:
                hog.kill()
        changes = _changes(endpoints, number) if number < _ROUNDS_WITH_CHANGES else {}
        for index, (name, (overrides, wanted, words)) in enumerate(changes.items()):
            verdict, told = _checked(baseline, place / f"change-{index}", overrides)
            caught[name] += verdict == wanted and words in told
        print(f"round {number + 1} of {_ROUNDS}", file=sys.stderr)

    yield Line(f"the longest run of gate took {longest_s:.1f} s", longest_s < 30)
    alarms, unsettled = unchanged["regression"], unchanged["too little evidence"]
    told = f"{unchanged.total()} unchanged runs: {alarms} regressions, {unsettled} with too little evidence"
    yield Line(told, alarms <= 1 and unsettled <= 5)
    for name, count in caught.items():
        yield Line(f"{name}: {count} of {_ROUNDS_WITH_CHANGES}", count == _ROUNDS_WITH_CHANGES)
    yield from _drift(folder)


# Some of the runs have failures or a busy host on purpose.
warnings.simplefilter("ignore", ResultWarning)
lines = list(_measure(Path(sys.argv[1]).absolute()))
print(*lines, sep="\n")
sys.exit(any(line.met is False for line in lines))
