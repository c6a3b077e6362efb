"""Runs users' own servers. A process serves one connection at a time, so a profile gets as many as it needs.

A server may still be busy after its client has gone, because it logs, cleans up or sleeps. The next sample
would then wait for it. So a process is reused only when all of these hold:

- A cooldown has passed, which is longer than the server was seen to stay busy during its warm-up.
- None of its threads is running.
- If the server normally blocks in accept(2), it is back there. A process that never returns is replaced.
"""

import asyncio
import itertools
import os
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from ..chains import Chains
from ..lanes.backend import Backend
from ..lanes.network import Lane
from ..lanes.shaping import shaping_params
from ..measurement import Distortion
from ..processes.cleanup import kill_processes_in_namespaces
from ..processes.namespaces import Namespace
from ..profile import TlsSettings
from ..program_specs import CommandSpec
from ..trial import INSTANT_LINK, Trial
from .reports import ClientReport, Failure, ServerReport
from .server import Connect, Server
from .server_sockets import END_AT_SERVER, IS_LISTENING
from .user_process import ProgramFolder, UserProcess, program_error

_FIRST_PORT, _PORT_COUNT = 10_000, 20_000
_LISTEN_TIMEOUT_S = 15
_POLL_INTERVAL_S = 0.01
_COOLDOWN_FACTOR = 1.5
# After its cooldown, a server gets this much longer to become idle.
_IDLE_TIMEOUT_S = 0.25


@dataclass
class _ObservedBehaviour:
    """What the processes of one profile's server have been seen to do after a connection."""

    cooldown_s: float = 0
    blocks_in_accept: bool = False


class UserServer:
    """One process of a user's server, behind the `Server` interface."""

    needs_transcript = True

    def __init__(
        self, process: UserProcess, port: int, chains: Chains, backend: Backend, observed: _ObservedBehaviour
    ) -> None:
        self.process, self._port = process, port
        self.is_stuck = False
        self._chains, self._backend, self._observed = chains, backend, observed
        self._waits_for_idle = True
        self._cpu_wait_ns: int | None = None

    async def warm_up(self, trial: Trial, connect: Connect) -> None:
        """Makes two untimed connections. The first pays for any lazy initialisation.

        The second follows at once, so its TTFB shows how long the server stays busy after a connection.
        """
        untimed = trial.without_link_shaping(trial.workload)
        self._waits_for_idle = False
        if (await connect(untimed, self)).progress.ttlb_ns:
            took_s = ((await connect(untimed, self)).progress.ttfb_ns or untimed.timeout_ns) / 1e9
            self._observed.cooldown_s = max(self._observed.cooldown_s, _COOLDOWN_FACTOR * took_s)
            await self._wait_until_idle(untimed.timeout_ns / 1e9)
        self._waits_for_idle = True

    async def listen(self, lane: Lane, trial: Trial) -> int:
        self.process.tree.start_counting()
        return self._port

    async def stop(self, lane: Lane) -> str:
        # The counters are read now, because a child or thread that serves only this connection exits when the
        # socket is reset.
        self.process.tree.update_counters()
        self._cpu_wait_ns = self.process.tree.cpu_wait_ns
        return ""

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        await self._backend.open(lane, *shaping_params(INSTANT_LINK, seed=0))
        has_ended = await END_AT_SERVER[trial.transport.name](lane, client, self._port)
        await self._backend.close(lane)
        if self._waits_for_idle:
            await self._wait_until_idle(_IDLE_TIMEOUT_S)
        self.process.check_alive()
        # Where a user's QUIC client sent no close, only the end of the process keeps the server from
        # retransmitting into later samples.
        self.is_stuck |= not has_ended
        # From outside, it is unknown in which stage the server waited for a CPU, so the whole wait counts for
        # every stage.
        distortion = None if self._cpu_wait_ns is None else Distortion(*[self._cpu_wait_ns] * 3)
        return ServerReport(self.process.tree.cpu_ns, distortion, self._check_sent_chain(client))

    async def _wait_until_idle(self, within_s: float) -> None:
        await asyncio.sleep(self._observed.cooldown_s)
        deadline_s = time.monotonic() + within_s
        while True:
            activity = self.process.tree.update_counters()
            self._observed.blocks_in_accept |= activity.is_accepting
            self.is_stuck = self._observed.blocks_in_accept and not activity.is_accepting
            if not (self.is_stuck or activity.is_running) or time.monotonic() > deadline_s:
                return
            await asyncio.sleep(_POLL_INTERVAL_S)

    def _check_sent_chain(self, client: ClientReport) -> Failure | None:
        """Checks that the server began with the chain that it was given. s2n-tls would not notice one that
        lacks a certificate that it does not need.
        """
        is_refused = client.failure and client.failure.kind == "negotiation"
        if is_refused or client.progress.handshake_ns is None or not client.transcript_with_secrets:
            return None
        given, sent = self._chains.server.certificates, client.transcript_with_secrets.server_certificates
        if sent is None or sent[: len(given)] == given:
            return None
        sent_bytes, given_bytes = (sum(map(len, chain)) for chain in (sent, given))
        return Failure(
            "negotiation", f"the server sent a chain of {sent_bytes} bytes, not its own of {given_bytes}"
        )


class UserServerPool:
    """The server processes of one profile. A new process is started only when none is idle."""

    def __init__(
        self, start: Callable[[Lane], Awaitable[tuple[UserProcess, int]]], chains: Chains, backend: Backend
    ) -> None:
        self._start, self._chains, self._backend = start, chains, backend
        self._idle = deque[UserServer]()
        self._observed = _ObservedBehaviour()
        # Processes start one at a time, because many starting at once would take the CPUs from running
        # samples.
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def acquire(self, lane: Lane, trial: Trial, connect: Connect) -> AsyncGenerator[Server]:
        server = (
            self._idle.popleft()
            if self._idle
            else await self._take_idle_or_start_server(lane, trial, connect)
        )
        yield server
        if server.is_stuck:
            server.process.close()
        else:
            self._idle.append(server)

    async def _take_idle_or_start_server(self, lane: Lane, trial: Trial, connect: Connect) -> UserServer:
        async with self._starting:
            if self._idle:
                return self._idle.popleft()
            server = UserServer(*await self._start(lane), self._chains, self._backend, self._observed)
        await server.warm_up(trial, connect)
        return server


class UserServerLauncher:
    """Creates the pools of users' servers, and starts their processes. All of those are killed when the
    launcher closes.
    """

    def __init__(
        self, namespace: Namespace, backend: Backend, payloads: set[int], stack: AsyncExitStack
    ) -> None:
        self._namespace, self._backend, self._payloads = namespace, backend, payloads
        self._ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + _PORT_COUNT))
        self._by_port: dict[int, UserProcess] = {}
        # A daemon leaves its process group, so the whole namespace is searched for leftover processes.
        stack.callback(
            lambda: self._by_port and kill_processes_in_namespaces([str(namespace.path.readlink())])
        )
        stack.callback(lambda: [process.close() for process in self._by_port.values()])
        # Servers are started from this thread because it keeps normal priority when the supervisor lowers its
        # own, and a process inherits the priority of the thread that starts it.
        self._thread = stack.enter_context(ThreadPoolExecutor(1))

    def create_pool(self, command: CommandSpec, tls: TlsSettings, chains: Chains) -> UserServerPool:
        def spawn() -> tuple[UserProcess, int]:
            port = next(p for p in self._ports if p not in self._by_port or self._by_port[p].has_ended)
            prepare = partial(_prepare_server, port=port, tls=tls, chains=chains, payloads=self._payloads)
            self._by_port[port] = UserProcess(command, self._namespace, prepare)
            return self._by_port[port], port

        async def start(lane: Lane) -> tuple[UserProcess, int]:
            process, port = await asyncio.wrap_future(self._thread.submit(spawn))
            process.output.start_reading()
            if not await self._listens_in_time(process, (str(lane.server.address), port), tls.transport):
                where = f"for {tls.transport.upper()} on $PQTTLB_SERVER and $PQTTLB_PORT"
                what = f"has not listened {where} within {_LISTEN_TIMEOUT_S} s"
                raise program_error(command, what, process.output.text())
            process.raise_priority()
            return process, port

        return UserServerPool(start, chains, self._backend)

    async def _listens_in_time(self, process: UserProcess, address: tuple[str, int], transport: str) -> bool:
        deadline_s = time.monotonic() + _LISTEN_TIMEOUT_S
        while time.monotonic() < deadline_s:
            process.check_alive()
            with self._namespace.temporarily_entered():
                if IS_LISTENING[transport](address):
                    return True
            await asyncio.sleep(_POLL_INTERVAL_S)
        return False


def _prepare_server(
    folder: ProgramFolder, port: int, tls: TlsSettings, chains: Chains, payloads: set[int]
) -> dict[str, object]:
    """Writes the chain and the payloads that a server is to serve, and returns its variables."""
    (served := folder.path / "payloads").mkdir()
    served.chmod(0o755)
    for size in payloads:
        os.truncate(folder.write(f"payloads/{size}", b""), size)
    client, server = chains.client, chains.server
    return {
        # The server listens on all addresses, because each lane has its own and the namespace has no others.
        "PQTTLB_SERVER": "0.0.0.0",
        "PQTTLB_PORT": port,
        "PQTTLB_GROUP": tls.group,
        "PQTTLB_TRANSPORT": tls.transport,
        "PQTTLB_CHAIN": folder.write("chain.pem", server.chain_pem.encode()),
        "PQTTLB_KEY": folder.write_secret("key.pem", server.key_pem),
        "PQTTLB_ROOT": folder.write("root.pem", server.trust.root_pem.encode()),
        "PQTTLB_CLIENT_ROOT": folder.write("client_root.pem", client.trust.root_pem.encode())
        if client
        else "",
        "PQTTLB_OCSP": folder.write("ocsp.der", server.staple) if server.staple else "",
        "PQTTLB_PAYLOADS": served,
    }
