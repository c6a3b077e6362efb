"""The endpoint's client and server processes. Each serves every lane."""

import base64
from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..chains import Chains
from ..lanes.network import Lane, Network
from ..lanes.program import Message, Program, start_program
from ..trial import Lateness, Tls, Trial
from .profiles import ends_of
from .reports import ClientReport, Failure, Progress, ServerReport, Usage
from .server import Connect, Server
from .transcript import Transcript

_PORT = 443


@dataclass(frozen=True)
class _Endpoint:
    """A running endpoint, with the place that each profile has in its list."""

    program: Program
    profiles: Mapping[Tls, int]

    def meeting(self, lane: Lane, trial: Trial, port: int) -> dict[str, object]:
        """The part of a command that the client's and the server's have in common."""
        return {
            "lane": lane.index,
            "profile_index": self.profiles[trial.tls],
            "address": f"{lane.server.address}:{port}",
            "expected_duration_ns": trial.span_ns,
        }


class Client(_Endpoint):
    """The endpoint as the client."""

    async def connect(
        self, lane: Lane, trial: Trial, port: int, *, for_ticket: bool, with_transcript: bool
    ) -> ClientReport:
        """Makes one connection. When this returns, its socket is gone."""
        request = self.meeting(lane, trial, port) | {
            "payload_bytes": trial.payload_bytes,
            "timeout_ns": trial.timeout_ns,
            "fetch_ticket": for_ticket,
            "with_transcript": with_transcript,
        }
        # It may wait as long again for the verdict on its certificate.
        reply = await self.program.ask(request, takes_s=2 * trial.timeout_ns / 1e9)
        return ClientReport(
            failure=_failure(reply),
            progress=Progress(**reply["progress"]),
            port=reply["local_port"],
            start_ns=reply["start_unix_ns"],
            transcript=_transcript(reply),
            usage=_usage(reply),
        )


class BuiltInServer:
    """The endpoint as the server. It has a thread for each lane, and so is its own pool."""

    needs_transcript = False

    def __init__(self, endpoint: _Endpoint) -> None:
        self._endpoint = endpoint
        self._stopped: dict[int, Message] = {}

    def lend(self, lane: Lane, trial: Trial, connect: Connect) -> AbstractAsyncContextManager[Server]:
        return nullcontext(self)

    async def listen(self, lane: Lane, trial: Trial) -> int:
        await self._endpoint.program.ask({"op": "listen", **self._endpoint.meeting(lane, trial, _PORT)})
        return _PORT

    async def stop(self, lane: Lane) -> None:
        self._stopped[lane.index] = await self._endpoint.program.ask({"op": "stop", "lane": lane.index})

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        reply = self._stopped.pop(lane.index)
        usage, own, failure = _usage(reply), _failure(reply), None
        # s2n-tls refuses a client's certificate with a bare close.
        if own and client.failure and own.kind == "certificate" != client.failure.kind:
            failure = Failure(own.kind, f"at the server: {own.message}")
        return ServerReport(usage.cpu_ns, usage.lateness, failure, usage)


def _failure(reply: Message) -> Failure | None:
    return Failure(**reply["failure"]) if reply["failure"] else None


def _usage(reply: Message) -> Usage:
    fields = dict(reply["usage"])
    distortion = fields.pop("distortion")
    return Usage(**fields, lateness=distortion and Lateness(**distortion))


def _transcript(reply: Message) -> Transcript | None:
    if not reply["transcript"]:
        return None
    up, down = map(base64.b64decode, reply["transcript"])
    return Transcript(up, down, reply["key_log"])


@dataclass(frozen=True)
class Pair:
    """A client and a server of one build."""

    client: Client
    server: BuiltInServer
    libraries: Mapping[str, str]


@dataclass(frozen=True)
class Endpoints:
    """A pair for each build that the profiles name."""

    _pairs: Mapping[Path | None, Pair]

    def pair_of(self, tls: Tls) -> Pair:
        return self._pairs[tls.endpoint]

    @property
    def libraries(self) -> dict[str, str]:
        return {
            f"{name} in {path}" if path else name: version
            for path, pair in self._pairs.items()
            for name, version in pair.libraries.items()
        }


@asynccontextmanager
async def start_endpoints(
    installed: Path, network: Network, chains: Mapping[Tls, Chains]
) -> AsyncGenerator[Endpoints]:
    async with AsyncExitStack() as stack:
        pairs: dict[Path | None, Pair] = {}
        for path in dict.fromkeys(tls.endpoint for tls in chains):
            own = {tls: chain for tls, chain in chains.items() if tls.endpoint == path}
            pairs[path] = await stack.enter_async_context(_start_pair(path or installed, network, own))
        yield Endpoints(pairs)


@asynccontextmanager
async def _start_pair(binary: Path, network: Network, chains: Mapping[Tls, Chains]) -> AsyncGenerator[Pair]:
    ends = [ends_of(tls, own) for tls, own in chains.items()]
    # Our server can also stand in for a user's, to try a lane. A profile's own place comes first.
    places = {tls.with_built_in_server(): place for place, tls in enumerate(chains)}
    places |= {tls: place for place, tls in enumerate(chains)}
    async with (
        start_program("client", [binary, "client"], network.client.namespace) as client,
        start_program("server", [binary, "server"], network.server.namespace) as server,
    ):
        await server.ask({"profiles": [end["server"] for end in ends]})
        ready = await client.ask({"profiles": [end["client"] for end in ends]})
        yield Pair(Client(client, places), BuiltInServer(_Endpoint(server, places)), ready["libraries"])
