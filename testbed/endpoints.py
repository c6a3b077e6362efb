"""The TLS client and server processes. Each serves every lane."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from .chains import HOST_NAME, Chain
from .network import Lane, Network
from .program import Program, start_program
from .trial import Tls, Trial


@dataclass(frozen=True)
class Usage:
    """One end's account of a connection."""

    cpu_ns: int
    handshake_cpu_ns: int | None
    yardstick_ns: int
    late_ns: int | None
    retransmits: int
    congestion_control: str
    first_window_bytes: int
    core_public_keys: int
    core_shared_secrets: int


@dataclass(frozen=True)
class Progress:
    connect_ns: int | None
    handshake_ns: int | None
    ttfb_ns: int | None
    ttlb_ns: int | None
    handshake_bytes_up: int | None
    handshake_bytes_down: int | None
    handshake_segments_up: int | None
    handshake_segments_down: int | None


@dataclass(frozen=True)
class Connection:
    outcome: str
    error: str | None
    progress: Progress
    client: Usage
    server: Usage


@dataclass(frozen=True)
class Pair:
    """A client and a server of one build."""

    _client: Program
    _server: Program
    _profiles: Mapping[Tls, int]
    libraries: Mapping[str, str]

    async def connect(self, lane: Lane, trial: Trial) -> Connection:
        """Makes one connection. When this returns, both its sockets are gone."""
        meeting = {
            "lane": lane.index,
            "profile": self._profiles[trial.tls],
            "address": f"{lane.server.address}:443",
            "span_ns": trial.span_ns,
        }
        await self._server.ask({"op": "listen", **meeting})
        client = await self._client.ask(
            {**meeting, "payload_bytes": trial.payload_bytes, "timeout_ns": trial.timeout_ns},
            takes_s=trial.timeout_ns / 1e9,
        )
        server = await self._server.ask({"op": "stop", "lane": lane.index})
        failure = client["failure"]
        return Connection(
            outcome=failure["kind"] if failure else "ok",
            error=failure["message"] if failure else None,
            progress=Progress(**client["progress"]),
            client=Usage(**client["usage"]),
            server=Usage(**server["usage"]),
        )


@dataclass(frozen=True)
class Endpoints:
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
    installed: Path, network: Network, chains: Mapping[Tls, Chain]
) -> AsyncGenerator[Endpoints]:
    async with AsyncExitStack() as stack:
        pairs: dict[Path | None, Pair] = {}
        for path in dict.fromkeys(tls.endpoint for tls in chains):
            own = {tls: chain for tls, chain in chains.items() if tls.endpoint == path}
            pairs[path] = await stack.enter_async_context(_start_pair(path or installed, network, own))
        yield Endpoints(pairs)


@asynccontextmanager
async def _start_pair(binary: Path, network: Network, chains: Mapping[Tls, Chain]) -> AsyncGenerator[Pair]:
    trusted = [
        {
            "group": tls.group,
            "x25519": tls.x25519,
            "signature": tls.signature,
            "host": HOST_NAME,
            "root_pem": chain.root_pem,
        }
        for tls, chain in chains.items()
    ]
    served = [
        {"group": tls.group, "x25519": tls.x25519, "chain_pem": chain.chain_pem, "key_pem": chain.key_pem}
        for tls, chain in chains.items()
    ]
    async with (
        start_program("client", [binary, "client"], network.client.namespace) as client,
        start_program("server", [binary, "server"], network.server.namespace) as server,
    ):
        await server.ask({"profiles": served})
        ready = await client.ask({"profiles": trusted})
        yield Pair(client, server, {tls: index for index, tls in enumerate(chains)}, ready["libraries"])
