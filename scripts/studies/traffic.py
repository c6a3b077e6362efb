"""Holds weights and populations to counting and to each other, and traces to arithmetic."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pqttlb.analysis import export, summary
from pqttlb.experiments import run
from pqttlb.experiments.statistics.estimates import Estimate, increase

from .output import Finding, write_sweep

_PQTTLB = str(Path(sys.executable).with_name("pqttlb"))
_SHARES_BY_RTT_MS = {20: 60, 60: 30, 200: 10}
_PROFILES: dict[str, object] = {"classical": {}, "padded": {"chain": "16KiB"}}
# A TCP segment carries this much of a delivery opportunity.
_SEGMENT_BYTES = 1448
_TRANSFER_S = 20
_SERVER = """
import socket
connection = socket.create_server(("", 5001)).accept()[0]
for _ in range(4096):
    connection.sendall(bytes(2**16))
"""
_CLIENT = f"""
import os, socket, time
end_s, received = time.monotonic() + {_TRANSFER_S}, 0
connection = socket.create_connection((os.environ["PQTTLB_SERVER"], 5001))
while (size := len(connection.recv(2**20))) and time.monotonic() < end_s:
    received += size
print(received)
"""


def run_study(folder: Path, trace: Path | None) -> Iterator[Finding]:
    yield from _weights_and_population(folder)
    yield from _traces(folder)
    if trace:
        yield _through_exec(trace)
    yield _million_rows(folder)


def _weights_and_population(folder: Path) -> Iterator[Finding]:
    base = {"payload": "1kB", "bandwidth": "1Gbit", "tls": _PROFILES}
    weights = {"rtt": {f"{ms}ms": share for ms, share in _SHARES_BY_RTT_MS.items()}}
    run(
        write_sweep(folder, "weighted", base | {"rtt": [*weights["rtt"]], "weights": weights}),
        out=folder / "weighted",
    )
    weighted, samples = summary(folder / "weighted", overall=True), export(folder / "weighted")
    percents = [50, 75, 95]
    columns = [f"ttlb_p{percent}_ms" for percent in percents]
    counted = [
        np.percentile(
            np.repeat(own["ttlb_ms"], own["rtt_ms"].map(_SHARES_BY_RTT_MS)), percents, method="inverted_cdf"
        )
        for _, own in samples.groupby("profile")
    ]
    error_ms = abs(weighted[columns].to_numpy() - counted).max()
    yield Finding(f"overall percentiles differ from counting by {error_ms:.6f} ms", error_ms < 1e-5)
    rows = "".join(f"{ms},{share}\n" for ms, share in _SHARES_BY_RTT_MS.items())
    (folder / "same.csv").write_text(f"rtt_ms,weight\n{rows}")
    (folder / "spread.csv").write_text("rtt_ms\n" + "".join(f"{ms}\n" for ms in range(20, 200)))
    for name in ("same", "spread"):
        run(
            write_sweep(folder, name, base | {"population": f"{name}.csv", "samples": 600}), out=folder / name
        )
    drawn = summary(folder / "same")
    meets = [
        (drawn[f"{c}_lo"] <= weighted[f"{c}_hi"]) & (weighted[f"{c}_lo"] <= drawn[f"{c}_hi"]) for c in columns
    ]
    error_pct = 100 * abs(drawn[columns] / weighted[columns] - 1).to_numpy().max()
    text = f"a population is within {error_pct:.2f}% of the weights, and {np.sum(meets)} of 6 intervals meet"
    yield Finding(text, bool(np.all(meets)))
    for name in ("same", "spread"):
        rows = summary(folder / name)
        old, new = (
            Estimate(*row) for row in rows[[f"ttlb_p50_ms{end}" for end in ("", "_lo", "_hi")]].to_numpy()
        )
        alone, paired_ms = (
            increase(new, old),
            (rows["ttlb_p50_increase_ms_hi"] - rows["ttlb_p50_increase_ms_lo"])[1],
        )
        text = (
            f"{name}: the increase's interval is {paired_ms:.2f} ms wide, and unpaired "
            f"{alone.hi - alone.lo:.2f}"
        )
        yield Finding(text, paired_ms < alone.hi - alone.lo if name == "spread" else None)


def _traces(folder: Path) -> Iterator[Finding]:
    (folder / "constant").write_text("1\n")
    (folder / "gaps").write_text("".join(f"{ms}\n" for ms in range(401, 501)))
    links = {"rate": {"bandwidth": "12Mbit"}, "trace": {"bandwidth_trace": "constant"}}
    sweep = {"samples": 20, "payload": ["0B", "50kB", "2MB"], "link": links, "tls": _PROFILES}
    run(write_sweep(folder, "steady", sweep), out=folder / "steady")
    error_pct = summary(folder / "steady", baseline={"link": "rate"})["ttlb_p50_increase_pct"].abs().max()
    yield Finding(f"a trace of one packet a millisecond is within {error_pct:.2f}% of 12Mbit", error_pct <= 1)
    sweep = {
        "samples": 100,
        "rtt": "2ms",
        "uplink": "100Mbit",
        "bandwidth_trace": "gaps",
        "payload": "1.448MB",
    }
    samples = run(
        write_sweep(folder, "gapped", sweep | {"tls": {"classical": _PROFILES["classical"]}}),
        out=folder / "gapped",
    )
    # The body takes 1,003 opportunities, of which each period of 500 ms has 100 in a row.
    body_ms = samples["ttlb_ms"] - samples["handshake_ms"]
    error_pct = 100 * (body_ms.median() / (1003 + 10 * 400) - 1)
    yield Finding(
        f"a body across ten gaps takes {error_pct:+.2f}% more than arithmetic gives", abs(error_pct) <= 1
    )


def _through_exec(trace: Path) -> Finding:
    server = [sys.executable, "-c", _SERVER]
    command = [
        _PQTTLB,
        "exec",
        "--rtt=2ms",
        "--uplink=1Gbit",
        f"--bandwidth-trace={trace}",
        "--congestion-control=reno",
    ]
    command += ["--server", shlex.join(server), "--", sys.executable, "-c", _CLIENT]
    received = int(subprocess.run(command, check=True, capture_output=True).stdout)
    allowed = _SEGMENT_BYTES * int((np.loadtxt(trace) <= 1000 * _TRANSFER_S).sum())
    error_pct = 100 * (received / allowed - 1)
    return Finding(
        f"through exec, {received:,} bytes of the {allowed:,} allowed ({error_pct:+.2f}%)",
        abs(error_pct) <= 2,
    )


def _million_rows(folder: Path) -> Finding:
    draws = np.random.default_rng(1)
    columns = 60 * draws.lognormal(0, 0.6, 10**6), 1 + 10 * draws.lognormal(0, 1, 10**6), draws.random(10**6)
    header = "rtt_ms,bandwidth_mbps,loss_pct"
    np.savetxt(folder / "large.csv", np.column_stack(columns), "%.3f", ",", header=header, comments="")
    load = (
        "from pqttlb.experiments.sweep_loader import load_sweep; load_sweep(None, "
        "{'population': 'large.csv'})"
    )
    start_s = time.monotonic()
    _, _, usage = os.wait4(subprocess.Popen([sys.executable, "-c", load], cwd=folder).pid, 0)
    took_s, mib = time.monotonic() - start_s, usage.ru_maxrss / 1024
    return Finding(
        f"a million rows load in {took_s:.1f} s and {mib:.0f} MiB, start-up included",
        took_s < 5 and mib < 1024,
    )
