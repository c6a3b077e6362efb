"""Measures a lane's RTT, rate, loss and jitter with independent programs: ping, tcpdump and iperf3."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import sqrt
from statistics import fmean, pstdev

from pqttlb.testbed.testbed import Testbed

from .lane_programs import run_listener, run_program, shaped_lane, tcpdump_command

# A random quantity lies more than 3.3 standard errors from its mean once in a thousand measurements.
MAX_STANDARD_ERRORS = 3.3
# These are the standard deviations of the delay distributions, as multiples of the `jitter` setting. The
# last two are those of iproute2's tables pareto.dist and paretonormal.dist.
_JITTER_STDEVS = {"normal": 1, "uniform": 1 / sqrt(3), "pareto": 0.82, "paretonormal": 0.83}
# A ping's frame holds the Ethernet, IP and ICMP headers, and 56 bytes of data.
_PING_FRAME_BITS = 8 * (14 + 20 + 8 + 56)
# A full Ethernet frame of 1,514 bytes carries 1,448 bytes of TCP payload.
_GOODPUT_FRACTION = 1448 / 1514


@dataclass(frozen=True)
class ProbeResult:
    """A `ProbeResult` is one property of a link as a probe measured it, beside the configured value."""

    name: str
    expected: float
    measured: float
    tolerance: float

    @property
    def passes(self) -> bool:
        return abs(self.measured - self.expected) <= self.tolerance


@dataclass(frozen=True)
class _PingTimes:
    """A `_PingTimes` holds the times of one run of ping, by ICMP sequence number. Lost packets have none."""

    request_arrival_s: dict[int, float]
    reply_arrival_s: dict[int, float]
    rtt_ms: dict[int, float]


def _run_ping(testbed: Testbed, count: int, interval_s: float, **link_settings: object) -> _PingTimes:
    tcpdump = tcpdump_command("s0", "-tt 'icmp[icmptype] = icmp-echo'")
    with (
        shaped_lane(testbed, **link_settings) as lane,
        run_listener(lane, lane.server_namespace, tcpdump) as trace,
    ):
        output = run_program(
            lane, lane.client_namespace, f"ping -nD -c {count} -i {interval_s} {lane.server_address}"
        )
    requests = re.findall(r"^([\d.]+) .* seq (\d+),", "\n".join(trace), re.MULTILINE)
    replies = re.findall(r"^\[([\d.]+)\] .*icmp_seq=(\d+) .*time=([\d.]+) ms", output, re.MULTILINE)
    return _PingTimes(
        {int(sequence): float(time_s) for time_s, sequence in requests},
        {int(sequence): float(time_s) for time_s, sequence, _ in replies},
        {int(sequence): float(rtt_ms) for _, sequence, rtt_ms in replies},
    )


def probe_rtt(testbed: Testbed, rtt_ms: int, mbit: int) -> ProbeResult:
    pings = _run_ping(testbed, 20, 0.2, rtt=f"{rtt_ms}ms", bandwidth=f"{mbit}Mbit")
    expected_ms = rtt_ms + 2 * _PING_FRAME_BITS / mbit / 1000
    name = f"RTT {rtt_ms} ms at {mbit} Mbit/s, in ms"
    return ProbeResult(name, expected_ms, fmean(pings.rtt_ms.values()), 0.5)


def probe_rate(testbed: Testbed, down_mbit: int, up_mbit: int) -> Iterator[ProbeResult]:
    """Measures TCP goodput in each direction at the receiver, over the middle three of five seconds."""
    link_settings = {"rtt": "10ms", "bandwidth": f"{down_mbit}Mbit", "uplink": f"{up_mbit}Mbit"}
    client_address = None
    for way, mbit in (("down", down_mbit), ("up", up_mbit)):
        with shaped_lane(testbed, **link_settings) as lane:
            ends = lane.server_namespace, lane.client_namespace
            sender, receiver = ends if way == "down" else reversed(ends)
            # With -R, the iperf3 server sends, and the iperf3 client reports what it has received.
            with run_listener(lane, sender, "iperf3 -s -1 --forceflush"):
                command = f"iperf3 -c {client_address or lane.server_address} -t 5 -R -J"
                report = json.loads(run_program(lane, receiver, command))
        client_address = report["start"]["connected"][0]["local_host"]
        measured = fmean(second["sum"]["bits_per_second"] for second in report["intervals"][1:4])
        expected = mbit * _GOODPUT_FRACTION
        yield ProbeResult(f"TCP payload rate {way} at {mbit} Mbit/s", expected, measured / 1e6, expected / 50)


def probe_loss(testbed: Testbed, percent: int, burst: int, count: int) -> Iterator[ProbeResult]:
    """Measures the loss rate and the mean length of a run of losses, in each direction."""
    pings = _run_ping(testbed, count, 0.02, rtt="2ms", loss=f"{percent}%", loss_burst=burst)
    rate = percent / 100
    mean_run = max(burst, 1 / (1 - rate))
    # In a burst, the loss of a packet is correlated with that of the next, which widens the standard error.
    correlation = 1 - 1 / mean_run / (1 - rate)
    losses_by_direction = {
        "up": [sequence not in pings.request_arrival_s for sequence in range(1, count + 1)],
        "down": [sequence not in pings.reply_arrival_s for sequence in pings.request_arrival_s],
    }
    for way, lost in losses_by_direction.items():
        name = f"{way} at {percent}%, loss_burst {burst}"
        error = sqrt(rate * (1 - rate) / len(lost) * (1 + correlation) / (1 - correlation))
        yield ProbeResult(f"loss {name}, in %", percent, 100 * fmean(lost), 100 * MAX_STANDARD_ERRORS * error)
        runs = [len(list(packets)) for was_lost, packets in groupby(lost) if was_lost]
        error = sqrt(mean_run * (mean_run - 1) / len(runs))
        yield ProbeResult(f"mean run {name}", mean_run, fmean(runs), MAX_STANDARD_ERRORS * error)


def probe_jitter(testbed: Testbed, distribution: str, count: int) -> Iterator[ProbeResult]:
    """Measures the standard deviation of each one-way delay. Pings are 50 ms apart, so that none queues."""
    pings = _run_ping(testbed, count, 0.05, rtt="60ms", jitter="5ms", jitter_distribution=distribution)
    down_ms = {n: 1000 * (time_s - pings.request_arrival_s[n]) for n, time_s in pings.reply_arrival_s.items()}
    up_ms = [pings.rtt_ms[sequence] - delay_ms for sequence, delay_ms in down_ms.items()]
    for way, delays in {"up": up_ms, "down": list(down_ms.values())}.items():
        mean, stdev = fmean(delays), pstdev(delays)
        kurtosis = fmean(((delay - mean) / stdev) ** 4 for delay in delays)
        tolerance = MAX_STANDARD_ERRORS * stdev * sqrt((kurtosis - 1) / 4 / len(delays))
        name = f"deviation {way} of 5 ms {distribution} jitter"
        yield ProbeResult(name, 5 * _JITTER_STDEVS[distribution], stdev, tolerance)


def run_all_probes(testbed: Testbed) -> Iterator[ProbeResult]:
    yield probe_rtt(testbed, rtt_ms=80, mbit=1)
    yield from probe_rate(testbed, down_mbit=100, up_mbit=10)
    yield from probe_rate(testbed, down_mbit=1, up_mbit=2)
    for burst in (1, 4):
        yield from probe_loss(testbed, percent=10, burst=burst, count=20_000)
    for distribution in _JITTER_STDEVS:
        yield from probe_jitter(testbed, distribution, count=1000)
