"""Users' own servers. Each process carries one connection at a time, so a profile has as many as it needs.

A server may still be busy when its client has gone: it may log, clean up or sleep. The next sample would
then wait for it. So a connection is finished only when all of these hold:

- The server has rested for longer than a connection took that followed another at once.
- None of its threads is running.
- If it is one that blocks in accept(2), it is back there. One that does not come back is replaced.
"""

import asyncio
import itertools
import socket
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from ..chains import Chains
from ..lanes.backend import Backend
from ..lanes.network import Lane
from ..lanes.shaping import shaping_params
from ..lanes.tcp_reset import reset_server_socket
from ..measurement import Distortion
from ..processes.cleanup import kill_processes_in
from ..processes.namespaces import Namespace
from ..server_specs import UserServerSpec
from ..trial import INSTANT_LINK, Trial
from .reports import ClientReport, Failure, ServerReport
from .server import Connect, Server
from .user_server_process import UserServerProcess

_FIRST_PORT, _PORTS = 10_000, 20_000
_LISTEN_WITHIN_S = 15
_LOOK_EVERY_S = 0.01
_REST_MARGIN = 1.5
# How long a server is waited for after its rest.
_IDLE_WITHIN_S = 0.25


@dataclass
class _Habits:
    """What the processes of one profile have been seen to do."""

    rest_s: float = 0
    blocks_in_accept: bool = False


class UserServer:
    """One process of a user's server, as a `Server`."""

    needs_transcript = True

    def __init__(self, process: UserServerProcess, chains: Chains, backend: Backend, habits: _Habits) -> None:
        self.process = process
        self.is_stuck = False
        self._chains, self._backend, self._habits = chains, backend, habits
        self._rests = True
        self._waited_ns: int | None = None

    async def warm_up(self, trial: Trial, connect: Connect) -> None:
        """The first connection pays for first uses. The second follows at once, and shows any lingering."""
        untimed = trial.untimed(trial.payload_bytes)
        self._rests = False
        if (await connect(untimed, self)).progress.ttlb_ns:
            took_s = ((await connect(untimed, self)).progress.ttfb_ns or untimed.timeout_ns) / 1e9
            self._habits.rest_s = max(self._habits.rest_s, _REST_MARGIN * took_s)
            await self._wait_until_idle(untimed.timeout_ns / 1e9)
        self._rests = True

    async def listen(self, lane: Lane, trial: Trial) -> int:
        self.process.tree.start_counting()
        return self.process.port

    async def stop(self, lane: Lane) -> None:
        # A child or a thread that serves this connection alone will end when that is reset.
        self.process.tree.look()
        self._waited_ns = self.process.tree.waited_ns

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        await self._backend.open(lane, *shaping_params(INSTANT_LINK, seed=0))
        await reset_server_socket(lane.client, client.port, self.process.port)
        await self._backend.close(lane)
        if self._rests:
            await self._wait_until_idle(_IDLE_WITHIN_S)
        self.process.check_alive()
        # From outside, it cannot be told in which stage the server waited for a CPU.
        lateness = None if self._waited_ns is None else Distortion(*[self._waited_ns] * 3)
        return ServerReport(self.process.tree.cpu_ns, lateness, self._check_chain(client))

    async def _wait_until_idle(self, within_s: float) -> None:
        await asyncio.sleep(self._habits.rest_s)
        deadline_s = time.monotonic() + within_s
        while True:
            activity = self.process.tree.look()
            self._habits.blocks_in_accept |= activity.is_accepting
            self.is_stuck = self._habits.blocks_in_accept and not activity.is_accepting
            if not (self.is_stuck or activity.is_running) or time.monotonic() > deadline_s:
                return
            await asyncio.sleep(_LOOK_EVERY_S)

    def _check_chain(self, client: ClientReport) -> Failure | None:
        """s2n-tls passes over certificates that it does not need, and does not tell of them."""
        is_refused = client.failure and client.failure.kind == "negotiation"
        if is_refused or client.progress.handshake_ns is None or not client.transcript:
            return None
        asked_bytes, sent_bytes = self._chains.server.chain_bytes, client.transcript.server_chain_bytes()
        if sent_bytes in (None, asked_bytes):
            return None
        return Failure("negotiation", f"the server sent a chain of {sent_bytes} bytes, not {asked_bytes}")


class UserServerPool:
    """The processes of one profile. A new one is started only when none is idle."""

    def __init__(
        self, start: Callable[[Lane], Awaitable[UserServerProcess]], chains: Chains, backend: Backend
    ) -> None:
        self._start, self._chains, self._backend = start, chains, backend
        self._idle = deque[UserServer]()
        self._habits = _Habits()
        # Many processes that started at once would keep each other, and the samples, from the CPUs.
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def acquire(self, lane: Lane, trial: Trial, connect: Connect) -> AsyncGenerator[Server]:
        server = self._idle.popleft() if self._idle else await self._new_or_idle(lane, trial, connect)
        yield server
        if server.is_stuck:
            server.process.close()
        else:
            self._idle.append(server)

    async def _new_or_idle(self, lane: Lane, trial: Trial, connect: Connect) -> UserServer:
        async with self._starting:
            if self._idle:
                return self._idle.popleft()
            server = UserServer(await self._start(lane), self._chains, self._backend, self._habits)
        await server.warm_up(trial, connect)
        return server


class UserServerLauncher:
    """Makes the pools of users' servers, and starts their processes. They all end when it does."""

    def __init__(
        self, namespace: Namespace, backend: Backend, payloads: Collection[int], at_end: ExitStack
    ) -> None:
        self._namespace, self._backend, self._payloads = namespace, backend, payloads
        self._ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + _PORTS))
        self._taken: dict[int, UserServerProcess] = {}
        # For daemons, which leave their process group.
        at_end.callback(lambda: self._taken and kill_processes_in([str(namespace.path.readlink())]))
        at_end.callback(lambda: [process.close() for process in self._taken.values()])
        # A thread keeps the niceness that it began with, and a process that of the thread that starts it.
        self._thread = at_end.enter_context(ThreadPoolExecutor(1))

    def pool(self, command: UserServerSpec, group: str, chains: Chains) -> UserServerPool:
        def spawn() -> UserServerProcess:
            port = next(p for p in self._ports if p not in self._taken or self._taken[p].has_ended)
            self._taken[port] = UserServerProcess(
                command, self._namespace, port, group, chains, self._payloads
            )
            return self._taken[port]

        async def start(lane: Lane) -> UserServerProcess:
            process = await asyncio.wrap_future(self._thread.submit(spawn))
            process.read_output()
            await self._wait_until_it_listens(process, lane)
            process.raise_priority()
            return process

        return UserServerPool(start, chains, self._backend)

    async def _wait_until_it_listens(self, process: UserServerProcess, lane: Lane) -> None:
        deadline_s = time.monotonic() + _LISTEN_WITHIN_S
        while time.monotonic() < deadline_s:
            process.check_alive()
            with self._namespace.entered(), suppress(OSError):
                socket.create_connection((str(lane.server.address), process.port), timeout=1).close()
                return
            await asyncio.sleep(_LOOK_EVERY_S)
        raise process.error(
            f"has not listened on $PQTTLB_SERVER and $PQTTLB_PORT within {_LISTEN_WITHIN_S} s"
        )


@contextmanager
def open_launcher(
    namespace: Namespace, backend: Backend, payloads: Collection[int]
) -> Generator[UserServerLauncher]:
    with ExitStack() as at_end:
        yield UserServerLauncher(namespace, backend, payloads, at_end)
