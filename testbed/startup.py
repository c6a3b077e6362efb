"""Starts all parts of a testbed inside the supervisor, warms them up, and describes the host."""

import itertools
import os
import platform
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from importlib.metadata import version

from .errors import HostError
from .hosts.awake import should_keep_cpus_awake
from .hosts.host import INSTRUMENT_VERSION, TCP_SETTINGS, Host, boot_id, congestion_parameters, cpu_model
from .hosts.remedies import netem_remedy
from .lanes.netem_backend import NetemBackend, start_netem
from .lanes.network import Lane, Network, open_network
from .lanes.relay_backend import RelayBackend, start_relay
from .lanes.tap import start_tap
from .messages import TestbedConfig
from .peers.built_in import Endpoints, start_endpoints
from .peers.client import Client
from .peers.server import ServerPool
from .peers.slowdown import time_handshakes
from .peers.user_client import UserClient, UserClientLauncher
from .peers.user_server import UserServerLauncher
from .processes.keep_awake import keep_awake
from .profile import Profile
from .program_specs import BuiltInSpec, CommandSpec
from .trial import DEFAULT_MTU, INSTANT_LINK, MAX_UNTIMED_NS, Transport, Trial
from .trial_runner import TrialRunner
from .workloads import RequestsInARow

_WARM_UP_BYTES = 20_000
_BULK_BYTES = 2**20


@asynccontextmanager
async def open_trial_runner(config: TestbedConfig) -> AsyncGenerator[tuple[TrialRunner, Host]]:
    async with AsyncExitStack() as stack:
        enter, binaries = stack.enter_async_context, config.binaries
        timed = time_handshakes(
            binaries.endpoint, {p: config.chains[p] for p in config.slowed_profiles}, config.probe_ns
        )
        mtu = max(DEFAULT_MTU, *(transport.mtu for transport in config.transports))
        network = await enter(open_network(mtu, single_packets=config.placement == "router"))
        if kept_awake := should_keep_cpus_awake():
            await enter(keep_awake(binaries.relay, network.router.namespace))
        backend = await _start_backend(stack, config, network)
        payloads = {0, _WARM_UP_BYTES, *config.payloads}
        launcher = UserServerLauncher(network.server.namespace, backend, payloads, stack)
        has_users_client = not all(profile.client.is_built_in for profile in config.chains)
        whole_frames = config.captures > 0 or has_users_client
        tap = await enter(start_tap(binaries.relay, network, whole_frames)) if config.has_tap else None
        # The launchers kill whatever is left in their namespaces, so they must close after the built-in ends.
        client_launcher = tap and UserClientLauncher(network.client.namespace, backend, tap, stack)
        endpoints = await enter(start_endpoints(binaries.endpoint, network, config.chains, timed))
        clients = _clients(config, endpoints, client_launcher)
        runner = TrialRunner(
            network, backend, endpoints, clients, _server_pools(config, endpoints, launcher), tap
        )
        await _warm_up(runner, config)
        # A browser takes a new interface for a change of network, and drops its connections. So every lane is
        # built before a user's client is timed.
        while has_users_client and len(network.lanes) < config.lanes:
            await add_lane(runner, config, len(network.lanes), config.transports[0])
        relay = backend if isinstance(backend, RelayBackend) else None
        host = Host(
            name=platform.node(),
            kernel=platform.release(),
            cpu=cpu_model(),
            cpus=len(os.sched_getaffinity(0)),
            backend=backend.name,
            seeded=backend.seeded,
            realtime=backend.realtime,
            relay_top_bps=await _measure_relay_rate_bps(runner, relay, config) if relay else None,
            kept_awake=kept_awake,
            lanes=config.lanes,
            tcp={name: network.client.namespace.read_sysctl(f"net.ipv4.{name}") for name in TCP_SETTINGS}
            | congestion_parameters(transport.congestion_control for transport in config.transports),
            libraries={"pqttlb": version("pqttlb"), **runner.endpoints.libraries},
            binaries_sha256=binaries.sha256(filter(None, (profile.endpoint for profile in config.chains))),
            instrument_version=INSTRUMENT_VERSION,
            machine=boot_id(),
        )
        yield runner, host


async def _start_backend(
    stack: AsyncExitStack, config: TestbedConfig, network: Network
) -> NetemBackend | RelayBackend:
    if config.backend != "relay" and (
        netem := await stack.enter_async_context(start_netem(network, config.placement))
    ):
        return netem
    if config.backend == "netem":
        raise HostError(f"this kernel has no netem: use --backend relay, or {netem_remedy()}")
    if config.placement == "sender":
        raise HostError(f'placement "sender" needs netem, which this kernel lacks: {netem_remedy()}')
    return await stack.enter_async_context(
        start_relay(config.binaries.relay, network, config.relays, config.traces)
    )


def _clients(
    config: TestbedConfig, endpoints: Endpoints, launcher: UserClientLauncher | None
) -> dict[Profile, Client]:
    def client(profile: Profile) -> Client:
        match profile.client:
            case BuiltInSpec():
                return endpoints.pair_of(profile).client
            case CommandSpec():
                assert launcher, "a user's client is timed by the tap"
                return UserClient(profile.client, config.chains[profile], launcher)

    profiles = *config.chains, *map(Profile.with_built_in_programs, config.chains)
    return {profile: client(profile) for profile in profiles}


def _server_pools(
    config: TestbedConfig, endpoints: Endpoints, launcher: UserServerLauncher
) -> dict[Profile, ServerPool]:
    def pool(profile: Profile) -> ServerPool:
        match profile.server:
            case BuiltInSpec():
                return endpoints.pair_of(profile).server
            case CommandSpec():
                return launcher.create_pool(profile.server, profile.tls, config.chains[profile])

    profiles = *config.chains, *map(Profile.with_built_in_programs, config.chains)
    return {profile: pool(profile) for profile in profiles}


def _warm_up_trial(profile: Profile, transport: Transport) -> Trial:
    """Returns an untimed trial with the built-in ends, which can take the place of a user's programs to
    exercise a lane.
    """
    return Trial(
        INSTANT_LINK,
        transport,
        profile.with_built_in_programs(),
        RequestsInARow(_WARM_UP_BYTES),
        MAX_UNTIMED_NS,
        seed=0,
    )


async def add_lane(runner: TrialRunner, config: TestbedConfig, index: int, transport: Transport) -> Lane:
    """Adds a lane, and makes an untimed connection on it with each build, TLS library and transport.

    Each build starts a thread for the lane, and each library initialises itself on its first use in a thread.
    The lane is left with the routes of `transport`.
    """
    lane = await runner.backend.add_lane(index)
    settings = {t.name: t for t in (*config.transports, transport)}
    by_build = {(p.endpoint, p.tls.stack, p.tls.transport): p for p in reversed(list(config.chains))}
    for profile in sorted(by_build.values(), key=lambda profile: profile.tls.transport == transport.name):
        measurement = await runner.measure(lane, _warm_up_trial(profile, settings[profile.tls.transport]))
        if measurement.connect_ns is None and measurement.outcome in ("timeout", "connection"):
            raise HostError(f"a lane carries no traffic ({measurement.error}): try another --backend")
    return lane


async def _warm_up(runner: TrialRunner, config: TestbedConfig) -> None:
    """Uses every profile and every setting of a transport once, so that an impossible one fails now, and no
    sample pays for a first use.
    """
    lane = await add_lane(runner, config, 0, config.transports[0])
    for name in dict.fromkeys(transport.name for transport in config.transports):
        profiles = [profile for profile in config.chains if profile.tls.transport == name]
        settings = [transport for transport in config.transports if transport.name == name]
        combinations = zip(itertools.cycle(profiles), itertools.cycle(settings))
        for profile, transport in itertools.islice(combinations, max(len(profiles), len(settings))):
            await runner.measure(lane, trial := _warm_up_trial(profile, transport))
            await runner.warm_up_programs(lane, replace(trial, profile=profile, timeout_ns=config.timeout_ns))


async def _measure_relay_rate_bps(runner: TrialRunner, relay: RelayBackend, config: TestbedConfig) -> int:
    """Returns the rate at which one transfer would take all of the relay's CPU time, as the best of three
    tries.

    That time includes the ACKs, and the TCP processing of both ends, which the kernel does inside the relay's
    system calls.
    """
    transport = config.transports[0].for_bulk_transfer()
    trial = _warm_up_trial(next(p for p in config.chains if p.tls.transport == transport.name), transport)
    bulk = replace(trial, link=replace(INSTANT_LINK, rtt_ns=2 * 10**6), workload=RequestsInARow(_BULK_BYTES))
    costs_ns: list[int] = []
    for _ in range(3):
        await runner.measure(runner.network.lanes[0], bulk)
        costs_ns.append(relay.last_cpu_ns)
    bits = 8 * _BULK_BYTES * (1 + transport.header_bytes / transport.segment_bytes)
    return int(float(f"{bits * 1e9 / min(costs_ns):.2g}"))
