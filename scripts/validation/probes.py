"""Measures a link through `pqttlb exec`, with ping, tcpdump and iperf3."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from math import sqrt
from pathlib import Path
from statistics import fmean, pstdev

from .reading import SIGMAS, Reading

# The last two are those of iproute2's pareto.dist and paretonormal.dist.
DEVIATIONS = {"normal": 1, "uniform": 1 / sqrt(3), "pareto": 0.82, "paretonormal": 0.83}
_PING_FRAME_BITS = 8 * (14 + 20 + 8 + 56)
_TCP_SHARE = 1448 / 1514


@contextmanager
def _executed(backend: str, flags: str, server: str, client: str) -> Generator[tuple[str, Path]]:
    """Gives the client's output, and the folder of both. The pauses let the server start and finish."""
    command = [Path(sys.executable).with_name("pqttlb"), "exec", "--backend", backend, *flags.split()]
    command += ["--server", server, "--", "sh", "-c", f"sleep 5 && {client}; sleep 1"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        yield done.stdout, Path(folder)


@dataclass(frozen=True)
class _Pings:
    """By sequence number: when the server saw a request, and when ping saw its reply and after how long."""

    seen_s: dict[int, float]
    answered_s: dict[int, float]
    rtt_ms: dict[int, float]


def _ping(backend: str, flags: str, count: int, interval_s: float) -> _Pings:
    server = "tcpdump -Z root -i s0 -n -tt -l --immediate-mode -s 128 'icmp[icmptype] = icmp-echo' >seen"
    with _executed(backend, flags, server, f"ping -n -D -c {count} -i {interval_s} $PQTTLB_SERVER") as (
        told,
        folder,
    ):
        requests = re.findall(r"^([\d.]+) .* seq (\d+),", (folder / "seen").read_text(), re.MULTILINE)
    replies = re.findall(r"^\[([\d.]+)\] .*icmp_seq=(\d+) .*time=([\d.]+) ms", told, re.MULTILINE)
    return _Pings(
        {int(number): float(at) for at, number in requests},
        {int(number): float(at) for at, number, _ in replies},
        {int(number): float(rtt) for _, number, rtt in replies},
    )


def round_trip(backend: str, rtt_ms: int, mbit: int) -> Iterator[Reading]:
    pings = _ping(backend, f"--rtt {rtt_ms}ms --bandwidth {mbit}Mbit", count=20, interval_s=0.2)
    expected_ms = rtt_ms + 2 * _PING_FRAME_BITS / mbit / 1000
    yield Reading(f"RTT {rtt_ms} ms at {mbit} Mbit/s, in ms", expected_ms, fmean(pings.rtt_ms.values()), 0.5)


def rate(backend: str, down_mbit: int, up_mbit: int) -> Iterator[Reading]:
    """What the receiver got, in the seconds between the first and the last."""
    flags = f"--rtt 10ms --bandwidth {down_mbit}Mbit --uplink {up_mbit}Mbit"
    server = "iperf3 -s -1 -J -p 5201 >up & iperf3 -s -1 -p 5202"
    client = "iperf3 -c $PQTTLB_SERVER -t 5 -p 5201 >/dev/null && iperf3 -c $PQTTLB_SERVER -t 5 -p 5202 -R -J"
    with _executed(backend, flags, server, client) as (down, folder):
        reports = {("down", down_mbit): down, ("up", up_mbit): (folder / "up").read_text()}
    for (way, mbit), report in reports.items():
        measured = (
            fmean(second["sum"]["bits_per_second"] for second in json.loads(report)["intervals"][1:4]) / 1e6
        )
        yield Reading(
            f"TCP payload rate {way} at {mbit} Mbit/s", mbit * _TCP_SHARE, measured, 0.02 * mbit * _TCP_SHARE
        )


def loss(backend: str, percent: int, burst: int, count: int) -> Iterator[Reading]:
    pings = _ping(backend, f"--rtt 2ms --loss {percent}% --loss-burst {burst}", count, interval_s=0.02)
    share = percent / 100
    run = max(burst, 1 / (1 - share))
    # Of one packet's fate with the next one's.
    correlation = 1 - 1 / run / (1 - share)
    fates = {
        "up": [number not in pings.seen_s for number in range(1, count + 1)],
        "down": [number not in pings.answered_s for number in pings.seen_s],
    }
    for way, lost in fates.items():
        name = f"{way} at {percent}%, loss_burst {burst}"
        error = sqrt(share * (1 - share) / len(lost) * (1 + correlation) / (1 - correlation))
        yield Reading(f"loss {name}, in %", percent, 100 * fmean(lost), 100 * SIGMAS * error)
        runs = [len(list(packets)) for was_lost, packets in groupby(lost) if was_lost]
        yield Reading(f"mean run {name}", run, fmean(runs), SIGMAS * sqrt(run * (run - 1) / len(runs)))


def jitter(backend: str, distribution: str, count: int) -> Iterator[Reading]:
    """Pings far enough apart that none waits behind another."""
    pings = _ping(
        backend, f"--rtt 60ms --jitter 5ms --jitter-distribution {distribution}", count, interval_s=0.05
    )
    down_ms = {number: 1000 * (at - pings.seen_s[number]) for number, at in pings.answered_s.items()}
    up_ms = [pings.rtt_ms[number] - ms for number, ms in down_ms.items()]
    for way, delays in {"up": up_ms, "down": list(down_ms.values())}.items():
        mean, deviation = fmean(delays), pstdev(delays)
        kurtosis = fmean(((delay - mean) / deviation) ** 4 for delay in delays)
        error = deviation * sqrt((kurtosis - 1) / 4 / len(delays))
        yield Reading(
            f"deviation {way} of 5 ms {distribution} jitter",
            5 * DEVIATIONS[distribution],
            deviation,
            SIGMAS * error,
        )


def all_probes(backend: str) -> Iterator[Reading]:
    yield from round_trip(backend, rtt_ms=80, mbit=1)
    yield from rate(backend, down_mbit=100, up_mbit=10)
    yield from rate(backend, down_mbit=1, up_mbit=2)
    for burst in (1, 4):
        yield from loss(backend, percent=10, burst=burst, count=20_000)
    for distribution in DEVIATIONS:
        yield from jitter(backend, distribution, count=1000)
