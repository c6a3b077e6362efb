"""Builds a rig from a plan, warms it up, and describes the host that it found."""

import itertools
import os
import platform
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from importlib.metadata import version

from .ends.command_server import Launcher, open_launcher
from .ends.endpoints import Endpoints, start_endpoints
from .ends.server import ServerPool
from .errors import HostError
from .hosts.awake import should_keep_awake
from .hosts.host import INSTRUMENT_VERSION, TCP_SETTINGS, Host, boot_id, congestion_parameters, cpu_model
from .hosts.remedies import netem_remedy
from .lanes.keep_awake import keep_awake
from .lanes.netem_backend import NetemBackend, start_netem
from .lanes.network import Lane, Network, open_network
from .lanes.relay_backend import Relay, start_relay
from .lanes.tap import start_tap
from .rig import Rig
from .server_specs import BuiltInSpec, CommandSpec
from .testbed import Plan
from .trial import ETHERNET_HEADER_BYTES, INSTANT, LONGEST_UNTIMED_NS, USUAL_MTU, Tcp, Tls, Trial

_WARMING_BYTES = 20_000
_BULK_BYTES = 2**20


@asynccontextmanager
async def open_rig(plan: Plan) -> AsyncGenerator[tuple[Rig, Host]]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        mtu = max(USUAL_MTU, *(tcp.mtu for tcp in plan.tcps))
        network = await enter(open_network(mtu, single_packets=plan.placement == "router"))
        if kept_awake := should_keep_awake():
            await enter(keep_awake(plan.binaries.relay, network.router.namespace))
        backend = await _start_backend(stack, plan, network)
        payloads = {0, _WARMING_BYTES, *plan.payloads}
        launcher = stack.enter_context(open_launcher(network.server.namespace, backend, payloads))
        endpoints = await enter(start_endpoints(plan.binaries.endpoint, network, plan.chains))
        tap = None
        if plan.is_tapped:
            tap = await enter(start_tap(plan.binaries.relay, network, whole_frames=plan.captures > 0))
        rig = Rig(network, backend, endpoints, _server_pools(plan, endpoints, launcher), tap)
        await _warm_up(rig, plan)
        relay = backend if isinstance(backend, Relay) else None
        host = Host(
            name=platform.node(),
            kernel=platform.release(),
            cpu=cpu_model(),
            cpus=len(os.sched_getaffinity(0)),
            backend="relay" if relay else "netem",
            seeded=isinstance(backend, Relay) or backend.seeded,
            realtime=bool(relay and relay.realtime),
            relay_top_bps=await _top_rate_bps(rig, relay, plan) if relay else None,
            kept_awake=kept_awake,
            lanes=plan.lanes,
            tcp={name: network.client.namespace.read_sysctl(f"net.ipv4.{name}") for name in TCP_SETTINGS}
            | congestion_parameters(tcp.congestion_control for tcp in plan.tcps),
            libraries={"pqttlb": version("pqttlb"), **rig.endpoints.libraries},
            binaries_sha256=plan.binaries.sha256(tls.endpoint for tls in plan.chains if tls.endpoint),
            instrument_version=INSTRUMENT_VERSION,
            machine=boot_id(),
        )
        yield rig, host


async def _start_backend(stack: AsyncExitStack, plan: Plan, network: Network) -> NetemBackend | Relay:
    if plan.backend != "relay" and (
        netem := await stack.enter_async_context(start_netem(network, plan.placement))
    ):
        return netem
    if plan.backend == "netem":
        raise HostError(f"this kernel has no netem: use --backend relay, or {netem_remedy()}")
    if plan.placement == "sender":
        raise HostError(f'placement "sender" needs netem, which this kernel lacks: {netem_remedy()}')
    return await stack.enter_async_context(start_relay(plan.binaries.relay, network, plan.relays))


def _server_pools(plan: Plan, endpoints: Endpoints, launcher: Launcher) -> dict[Tls, ServerPool]:
    """The one place that knows which kinds of server there are."""

    def pool(tls: Tls) -> ServerPool:
        match tls.server:
            case BuiltInSpec():
                return endpoints.pair_of(tls).server
            case CommandSpec():
                return launcher.pool(tls.server, tls.group, plan.chains[tls])

    return {each: pool(each) for tls in plan.chains for each in (tls, tls.with_built_in_server())}


def _untimed(tls: Tls, tcp: Tcp) -> Trial:
    """A connection to our own server, which can stand in for any."""
    return Trial(INSTANT, tcp, tls.with_built_in_server(), _WARMING_BYTES, LONGEST_UNTIMED_NS, seed=0)


async def add_lane(rig: Rig, plan: Plan, tcp: Tcp) -> Lane:
    """Each build starts a thread for the lane, in which each stack has things to set up."""
    lane = await rig.backend.add_lane()
    for tls in {(tls.endpoint, tls.stack): tls for tls in reversed(list(plan.chains))}.values():
        measurement = await rig.measure(lane, _untimed(tls, tcp))
        if measurement.connect_ns is None:
            raise HostError(f"a lane carries no traffic ({measurement.error}): try another --backend")
    return lane


async def _warm_up(rig: Rig, plan: Plan) -> None:
    """Uses every profile and TCP setting once: what cannot be comes out now, and no sample is a first use."""
    lane = await add_lane(rig, plan, plan.tcps[0])
    turns = zip(itertools.cycle(plan.chains), itertools.cycle(plan.tcps))
    for tls, tcp in itertools.islice(turns, max(len(plan.chains), len(plan.tcps))):
        await rig.measure(lane, trial := _untimed(tls, tcp))
        await rig.prepare_server(lane, replace(trial, tls=tls, timeout_ns=plan.timeout_ns))


async def _top_rate_bps(rig: Rig, relay: Relay, plan: Plan) -> int:
    """The rate at which one TCP transfer would take all of the relay's time: the best of three tries.

    That time includes the ACKs, and both ends' TCP, which runs within the relay's sends.
    """
    tcp = Tcp(initcwnd=40, congestion_control=plan.tcps[0].congestion_control)
    trial = _untimed(next(iter(plan.chains)), tcp)
    bulk = replace(trial, link=replace(INSTANT, rtt_ns=2 * 10**6), payload_bytes=_BULK_BYTES)
    costs_ns: list[int] = []
    for _ in range(3):
        await rig.measure(rig.network.lanes[0], bulk)
        costs_ns.append(relay.last_cpu_ns)
    bits = 8 * _BULK_BYTES * (tcp.mtu + ETHERNET_HEADER_BYTES) / tcp.segment_bytes
    return int(float(f"{bits * 1e9 / min(costs_ns):.2g}"))
