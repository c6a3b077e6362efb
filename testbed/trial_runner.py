"""Carries out the steps of one sample, inside the supervisor. `TrialRunner._connect` has them in order."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from .errors import InstrumentError
from .host_lock import HostLock
from .lanes.backend import Backend, LinkCounters
from .lanes.network import Lane, Network
from .lanes.shaping import shaping_params
from .lanes.tap import Tap
from .measurement import Distortion, Measurement
from .peers.built_in import Endpoints
from .peers.client import Client
from .peers.page_reports import measurement_of_page
from .peers.reports import ClientReport, ConnectionProgress, ConnectionUsage, Failure, ServerReport
from .peers.server import Connect, Server, ServerPool
from .profile import Profile, TlsSettings
from .traces import CaptureLevel, PacketAccount, Trace
from .trial import Trial
from .wire.transcript import Transcript
from .workloads import Page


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

    @property
    def built_in_usages(self) -> list[ConnectionUsage]:
        return [usage for usage in self.usages if usage.is_built_in]


@dataclass(frozen=True)
class TrialRunner:
    """Measures trials on the lanes of one testbed, and checks that each connection was the one that was asked
    for.
    """

    network: Network
    backend: Backend
    endpoints: Endpoints
    clients: Mapping[Profile, Client]
    servers: Mapping[Profile, ServerPool]
    tap: Tap | None
    _host_lock: HostLock = field(default_factory=HostLock)
    _warm_threads: dict[Hashable, int] = field(default_factory=dict[Hashable, int])
    """For each lane, build and library, how many connections' threads have made a handshake."""

    async def warm_up_programs(self, lane: Lane, trial: Trial) -> None:
        """Tries the profile's server and client, so that one that cannot work is noticed before the first
        sample.
        """
        client = self.clients[trial.profile]
        async with self.servers[trial.profile].acquire(
            lane, trial, self._make_connect_callback(lane)
        ) as server:

            async def connect() -> ClientReport:
                return (await self._connect(lane, trial, client, server)).client

            await client.warm_up(lane, connect)

    async def measure(self, lane: Lane, trial: Trial) -> Measurement:
        client, pool = self.clients[trial.profile], self.servers[trial.profile]
        async with (
            self._host_lock.held(is_exclusive=client.needs_whole_host),
            pool.acquire(lane, trial, self._make_connect_callback(lane)) as server,
        ):
            ticket, tls = None, trial.profile.tls
            threads = lane.index, trial.profile.endpoint, tls.stack, tls.transport
            is_cold = trial.workload.max_connections > self._warm_threads.get(threads, 1)
            if trial.needs_earlier_connection or is_cold:
                untimed = trial.without_link_shaping(trial.workload.handshakes_only())
                ticket = await self._connect(lane, untimed, client, server, for_ticket=True)
            if is_cold:
                self._warm_threads[threads] = trial.workload.max_connections
            connection = await self._connect(lane, trial, client, server)
        if ticket and ticket.failure and trial.needs_earlier_connection:
            # Without its ticket or token the handshake was another kind, so none of the connection's times is
            # kept.
            failure = Failure(
                ticket.failure.kind,
                f"getting a {'ticket' if trial.profile.tls.resumes else 'token'}: {ticket.failure.message}",
            )
            untimed = replace(connection.client, failure=failure, progress=ConnectionProgress(), page=None)
            connection = _Reports(untimed, replace(connection.server, failure=None), connection.link)
        # A socket takes its route's settings when it connects, so they can be checked only after a success.
        if not connection.failure:
            trial.transport.check_applied(connection.built_in_usages)
            _check_x25519_provider(trial.profile.tls, *connection.built_in_usages)
        return _combine_reports(
            trial, connection, self.endpoints.pair_of(trial.profile).libraries["core25519"]
        )

    def _make_connect_callback(self, lane: Lane) -> Connect:
        """A server is warmed up by the built-in client, which is quick and tells when the first byte came."""

        async def connect(trial: Trial, server: Server) -> ClientReport:
            # A warm-up connection has no ticket to resume with, so it makes a full handshake and gets one.
            client, for_ticket = self.endpoints.pair_of(trial.profile).client, trial.needs_earlier_connection
            return (await self._connect(lane, trial, client, server, for_ticket=for_ticket)).client

        return connect

    async def _connect(
        self, lane: Lane, trial: Trial, client: Client, server: Server, *, for_ticket: bool = False
    ) -> _Reports:
        level = trial.capture_level
        await lane.set_routes(trial.transport)
        # The tap, the backend and the server get ready side by side, because each wait costs CPU time.
        tap_opened = self.tap and self.tap.open(
            lane, CaptureLevel.FRAMES if client.is_timed_from_wire else level
        )
        link_opened = self.backend.open(lane, *shaping_params(trial.link, trial.seed))
        port = await server.listen(lane, trial)
        for opened in filter(None, (link_opened, tap_opened)):
            await opened
        with_transcript = server.needs_transcript or level != CaptureLevel.COUNTS
        await client.connect(lane, trial, port, for_ticket=for_ticket, with_transcript=with_transcript)
        report = await client.report(lane, trial, await server.stop(lane))
        handshake_ns = report.progress.handshake_ns
        options = trial.transport.tap_options(handshake_ns, report.progress.handshake_bytes_down)
        tap_closed = self.tap and self.tap.close(
            lane, report.local_port, level, report.start_unix_ns, report.key_log or "", options
        )
        link = await self.backend.close(lane, report.stage_ends_unix_ns)
        tapped = self.tap.trusted_part(await tap_closed) if self.tap and tap_closed else None
        # The server's end is reset first. While it sends, the number that the client's would need keeps
        # moving.
        reports = _Reports(report, await server.finish(lane, trial, report), link)
        await client.finish(lane, port)
        if not tapped:
            return reports
        account = trial.transport.read_packets(tapped, reports.usages, handshake_ns, trial.link)
        kept = replace(account, packets=[]) if level == CaptureLevel.COUNTS else account
        return replace(reports, tapped=kept, capture=tapped.pcapng)


def _combine_reports(trial: Trial, connection: _Reports, core_backend: str) -> Measurement:
    client, server, tapped = connection.client, connection.server, connection.tapped
    failure, usages, progress = connection.failure, connection.built_in_usages, client.progress
    handshake_counts = tapped and tapped.handshake_counts
    if handshake_counts and handshake_counts.segments_down:
        # The tap's count replaces the client's, which includes retransmissions and segments that came just
        # after the handshake.
        progress = replace(progress, handshake_segments_down=handshake_counts.segments_down)
    ends = (client.usage, client.usage.distortion), (server.usage, server.distortion)
    parts, retransmits = list[Distortion | None]([connection.link.distortion]), list[int | None]()
    for index, (usage, waits) in enumerate(ends):
        if usage and usage.is_built_in:
            retransmits.append(usage.retransmits)
        else:
            retransmits.append(tapped.retransmits[index] if tapped and tapped.retransmits else None)
            if waits and handshake_counts:
                waits = _bound_by_stage(waits, trial, progress, handshake_counts.round_trips)
        parts.append(waits)
    distortion = _total_distortion(parts)
    measurement = Measurement(
        outcome=failure.kind if failure else "ok",
        error=failure and failure.message,
        **vars(replace(progress, ttlb_ns=None) if failure else progress),
        retransmits=None if None in retransmits else sum(filter(None, retransmits)),
        queue_drops=connection.link.queue_drops,
        client_cpu_ns=client.usage.cpu_ns,
        server_cpu_ns=server.cpu_ns,
        distortion_ns=distortion and distortion.ttlb_ns,
        handshake_distortion_ns=distortion and distortion.handshake_ns,
        ttfb_distortion_ns=distortion and distortion.ttfb_ns,
        handshake_round_trips=handshake_counts and handshake_counts.round_trips,
        client_handshake_cpu_ns=client.usage.handshake_cpu_ns,
        server_handshake_cpu_ns=server.usage and server.usage.handshake_cpu_ns,
        yardstick_ns=2 * sum(usage.yardstick_ns for usage in usages) // len(usages) if usages else None,
        slept_ns=sum(usage.slept_ns for usage in usages),
        x25519_backend=core_backend if any(usage.core_public_keys for usage in usages) else None,
        trace=_trace_of(connection),
    )
    if client.page and isinstance(page := trial.workload, Page):
        link_ns = connection.link.distortion.ttlb_ns
        return measurement_of_page(measurement, page, client.page, server.usages, link_ns)
    transcript = client.transcript_with_secrets if len(usages) < len(ends) else None
    return _with_choices(measurement, transcript) if transcript else measurement


def _with_choices(measurement: Measurement, transcript: Transcript) -> Measurement:
    """Adds what a user's client or server may choose for itself."""
    if not (transcript.client_hellos and transcript.server_hello):
        return measurement
    certificates = transcript.server_certificates
    return replace(
        measurement,
        key_shares=" + ".join(transcript.client_hellos[0].key_shares) or "none",
        hello_retries=len(transcript.server_hellos) - 1,
        certificates_sent=len(certificates) if certificates else measurement.certificates_sent,
    )


def _bound_by_stage(
    whole: Distortion, trial: Trial, progress: ConnectionProgress, round_trips: int
) -> Distortion:
    """Cuts the waits of a user's program, which are seen only from outside, down to what each early stage has
    room for.

    A stage cannot have been delayed by more than it took beyond its round trips. That holds unless jitter has
    shortened those, or the wait was long enough to be counted as one.
    """
    if trial.link.jitter_ns or whole.ttlb_ns >= trial.link.rtt_ns:
        return whole
    has_request_round_trip = trial.payload_bytes > 0 and trial.profile.tls.handshake != "0-rtt"
    stages = (progress.handshake_ns, round_trips), (progress.ttfb_ns, round_trips + has_request_round_trip)
    handshake_ns, ttfb_ns = (
        min(wait_ns, max(0, ns - count * trial.link.rtt_ns)) if ns else wait_ns
        for wait_ns, (ns, count) in zip(whole, stages, strict=False)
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
    hellos = transcript.client_hellos if transcript and not connection.client.usage.is_built_in else []
    return Trace(tapped.packets, sizes, connection.capture, hellos[0].describe_offer() if hellos else ())


def _check_x25519_provider(tls: TlsSettings, *ends: ConnectionUsage) -> None:
    """Checks that x25519 ran on the code that was asked for.

    The linker substitutes our core for AWS-LC's functions, and a new AWS-LC could bypass that without any
    error.
    """
    if any((min(end.core_public_keys, end.core_shared_secrets) > 0) != tls.uses_core_x25519 for end in ends):
        raise InstrumentError(f"asked for x25519 by {tls.x25519}, but {tls.group} ran on other code")
