"""Starts and controls the built-in client and server, which are two processes of pqttlb-endpoint."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..chains import Chains
from ..lanes.network import Lane, Network
from ..processes.json_lines import JsonLinesProcess, start_json_lines_process
from ..profile import Profile
from ..traces import CaptureLevel
from ..trial import Trial
from .protocol import ConnectCommand, EndpointSetup, ListenCommand, StopCommand, Waits, endpoint_profiles
from .reports import ClientReport, Failure, ServerReport, SetupReply, StopReply
from .server import Connect, Server
from .slowdown import TimedHandshakes

_PORT = 443


@dataclass(frozen=True)
class _EndpointProcess:
    """A running process of pqttlb-endpoint, which serves every lane with a thread of its own."""

    process: JsonLinesProcess
    profile_indexes: Mapping[Profile, int]
    waits_of: Callable[[Trial], Waits]

    def connection_fields(
        self, lane: Lane, trial: Trial, port: int
    ) -> tuple[int, int, str, int, Mapping[str, object], Waits]:
        """Returns the fields with which both `ConnectCommand` and `ListenCommand` begin."""
        address = f"{lane.server.address}:{port}"
        return (
            lane.index,
            self.profile_indexes[trial.profile],
            address,
            trial.expected_duration_ns,
            trial.transport.endpoint_settings(),
            self.waits_of(trial),
        )


@dataclass(frozen=True)
class BuiltInClient(_EndpointProcess):
    """The built-in TLS client, which takes its own timestamps."""

    is_timed_from_wire = needs_whole_host = False
    _reports: dict[int, ClientReport] = field(default_factory=dict[int, ClientReport])

    async def warm_up(self, lane: Lane, connect: Callable[[], Awaitable[ClientReport]]) -> None:
        """Does nothing, because the testbed has already used every profile with the built-in ends."""

    async def connect(
        self, lane: Lane, trial: Trial, port: int, *, for_ticket: bool, with_transcript: bool
    ) -> None:
        fields = self.connection_fields(lane, trial, port)
        command = ConnectCommand(
            *fields,
            trial.workload.client_settings(),
            trial.timeout_ns,
            for_ticket,
            with_transcript,
            trial.start_gap_ns,
        )
        # With mutual TLS, the client may wait a second timeout for the server to accept its certificate.
        takes_s = 2 * trial.timeout_ns / 1e9
        self._reports[lane.index] = await self.process.request(command, ClientReport, takes_s=takes_s)

    async def report(self, lane: Lane, trial: Trial, server_secrets: str) -> ClientReport:
        return self._reports.pop(lane.index)

    async def finish(self, lane: Lane, port: int) -> None:
        """Does nothing, because the client has reset its socket."""


@dataclass(frozen=True)
class BuiltInServer(_EndpointProcess):
    """The built-in TLS server. One process can serve all lanes at once, so it is also its
    own `ServerPool`.
    """

    needs_transcript = False
    _replies: dict[int, StopReply] = field(default_factory=dict[int, StopReply])

    def acquire(self, lane: Lane, trial: Trial, connect: Connect) -> AbstractAsyncContextManager[Server]:
        return nullcontext(self)

    async def listen(self, lane: Lane, trial: Trial) -> int:
        with_trace = trial.capture_level != CaptureLevel.COUNTS or not trial.profile.client.is_built_in
        fields = self.connection_fields(lane, trial, _PORT)
        await self.process.request(ListenCommand(*fields, trial.workload.server_settings(), with_trace))
        return _PORT

    async def stop(self, lane: Lane) -> str:
        reply = self._replies[lane.index] = await self.process.request(StopCommand(lane.index), StopReply)
        return reply.key_log or ""

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        connections = self._replies.pop(lane.index).connections
        reply, failure = connections[0], None
        # s2n-tls refuses a client's certificate by closing with no alert, so only the server knows the cause.
        if reply.failure and client.failure and reply.failure.kind == "certificate" != client.failure.kind:
            failure = Failure("certificate", f"at the server: {reply.failure.message}")
        usages = tuple(connection.usage for connection in connections)
        return ServerReport(reply.usage.cpu_ns, reply.usage.distortion, failure, usages)


@dataclass(frozen=True)
class EndpointPair:
    """The client process and the server process of one build of pqttlb-endpoint."""

    client: BuiltInClient
    server: BuiltInServer
    libraries: Mapping[str, str]


@dataclass(frozen=True)
class Endpoints:
    """The running client and server of every build that the sweep's profiles name."""

    _pairs: Mapping[Path | None, EndpointPair]

    def pair_of(self, profile: Profile) -> EndpointPair:
        return self._pairs[profile.endpoint]

    @property
    def libraries(self) -> dict[str, str]:
        return {
            f"{name} in {path}" if path else name: version
            for path, pair in self._pairs.items()
            for name, version in pair.libraries.items()
        }


@asynccontextmanager
async def start_endpoints(
    installed: Path, network: Network, chains: Mapping[Profile, Chains], timed: TimedHandshakes
) -> AsyncGenerator[Endpoints]:
    async with AsyncExitStack() as stack:
        pairs: dict[Path | None, EndpointPair] = {}
        for path in dict.fromkeys(profile.endpoint for profile in chains):
            build_chains = {profile: chain for profile, chain in chains.items() if profile.endpoint == path}
            pairs[path] = await stack.enter_async_context(
                _start_pair(path or installed, network, build_chains, timed)
            )
        yield Endpoints(pairs)


@asynccontextmanager
async def _start_pair(
    binary: Path, network: Network, chains: Mapping[Profile, Chains], timed: TimedHandshakes
) -> AsyncGenerator[EndpointPair]:
    pairs = [endpoint_profiles(profile.tls, build_chains) for profile, build_chains in chains.items()]
    # The built-in ends also warm up lanes for a profile that has a user's programs. A profile's own index
    # takes precedence.
    indexes = {profile.with_built_in_programs(): index for index, profile in enumerate(chains)}
    indexes |= {profile: index for index, profile in enumerate(chains)}
    async with (
        start_json_lines_process("client", [binary, "client"], network.client.namespace) as client,
        start_json_lines_process("server", [binary, "server"], network.server.namespace) as server,
    ):
        await server.request(EndpointSetup([pair.server for pair in pairs]))
        ready = await client.request(EndpointSetup([pair.client for pair in pairs]), SetupReply)
        yield EndpointPair(
            BuiltInClient(client, indexes, partial(timed.waits, end=0)),
            BuiltInServer(server, indexes, partial(timed.waits, end=1)),
            ready.libraries,
        )
