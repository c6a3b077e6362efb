"""Network, backend and endpoints put together: the steps of one sample."""

import os
import platform
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import asdict, dataclass
from importlib.metadata import version

from .awake import should_keep_awake
from .endpoints import Endpoints, start_endpoints
from .errors import HostError
from .host import TCP_SETTINGS, Host, cpu_model
from .network import CONGESTION_CONTROL, Lane, Network, open_network
from .program import start_program
from .relay_backend import Relay, start_relay
from .testbed import Plan
from .trial import Link, Measurement, Tls, Trial


@dataclass(frozen=True)
class Rig:
    network: Network
    backend: Relay
    endpoints: Endpoints
    host: Host

    async def measure(self, lane: Lane, trial: Trial) -> Measurement:
        await lane.server.set_initcwnd(trial.initcwnd)
        await self.backend.open(lane, trial.link, trial.seed)
        connection = await self.endpoints.connect(lane, trial)
        link = await self.backend.close(lane)

        client, server = connection.client, connection.server
        used = {client.congestion_control, server.congestion_control}
        # A socket takes its route's choice only when it is connected, as both are once TLS has finished.
        if connection.outcome == "ok" and used != {CONGESTION_CONTROL}:
            raise HostError(
                f"asked for {CONGESTION_CONTROL}, but the kernel used {' and '.join(sorted(used))}"
            )
        return Measurement(
            outcome=connection.outcome,
            error=connection.error,
            **asdict(connection.progress),
            retransmits=client.retransmits + server.retransmits,
            queue_drops=link.queue_drops,
            client_cpu_ns=client.cpu_ns,
            server_cpu_ns=server.cpu_ns,
            distortion_ns=None
            if client.late_ns is None or server.late_ns is None
            else link.late_ns + client.late_ns + server.late_ns,
        )

    async def warm_up(self, profiles: Sequence[Tls]) -> None:
        """Uses every lane and every profile once, so that no sample pays for a first use."""
        lanes, instant = self.network.lanes, Link(rtt_ns=0, bandwidth_bps=10**11, loss=0)
        for turn in range(max(len(lanes), len(profiles))):
            tls = profiles[turn % len(profiles)]
            trial = Trial(instant, initcwnd=10, tls=tls, payload_bytes=20_000, timeout_ns=10 * 10**9, seed=0)
            measurement = await self.measure(lanes[turn % len(lanes)], trial)
            if measurement.connect_ns is None:
                raise HostError(f"a lane carries no traffic ({measurement.error}): try again as root")


@asynccontextmanager
async def open_rig(plan: Plan) -> AsyncGenerator[Rig]:
    async with (
        open_network(plan.lanes) as network,
        start_program("keep-awake process", [plan.binaries.relay, "keep-awake"], network.router)
        if (kept_awake := should_keep_awake())
        else nullcontext(),
        start_relay(plan.binaries.relay, network) as relay,
        start_endpoints(plan.binaries.endpoint, network, plan.chains) as endpoints,
    ):
        tcp = {name: network.server.read_sysctl(f"net.ipv4.{name}") for name in TCP_SETTINGS}
        host = Host(
            name=platform.node(),
            kernel=platform.release(),
            cpu=cpu_model(),
            cpus=len(os.sched_getaffinity(0)),
            backend="relay",
            realtime=relay.realtime,
            kept_awake=kept_awake,
            lanes=plan.lanes,
            tcp={"congestion_control": CONGESTION_CONTROL, **tcp},
            libraries={"pqttlb": version("pqttlb"), **endpoints.libraries},
            binaries_sha256=plan.binaries.sha256(),
        )
        rig = Rig(network, relay, endpoints, host)
        await rig.warm_up(list(plan.chains))
        yield rig
