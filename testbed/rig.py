"""Network, backend and endpoints put together: the steps of one sample."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .ends.endpoints import Endpoints
from .ends.reports import ClientReport, Failure, Progress, ServerReport, Usage
from .ends.server import Connect, Server, ServerPool
from .errors import HostError, InstrumentError
from .lanes.backend import Backend, LinkTally
from .lanes.network import Lane, Network
from .lanes.shape import shapes
from .lanes.tap import Seen, Tap
from .traces import Keep, Trace
from .trial import Lateness, Link, Measurement, Tcp, Tls, Trial


@dataclass(frozen=True)
class _Connection:
    """What each part of the testbed reports of one connection."""

    client: ClientReport
    server: ServerReport
    link: LinkTally
    seen: Seen | None

    @property
    def failure(self) -> Failure | None:
        return self.server.failure or self.client.failure

    @property
    def usages(self) -> list[Usage]:
        return [usage for usage in (self.client.usage, self.server.usage) if usage]


@dataclass(frozen=True)
class Rig:
    network: Network
    backend: Backend
    endpoints: Endpoints
    servers: Mapping[Tls, ServerPool]
    tap: Tap | None

    async def open(self, lane: Lane, link: Link, tcp: Tcp, seed: int) -> None:
        await lane.set_tcp(tcp)
        await self.backend.open(lane, *shapes(link, seed))

    async def prepare_server(self, lane: Lane, trial: Trial) -> None:
        """Has the profile's server come up, so that one that cannot is known before the first sample."""
        async with self.servers[trial.tls].lend(lane, trial, self._connector(lane)):
            pass

    async def measure(self, lane: Lane, trial: Trial) -> Measurement:
        async with self.servers[trial.tls].lend(lane, trial, self._connector(lane)) as server:
            refusal = None
            if trial.tls.handshake == "resumed":
                refusal = (await self._connect(lane, trial.untimed(0), server, for_ticket=True)).failure
            connection = await self._connect(lane, trial, server)
        if refusal:
            # Whatever that connection reached, it was not by a resumed handshake.
            failure = Failure(refusal.kind, f"getting a ticket: {refusal.message}")
            client = replace(connection.client, failure=failure, progress=Progress())
            connection = _Connection(client, replace(connection.server, failure=None), connection.link, None)
        # Only a connected socket has taken its route's settings, and both are once TLS has finished.
        if not connection.failure:
            controls = {usage.congestion_control for usage in connection.usages}
            _check(trial.tcp, controls, connection.client.usage.initial_rwnd_bytes)
            _check_core(trial.tls, *connection.usages)
        return _measurement(trial, connection, self.endpoints.pair_of(trial.tls).libraries["core25519"])

    def _connector(self, lane: Lane) -> Connect:
        async def connect(trial: Trial, server: Server) -> ClientReport:
            # A server that is to resume has no ticket to do that with yet.
            return (
                await self._connect(lane, trial, server, for_ticket=trial.tls.handshake == "resumed")
            ).client

        return connect

    async def _connect(
        self, lane: Lane, trial: Trial, server: Server, *, for_ticket: bool = False
    ) -> _Connection:
        if self.tap:
            await self.tap.open(lane, trial.keep)
        await self.open(lane, trial.link, trial.tcp, trial.seed)
        port = await server.listen(lane, trial)
        with_transcript = server.needs_transcript or trial.keep != Keep.COUNTS
        client = await self.endpoints.pair_of(trial.tls).client.connect(
            lane, trial, port, for_ticket=for_ticket, with_transcript=with_transcript
        )
        await server.stop(lane)
        link = await self.backend.close(lane, client.stages_ns)
        secrets = client.transcript.secrets if client.transcript else ""
        seen = self.tap and await self.tap.close(
            lane, trial.tcp, client.start_ns, secrets, client.progress.handshake_bytes_down
        )
        return _Connection(client, await server.finish(lane, trial, client), link, seen)


def _measurement(trial: Trial, connection: _Connection, core_backend: str) -> Measurement:
    client, server, seen = connection.client, connection.server, connection.seen
    failure, usages, progress = connection.failure, connection.usages, client.progress
    counted = seen and seen.handshake
    if counted:
        # The kernel's own count includes retransmissions, and whatever came just after the handshake.
        progress = replace(progress, handshake_segments_down=counted.segments_down)
    by_server = server.usage.retransmits if server.usage else seen and seen.server_retransmits
    late = _total([connection.link.lateness, client.usage.lateness, server.lateness])
    return Measurement(
        outcome=failure.kind if failure else "ok",
        error=failure and failure.message,
        **vars(replace(progress, ttlb_ns=None) if failure else progress),
        retransmits=None if by_server is None else client.usage.retransmits + by_server,
        queue_drops=connection.link.queue_drops,
        client_cpu_ns=client.usage.cpu_ns,
        server_cpu_ns=server.cpu_ns,
        distortion_ns=late and late.ttlb_ns,
        handshake_distortion_ns=late and late.handshake_ns,
        ttfb_distortion_ns=late and late.ttfb_ns,
        handshake_round_trips=counted and counted.round_trips,
        client_handshake_cpu_ns=client.usage.handshake_cpu_ns,
        server_handshake_cpu_ns=server.usage and server.usage.handshake_cpu_ns,
        yardstick_ns=2 * sum(usage.yardstick_ns for usage in usages) // len(usages),
        x25519_backend=core_backend if any(usage.core_public_keys for usage in usages) else None,
        trace=_trace(connection),
    )


def _total(parts: list[Lateness | None]) -> Lateness | None:
    known = [part for part in parts if part]
    return Lateness(*map(sum, zip(*known, strict=True))) if len(known) == len(parts) else None


def _trace(connection: _Connection) -> Trace | None:
    seen, transcript = connection.seen, connection.client.transcript
    if not seen or not seen.packets:
        return None
    return Trace(
        seen.packets, transcript.weights() if transcript and not connection.failure else [], seen.capture
    )


def _check(tcp: Tcp, congestion_controls: set[str], window_bytes: int) -> None:
    if congestion_controls != {tcp.congestion_control}:
        used = " and ".join(sorted(congestion_controls))
        raise HostError(f"asked for {tcp.congestion_control}, but the kernel used {used}")
    if window_bytes < tcp.client_window_segments * tcp.segment_bytes:
        raise HostError(
            f"this kernel opens the client's first window to {window_bytes // tcp.mss_bytes} segments, not "
            f"{tcp.client_window_segments}: lower client_initrwnd, or use a newer kernel or a larger tcp_rmem"
        )


def _check_core(tls: Tls, *ends: Usage) -> None:
    """The core comes in by way of the linker, which a new AWS-LC could bypass without a word."""
    if any((min(end.core_public_keys, end.core_shared_secrets) > 0) != tls.runs_core for end in ends):
        raise InstrumentError(f"asked for x25519 by {tls.x25519}, but {tls.group} ran on other code")
