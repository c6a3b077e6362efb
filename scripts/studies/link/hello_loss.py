"""Shows from packet traces that the link drops single packets, not GSO batches.

A browser's ClientHello, of two segments, must then lose a segment nearly twice as often as ours, of one.
"""

import re
from math import sqrt

from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.testbed import Testbed

from .lane_programs import run_listener, shaped_lane, tcpdump_command
from .probes import MAX_STANDARD_ERRORS, ProbeResult

GROUP, HELLO_BY_SEGMENTS = "X25519MLKEM768", {1: "natural", 2: "chrome"}
# With these arguments, tcpdump prints a packet as the same line at both ends of the link. The TCP
# timestamp in the line distinguishes a packet from its retransmission.
_TCPDUMP_ARGUMENTS = "-t -S dst port 443"


def probe_hello_loss(testbed: Testbed, segments: int, handshakes: int, percent: int = 5) -> ProbeResult:
    """Counts the ClientHellos that lost a segment. The testbed needs GROUP with both kinds of hello."""
    profile = {"group": GROUP, "client_hello": HELLO_BY_SEGMENTS[segments]}
    sweep = load_sweep(None, {**profile, "rtt": "2ms", "loss": f"{percent}%", "timeout": "300s"})
    # The lane is held only to learn its namespaces. Each handshake below shapes the lane anew.
    with shaped_lane(testbed) as lane:
        pass
    with (
        run_listener(lane, lane.client_namespace, tcpdump_command("c0", _TCPDUMP_ARGUMENTS)) as sent,
        run_listener(lane, lane.server_namespace, tcpdump_command("s0", _TCPDUMP_ARGUMENTS)) as received,
    ):
        for number in range(handshakes):
            testbed.measure(trial_of(sweep, sweep.cells[0], number))
    hellos, arrived = _parse_hello_segments(sent), set(received)
    if [len(hello) for hello in hellos] != [segments] * handshakes:
        raise RuntimeError(f"the trace does not hold {handshakes} hellos of {segments} segments")
    expected = 1 - (1 - percent / 100) ** segments
    return ProbeResult(
        f"{handshakes:,} {segments}-segment hellos at {percent}% loss: % that lost a segment",
        100 * expected,
        100 * sum(not arrived.issuperset(hello) for hello in hellos) / handshakes,
        100 * MAX_STANDARD_ERRORS * sqrt(expected * (1 - expected) / handshakes),
    )


def _parse_hello_segments(trace: list[str]) -> list[list[str]]:
    """Returns, for each connection, tcpdump's line for the first transmission of each ClientHello segment.

    A data segment belongs to the ClientHello if it acknowledges no data from the server yet.
    """
    connections: dict[tuple[str, str], dict[int, str]] = {}
    syn, first_ack = ("", ""), None
    for line in trace:
        if (match := re.search(r"IP (\S+) .*Flags \[S\], seq (\d+)", line)) and (match[1], match[2]) != syn:
            syn, first_ack = (match[1], match[2]), None
        elif match := re.search(r"seq (\d+):\d+, ack (\d+)", line):
            first_ack = first_ack or match[2]
            if match[2] == first_ack:
                connections.setdefault(syn, {}).setdefault(int(match[1]), line)
    return [list(segments.values()) for segments in connections.values()]
