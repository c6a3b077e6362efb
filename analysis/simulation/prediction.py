"""This module gives the model's times for a cell's connection, or the reason why it declines the cell."""

from collections.abc import Iterable, Sequence
from math import isnan

from ...experiments.statistics.estimates import Estimate
from ...experiments.sweeps.sweep import Sweep
from ...experiments.values import axes
from . import quic_model, tcp_model
from .scenario import Prediction, Scenario

_MODELS = {"tcp": tcp_model.simulate, "quic": quic_model.simulate}
# The model declines a cell that sets any axis but these, so a new axis is declined until it is listed here.
_SUPPORTED_AXES = (
    *(axes.RTT, axes.BANDWIDTH, axes.UPLINK, axes.QUEUE, axes.MTU, axes.PAYLOAD, axes.CONGESTION_CONTROL),
    *(axes.INITCWND, axes.CLIENT_INITCWND, axes.CLIENT_INITRWND),
    *(axes.TRANSPORT, axes.ADDRESS_VALIDATION, axes.INITIAL_RTT),
    # The TLS axes act only through the sizes and CPU times of the flights, which come from a real handshake.
    *(axes.GROUP, axes.FALLBACK_GROUP, axes.HANDSHAKE, axes.STACK, axes.X25519, axes.CERTIFICATE_COMPRESSION),
    *(axes.SIGNATURE, axes.CHAIN, axes.ISSUERS, axes.CHAIN_FILE, axes.KEY_FILE),
    *(axes.CERTIFICATE, axes.PROOF_HASHES, axes.COSIGNERS, axes.SCTS, axes.OCSP, axes.INTERMEDIATES),
    *(axes.CLIENT_SIGNATURE, axes.CLIENT_CHAIN, axes.CLIENT_HELLO, axes.SCHEMES, *axes.SLOWDOWNS),
    # `why_outside_model` declines a user's program or endpoint separately, with a clearer reason.
    *(*axes.COMMAND_AXES, axes.ENDPOINT),
    # The shapes of loss and jitter have no effect on a link without loss or jitter.
    *(axes.LOSS_BURST, axes.JITTER_DISTRIBUTION),
)
_UNSUPPORTED_AXES = [axis for axis in axes.AXES if axis not in _SUPPORTED_AXES]


def predict_times(sweep: Sweep, scenarios: Iterable[Scenario]) -> list[Prediction]:
    """Returns a prediction for each scenario. A scenario outside the model gets only the reason."""
    reasons = [(scenario, why_outside_model(sweep, scenario)) for scenario in scenarios]
    simulated = iter(run_model([scenario for scenario, reason in reasons if not reason]))
    return [Prediction(outside_model=reason) if reason else next(simulated) for _, reason in reasons]


def run_model(scenarios: Sequence[Scenario]) -> list[Prediction]:
    """Simulates each scenario with the built-in server and no loss or jitter, whatever its cell asks for."""
    found: dict[int, Prediction] = {}
    for name, simulate in _MODELS.items():
        if chosen := {index: s for index, s in enumerate(scenarios) if s.transport.name == name}:
            found |= zip(chosen, simulate(list(chosen.values())), strict=True)
    return [found[index] for index in range(len(scenarios))]


def tolerance_ms(measured_ms: float) -> float:
    """Returns how far a prediction may be from a measured time and still agree: 2%, but at least 2 ms."""
    return max(2.0, 0.02 * measured_ms)


def agrees_with_median(predicted_ms: float, median: Estimate) -> bool:
    """Returns whether a prediction is within the tolerance of a median's 95% interval."""
    low, high = (median.value if isnan(end) else end for end in (median.lo, median.hi))
    return low - tolerance_ms(median.value) <= predicted_ms <= high + tolerance_ms(median.value)


def why_outside_model(sweep: Sweep, scenario: Scenario) -> str:
    """Returns the reason why the model does not cover a scenario, or "" if the model can be tried."""
    cell, transport = scenario.cell, scenario.transport
    reasons = {
        **{f"it has {axis.key}": cell[axis] != axes.AXIS_DEFAULTS[axis] for axis in _UNSUPPORTED_AXES},
        "it mixes several cells": cell.mixed,
        "only cubic and reno are modelled": transport.congestion_control not in ("cubic", "reno"),
        "netem is on the senders": sweep.placement == "sender",
        **{program.outside_model: True for program in cell.programs()},
        "it has another endpoint": cell[axes.ENDPOINT],
        "its handshake fails": not scenario.flights,
        "Linux sends smaller segments into a receive window of one": transport.client_window_segments < 2,
    }
    return next((reason for reason, applies in reasons.items() if reason and applies), "")
