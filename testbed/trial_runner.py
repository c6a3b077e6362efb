"""Carries out the steps of one sample, inside the supervisor. `TrialRunner._connect` has them in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .errors import InstrumentError
from .lanes.backend import Backend, LinkCounters
from .lanes.network import Lane, Network
from .lanes.shaping import shaping_params
from .lanes.tap import Tap
from .measurement import Distortion, Measurement
from .peers.built_in import Endpoints
from .peers.reports import ClientReport, ConnectionProgress, ConnectionUsage, Failure, ServerReport
from .peers.server import Connect, Server, ServerPool
from .profile import Profile, TlsSettings
from .traces import CaptureLevel, PacketAccount, Trace
from .trial import Link, Transport, Trial


@dataclass(frozen=True)
class _Reports:
    """What the client, the server, the backend and the tap each report about one connection."""

    client: ClientReport
    server: ServerReport
    link: LinkCounters
    tapped: PacketAccount | None = None
    capture: bytes | None = None

    @property
    def failure(self) -> Failure | None:
        return self.server.failure or self.client.failure

    @property
    def usages(self) -> list[ConnectionUsage]:
        return [usage for usage in (self.client.usage, self.server.usage) if usage]


@dataclass(frozen=True)
class TrialRunner:
    """Measures trials on the lanes of one testbed, and checks that each connection was the one that was asked
    for.
    """

    network: Network
    backend: Backend
    endpoints: Endpoints
    servers: Mapping[Profile, ServerPool]
    tap: Tap | None

    async def open(self, lane: Lane, link: Link, transport: Transport, seed: int) -> None:
        await lane.set_routes(transport)
        await self.backend.open(lane, *shaping_params(link, seed))

    async def prepare_server(self, lane: Lane, trial: Trial) -> None:
        """Starts the profile's server, so that one that cannot start is noticed before the first sample."""
        async with self.servers[trial.profile].acquire(lane, trial, self._make_connect_callback(lane)):
            pass

    async def measure(self, lane: Lane, trial: Trial) -> Measurement:
        async with self.servers[trial.profile].acquire(
            lane, trial, self._make_connect_callback(lane)
        ) as server:
            ticket = (
                await self._connect(lane, trial.without_link_shaping(0), server, for_ticket=True)
                if trial.needs_earlier_connection
                else None
            )
            connection = await self._connect(lane, trial, server)
        if ticket and ticket.failure:
            # Without its ticket or token the handshake was another kind, so none of the connection's times is
            # kept.
            failure = Failure(
                ticket.failure.kind,
                f"getting a {'ticket' if trial.profile.tls.resumes else 'token'}: {ticket.failure.message}",
            )
            client = replace(connection.client, failure=failure, progress=ConnectionProgress())
            connection = _Reports(client, replace(connection.server, failure=None), connection.link)
        # A socket takes its route's settings when it connects, so they can be checked only after a success.
        if not connection.failure:
            trial.transport.check_applied(connection.usages)
            _check_x25519_provider(trial.profile.tls, *connection.usages)
        return _combine_reports(
            trial, connection, self.endpoints.pair_of(trial.profile).libraries["core25519"]
        )

    def _make_connect_callback(self, lane: Lane) -> Connect:
        async def connect(trial: Trial, server: Server) -> ClientReport:
            # A warm-up connection has no ticket to resume with, so it makes a full handshake and gets one.
            return (
                await self._connect(lane, trial, server, for_ticket=trial.needs_earlier_connection)
            ).client

        return connect

    async def _connect(
        self, lane: Lane, trial: Trial, server: Server, *, for_ticket: bool = False
    ) -> _Reports:
        if self.tap:
            await self.tap.open(lane, trial.capture_level)
        await self.open(lane, trial.link, trial.transport, trial.seed)
        port = await server.listen(lane, trial)
        with_transcript = server.needs_transcript or trial.capture_level != CaptureLevel.COUNTS
        client = await self.endpoints.pair_of(trial.profile).client.connect(
            lane, trial, port, for_ticket=for_ticket, with_transcript=with_transcript
        )
        await server.stop(lane)
        link = await self.backend.close(lane, client.stage_ends_unix_ns)
        handshake_ns = client.progress.handshake_ns
        options = trial.transport.tap_options(handshake_ns, client.progress.handshake_bytes_down)
        tapped = self.tap and await self.tap.close(lane, client.start_unix_ns, client.key_log or "", options)
        reports = _Reports(client, await server.finish(lane, trial, client), link)
        if not tapped:
            return reports
        account = trial.transport.read_packets(tapped, reports.usages, handshake_ns, trial.link)
        kept = replace(account, packets=[]) if trial.capture_level == CaptureLevel.COUNTS else account
        return replace(reports, tapped=kept, capture=tapped.pcapng)


def _combine_reports(trial: Trial, connection: _Reports, core_backend: str) -> Measurement:
    client, server, tapped = connection.client, connection.server, connection.tapped
    failure, usages, progress = connection.failure, connection.usages, client.progress
    handshake_counts = tapped and tapped.handshake_counts
    if handshake_counts and handshake_counts.segments_down:
        # The tap's count replaces the client's, which includes retransmissions and segments that came just
        # after the handshake.
        progress = replace(progress, handshake_segments_down=handshake_counts.segments_down)
    server_retransmits = server.usage.retransmits if server.usage else tapped and tapped.server_retransmits
    server_distortion = server.distortion
    if server_distortion and handshake_counts and not server.usage:
        server_distortion = _bound_by_stage(server_distortion, trial, progress, handshake_counts.round_trips)
    distortion = _total_distortion([connection.link.distortion, client.usage.distortion, server_distortion])
    return Measurement(
        outcome=failure.kind if failure else "ok",
        error=failure and failure.message,
        **vars(replace(progress, ttlb_ns=None) if failure else progress),
        retransmits=None if server_retransmits is None else client.usage.retransmits + server_retransmits,
        queue_drops=connection.link.queue_drops,
        client_cpu_ns=client.usage.cpu_ns,
        server_cpu_ns=server.cpu_ns,
        distortion_ns=distortion and distortion.ttlb_ns,
        handshake_distortion_ns=distortion and distortion.handshake_ns,
        ttfb_distortion_ns=distortion and distortion.ttfb_ns,
        handshake_round_trips=handshake_counts and handshake_counts.round_trips,
        client_handshake_cpu_ns=client.usage.handshake_cpu_ns,
        server_handshake_cpu_ns=server.usage and server.usage.handshake_cpu_ns,
        yardstick_ns=2 * sum(usage.yardstick_ns for usage in usages) // len(usages),
        x25519_backend=core_backend if any(usage.core_public_keys for usage in usages) else None,
        trace=_trace_of(connection),
    )


def _bound_by_stage(
    whole: Distortion, trial: Trial, progress: ConnectionProgress, round_trips: int
) -> Distortion:
    """Cuts a wait that was seen only for the whole connection down to what each early stage has room for.

    A stage cannot have been delayed by more than it took beyond its round trips. That holds unless jitter has
    shortened those, or the wait was long enough to be counted as one.
    """
    if trial.link.jitter_ns or whole.ttlb_ns >= trial.link.rtt_ns:
        return whole
    has_request_round_trip = trial.payload_bytes > 0 and trial.profile.tls.handshake != "0-rtt"
    stages = (progress.handshake_ns, round_trips), (progress.ttfb_ns, round_trips + has_request_round_trip)
    handshake_ns, ttfb_ns = (
        min(whole.ttlb_ns, max(0, ns - count * trial.link.rtt_ns)) if ns else whole.ttlb_ns
        for ns, count in stages
    )
    return Distortion(handshake_ns, ttfb_ns, whole.ttlb_ns)


def _total_distortion(parts: list[Distortion | None]) -> Distortion | None:
    known = [part for part in parts if part]
    return Distortion(*map(sum, zip(*known, strict=True))) if len(known) == len(parts) else None


def _trace_of(connection: _Reports) -> Trace | None:
    tapped, transcript = connection.tapped, connection.client.transcript_with_secrets
    if not tapped or not tapped.packets:
        return None
    sizes = transcript.message_sizes() if transcript and not connection.failure else []
    return Trace(tapped.packets, sizes, connection.capture)


def _check_x25519_provider(tls: TlsSettings, *ends: ConnectionUsage) -> None:
    """Checks that x25519 ran on the code that was asked for.

    The linker substitutes our core for AWS-LC's functions, and a new AWS-LC could bypass that without any
    error.
    """
    if any((min(end.core_public_keys, end.core_shared_secrets) > 0) != tls.uses_core_x25519 for end in ends):
        raise InstrumentError(f"asked for x25519 by {tls.x25519}, but {tls.group} ran on other code")
