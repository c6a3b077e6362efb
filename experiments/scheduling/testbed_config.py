"""Works out the configuration of the testbed that a sweep needs, and refuses a sweep that no testbed
can run.
"""

from collections.abc import Callable
from typing import NamedTuple

from ...testbed.binaries import installed_binaries
from ...testbed.hosts.cpus import usable_cpus
from ...testbed.lanes import jitter
from ...testbed.messages import TestbedConfig
from ...testbed.peers.endpoint_protocol_check import why_endpoint_is_unusable
from ..cells.cell import Cell
from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..trials.from_cells import MAX_TRACED_PAYLOAD_BYTES, resolve_sweep_path, traces_of, transport_of
from ..trials.programs import check_commands_and_paths_given, describe_programs
from ..trials.sweep_chains import SweepChains
from ..trials.timeouts import serialisation_s, timeout_ns
from ..values.axes import ENDPOINT, JITTER, JITTER_DISTRIBUTION, MAX_TIMEOUT_NS, PAYLOAD, RTT

MAX_LANES = 1000
# A page load takes a few megabytes, in its threads, its sockets and the link's queue.
_MAX_PAGE_LANES, _MAX_PAGE_CONNECTIONS = 64, 3000
_MAX_CAPTURES = 1000
# The kernel runs both ends' TCP inside the relay's system calls, so a relay does about a third of all the
# work.
_CPUS_PER_RELAY = 3
_MAX_RELAYS = 8


class RunOptions(NamedTuple):
    """The flags of `pqttlb run` that say how a sweep is run, and not what is measured."""

    backend: str
    lanes: int | None
    resume: bool
    cluster: str | None
    capture: int


def check_sweep_and_build_chains(sweep: Sweep, options: RunOptions) -> tuple[SweepChains, TestbedConfig]:
    """Checks a sweep and its options, and builds its chains. It starts no program that the sweep names."""
    check_commands_and_paths_given(sweep)
    chains = SweepChains(sweep)
    return chains, build_testbed_config(sweep, options.backend, options.lanes, options.capture, chains)


def build_testbed_config(
    sweep: Sweep, backend: str, lanes: int | None, capture: int = 0, sweep_chains: SweepChains | None = None
) -> TestbedConfig:
    connections = max(cell.workload.max_connections for cell in sweep.cells)
    if lanes is None:
        lanes = min(program.default_lanes for cell in sweep.cells for program in cell.programs())
        if any(cell.page for cell in sweep.cells):
            lanes = min(lanes, _MAX_PAGE_LANES, _MAX_PAGE_CONNECTIONS // connections)
    if not 1 <= lanes <= MAX_LANES:
        raise InputError(f"--lanes: {lanes} is out of range: use 1 to {MAX_LANES}")
    if backend not in ("auto", "netem", "relay"):
        raise InputError(f"--backend: unknown name {backend!r}: choose from auto, netem, relay")
    if backend == "relay" and sweep.placement == "sender":
        raise InputError(
            'placement "sender" needs netem, since the relay can only sit in the router: use --backend netem'
        )
    traces = {trace.key: trace for cell in sweep.cells for trace in traces_of(cell) if trace}
    if traces and (backend == "netem" or sweep.placement == "sender"):
        raise InputError('only the relay can replay a trace: use --backend relay, and placement "router"')
    check_commands_and_paths_given(sweep)
    _check_payload_fits_capture(sweep, capture)
    cells = sweep.sampled_cells
    for cell in cells:
        _check_jitter_keeps_mean_rtt(sweep, cell)
        _check_transfer_fits_timeout(sweep, cell)
    sweep_chains = sweep_chains or SweepChains(sweep)
    return TestbedConfig(
        installed_binaries(),
        lanes=lanes,
        chains={profile: sweep_chains.chains(profile) for profile in sweep_chains.profiles.values()},
        slowed_profiles=sweep_chains.slowed_profiles,
        probe_ns=sweep_chains.probe_ns,
        captures=capture,
        transports=tuple(dict.fromkeys(map(transport_of, cells))),
        payloads=tuple({cell[PAYLOAD] for cell in cells if not cell.page}),
        max_connections=connections,
        timeout_ns=max(timeout_ns(sweep, cell) for cell in cells),
        backend="relay" if traces else backend,
        traces={key: trace.counts.tolist() for key, trace in traces.items()},
        placement=sweep.placement,
        relays=max(1, min(round(usable_cpus() / _CPUS_PER_RELAY), _MAX_RELAYS, lanes)),
    )


def _check_jitter_keeps_mean_rtt(sweep: Sweep, cell: Cell) -> None:
    """Refuses jitter that would often make a packet's delay negative. Such a delay is clipped at zero, which
    raises the mean RTT.
    """
    rtt_ns, distribution = cell[RTT], cell[JITTER_DISTRIBUTION]
    if not jitter.keeps_mean_rtt(rtt_ns, cell[JITTER], distribution):
        asked, rtt, largest = map(
            RTT.format, (cell[JITTER], rtt_ns, jitter.max_jitter_ns(rtt_ns, distribution))
        )
        raise InputError(
            f"{sweep.where_value_was_set(cell, JITTER)}: {asked} of {distribution} jitter would raise the "
            f"mean of a {rtt} RTT, since no delay can be negative: use at most {largest}, or a longer RTT"
        )


def _check_transfer_fits_timeout(sweep: Sweep, cell: Cell) -> None:
    wire_s = serialisation_s(cell, 0, size_bytes := cell.workload.response_bytes)
    if sweep.timeout_ns is None and wire_s * 1e9 > MAX_TIMEOUT_NS:
        raise InputError(
            f"{sweep.where_value_was_set(cell, PAYLOAD)}: {PAYLOAD.format(size_bytes)} takes "
            f"{wire_s / 3600:,.1f} hours on {cell.link}, and a sample may take one: "
            "use a smaller payload or a faster link"
        )


def _check_payload_fits_capture(sweep: Sweep, capture: int) -> None:
    if not 0 <= capture <= _MAX_CAPTURES:
        raise InputError(f"--capture: {capture} is out of range: use 0 to {_MAX_CAPTURES}")
    if capture and sweep.placement == "sender":
        raise InputError(
            '--capture: with placement "sender" the kernel shows batches, not packets: use "router"'
        )
    if capture and any(
        cell.workload.response_bytes > MAX_TRACED_PAYLOAD_BYTES for cell in sweep.sampled_cells
    ):
        raise InputError(f"--capture takes payloads of up to {PAYLOAD.format(MAX_TRACED_PAYLOAD_BYTES)}")


def announce_and_check_programs(sweep: Sweep, show: Callable[[str], None]) -> None:
    """Shows every program that the sweep names before any of them runs, then checks that each `endpoint`
    build starts.
    """
    builds = {path: cell for cell in sweep.cells if (path := resolve_sweep_path(sweep, cell[ENDPOINT]))}
    for description in describe_programs(sweep):
        show(f"Running the sweep's {description}")
    for path, cell in builds.items():
        if error := why_endpoint_is_unusable(path):
            raise InputError(f"{sweep.where_value_was_set(cell, ENDPOINT)}: {error}")
