"""This module asks the model of QUIC for the times of connections.

The model is the built-in client and server themselves, on a simulated clock and link, with flights of the
right sizes in the place of TLS (`testbed/endpoint/src/quic/simulation.rs`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from ...experiments.values.axes import HANDSHAKE
from ...testbed.binaries import installed_binaries
from ...testbed.chains import HOST_NAME
from ...testbed.traces import SentDatagram
from ...testbed.transports.quic_round_trips import handshake_depths
from .scenario import Prediction, Scenario, ask_model

# Each datagram is simulated with the real protocol logic, so a larger payload would take seconds.
_MAX_PAYLOAD_BYTES = 16 * 2**20
# The ends spend up to about this on each datagram, which the model leaves out. That adds nothing to a
# transfer while the wire takes longer still.
_MAX_CPU_NS_PER_DATAGRAM = 30_000
_NEGLIGIBLE_NS, _NEGLIGIBLE_RTTS = 10**6, 0.02


def simulate(scenarios: Sequence[Scenario]) -> list[Prediction]:
    reasons = [_why_declined(scenario) for scenario in scenarios]
    requests = (_build_request(s) for s, reason in zip(scenarios, reasons, strict=True) if not reason)
    replies = iter(ask_model([installed_binaries().endpoint, "simulate-quic"], requests))
    return [Prediction(outside_model=r) if r else _prediction_from_reply(next(replies)) for r in reasons]


def _why_declined(scenario: Scenario) -> str:
    link, quic = scenario.link, scenario.transport
    wire_ns = 8e9 * (quic.segment_bytes + quic.header_bytes) / link.bandwidth_bps
    excess_ns = scenario.payload_bytes / quic.segment_bytes * (_MAX_CPU_NS_PER_DATAGRAM - wire_ns)
    reasons = {
        "its payload is too large to simulate over QUIC": scenario.payload_bytes > _MAX_PAYLOAD_BYTES,
        "the CPU sets the pace of this payload over QUIC": excess_ns
        > max(_NEGLIGIBLE_NS, _NEGLIGIBLE_RTTS * link.rtt_ns),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _build_request(scenario: Scenario) -> Mapping[str, object]:
    link = scenario.link
    rates = [link.rate_bps(is_up=is_up) for is_up in (True, False)]
    return {
        "link": {"rtt_ns": link.rtt_ns, "rate_bps": rates, "queue_packets": link.queue_packets},
        "settings": scenario.transport.endpoint_settings(),
        "flights": list(map(asdict, scenario.flights)),
        "has_early_data": scenario.cell[HANDSHAKE] == "0-rtt",
        "host": HOST_NAME,
        "payload_bytes": scenario.payload_bytes,
    }


def _prediction_from_reply(reply: Mapping[str, Any]) -> Prediction:
    if reply["outside_model"]:
        return Prediction(outside_model=reply["outside_model"])
    logs = [[SentDatagram(*row) for row in log] for log in reply["logs"]]
    flight = handshake_depths(logs, [range(len(log)) for log in logs])
    # A wait that ends within the same round trip as the one before has only let the wire catch up.
    waits = {entry.wait for (_, before), (entry, depth) in pairwise(flight) if depth > before}
    limits = frozenset(filter(None, waits | {entry.timer for entry, _ in flight}))
    handshake_ms, ttfb_ms, ttlb_ms = (
        round(reply[f"{time}_ns"] / 1e6, 2) for time in ("handshake", "ttfb", "ttlb")
    )
    return Prediction(handshake_ms, ttfb_ms, ttlb_ms, tls_handshake_ms=handshake_ms, handshake_limits=limits)
