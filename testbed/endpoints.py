"""The TLS client and server processes. Each serves every lane."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager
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


@dataclass(frozen=True)
class Connection:
    outcome: str
    error: str | None
    progress: Progress
    client: Usage
    server: Usage


@dataclass(frozen=True)
class Endpoints:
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


@asynccontextmanager
async def start_endpoints(
    binary: Path, network: Network, chains: Mapping[Tls, Chain]
) -> AsyncGenerator[Endpoints]:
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
        yield Endpoints(client, server, {tls: index for index, tls in enumerate(chains)}, ready["libraries"])
