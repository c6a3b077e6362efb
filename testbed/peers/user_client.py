"""Runs a user's own client, as a new process for each sample."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..chains import Chains
from ..hosts.cpus import usable_cpus
from ..lanes.backend import Backend
from ..lanes.network import Lane
from ..lanes.shaping import shaping_params
from ..lanes.tap import Tap
from ..lanes.tcp_reset import reset_far_socket
from ..processes.cleanup import kill_processes_in_namespaces
from ..processes.namespaces import Namespace, replace_files_for_thread
from ..program_specs import CommandSpec
from ..trial import INSTANT_LINK, Trial
from .client_verdict import ClientRun, report_on
from .client_watch import Reading, SendMonitor, wait_for_exit
from .reports import ClientReport
from .user_process import ProgramFolder, UserProcess, program_error

_START_TIMEOUT_S = 30
_KEY_LOG, _MAX_KEY_LOG_BYTES = "secrets.log", 2**16
_HTTPS_PORT = 443
# A client that computes more than this, as a browser or a JVM does, goes on doing so on several threads after
# its first packet.
_MAX_SHARING_CPU_NS = 250 * 10**6
# With these files in the place of the host's, a name is looked up in /etc/hosts alone. glibc would otherwise
# ask nscd or systemd-resolved, which are outside the lane.
_RESOLVER_FILES = {
    Path("/etc/nsswitch.conf"): b"passwd: files\ngroup: files\nhosts: files\n",
    Path("/var/run/nscd/socket"): b"",
}


class UserClientLauncher:
    """Starts the processes of users' clients, and holds what they share. All are killed when it closes."""

    def __init__(self, namespace: Namespace, backend: Backend, tap: Tap, stack: AsyncExitStack) -> None:
        self.namespace, self.backend, self.tap, self._stack = namespace, backend, tap, stack
        self.processes: set[UserProcess] = set()
        # A process is starting until its first packet. Those may fill all CPUs but one, which is left for the
        # connections that are being timed.
        self.starting = asyncio.Semaphore(max(1, int(usable_cpus()) - 1))
        self._monitors: dict[int, SendMonitor] = {}
        name = str(namespace.path.readlink())
        stack.callback(lambda: self._monitors and kill_processes_in_namespaces([name]))
        stack.callback(lambda: [process.close() for process in self.processes])
        # This thread keeps normal priority when the supervisor lowers its own, and passes that on.
        self._thread = stack.enter_context(ThreadPoolExecutor(1))

    def monitor_of(self, lane: Lane) -> SendMonitor:
        if lane.index not in self._monitors:
            self._monitors[lane.index] = self._stack.enter_context(closing(SendMonitor(lane)))
        return self._monitors[lane.index]

    async def start(
        self, command: CommandSpec, lane: Lane, trial: Trial, chains: Chains, port: int
    ) -> UserProcess:
        def spawn() -> UserProcess:
            process = UserProcess(
                command, self.namespace, lambda folder: _prepare(folder, lane, trial, chains, port)
            )
            self.processes.add(process)
            return process

        def spawn_from_new_thread() -> UserProcess:
            # The thread is used up, because it enters a mount namespace that it cannot leave.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(spawn).result()

        return await asyncio.wrap_future(self._thread.submit(spawn_from_new_thread))


def _prepare(folder: ProgramFolder, lane: Lane, trial: Trial, chains: Chains, port: int) -> dict[str, object]:
    """Makes the server's name resolve to the lane's address for the calling thread's children, and returns
    their variables.
    """
    host, own = chains.server.host, chains.client
    files = {path: content for path, content in _RESOLVER_FILES.items() if path.exists()}
    files[Path("/etc/hosts")] = f"127.0.0.1 localhost\n{lane.server.address} {host}\n".encode()
    replace_files_for_thread({path: folder.write(path.name, content) for path, content in files.items()})
    return {
        "PQTTLB_URL": f"https://{host}{f':{port}' * (port != _HTTPS_PORT)}/{trial.payload_bytes}",
        "PQTTLB_ROOT": folder.write("root.pem", chains.server.trust.root_pem.encode()),
        "PQTTLB_GROUP": trial.profile.tls.group,
        "PQTTLB_TRANSPORT": trial.transport.name,
        "PQTTLB_CHAIN": folder.write("chain.pem", own.chain_pem.encode()) if own else "",
        "PQTTLB_KEY": folder.write_secret("key.pem", own.key_pem) if own else "",
        "SSLKEYLOGFILE": folder.write_secret(_KEY_LOG, ""),
    }


@dataclass
class UserClient:
    """One profile's `client_command`, behind the `Client` interface."""

    command: CommandSpec
    chains: Chains
    launcher: UserClientLauncher
    is_timed_from_wire = True
    needs_whole_host: bool = False
    _runs: dict[int, ClientRun] = field(default_factory=dict[int, ClientRun])
    _tcp_ports: dict[int, set[int]] = field(default_factory=dict[int, set[int]])

    async def warm_up(self, lane: Lane, connect: Callable[[], Awaitable[ClientReport]]) -> None:
        """Ends the run if the client cannot fetch a body. The samples will show a wrong negotiation."""
        if (failure := (await connect()).failure) and failure.kind != "negotiation":
            what = f"failed its first, untimed connection: {failure.message}"
            raise program_error(self.command, what, self._runs[lane.index].output)
        self.needs_whole_host = self._runs[lane.index].cpu_ns > _MAX_SHARING_CPU_NS

    async def connect(
        self, lane: Lane, trial: Trial, port: int, *, for_ticket: bool, with_transcript: bool
    ) -> None:
        monitor, readings = self.launcher.monitor_of(lane), None if self.needs_whole_host else list[Reading]()
        async with asyncio.TaskGroup() as tasks:
            async with self.launcher.starting:
                monitor.discard_earlier()
                process = await self.launcher.start(self.command, lane, trial, self.chains, port)
                process.output.start_reading()
                has_exited, watch = (
                    tasks.create_task(wait_for_exit(process.pid)),
                    tasks.create_task(monitor.wait()),
                )
                await asyncio.wait(
                    [has_exited, watch], timeout=_START_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED
                )
            if watch.done():
                process.raise_priority()
                if readings is not None:
                    watch = tasks.create_task(monitor.keep_reading(process.tree, readings))
                await asyncio.wait([has_exited], timeout=trial.timeout_ns / 1e9)
            is_late = has_exited.cancel()
            watch.cancel()
        status, cpu_ns = process.kill_and_reap()
        secrets = ""
        with (
            suppress(OSError),
            (process.folder.path / _KEY_LOG).open(encoding="ascii", errors="replace") as log,
        ):
            secrets = log.read(_MAX_KEY_LOG_BYTES)
        self._runs[lane.index] = ClientRun(
            None if is_late else status, cpu_ns, readings, secrets, process.output.text()
        )
        process.output.stop_reading()
        self.launcher.processes.discard(process)
        await asyncio.to_thread(process.close)

    async def report(self, lane: Lane, trial: Trial, server_secrets: str) -> ClientReport:
        run, frames = self._runs[lane.index], await self.launcher.tap.client_frames(lane)
        self._tcp_ports[lane.index] = {frame.client_port for frame in frames if frame.is_syn}
        return report_on(run, frames, trial, self.chains, server_secrets or run.secrets)

    async def finish(self, lane: Lane, port: int) -> None:
        """A socket outlives its process, and would send its FIN into the next sample."""
        if client_ports := self._tcp_ports.pop(lane.index):
            await self.launcher.backend.open(lane, *shaping_params(INSTANT_LINK, seed=0))
            for client_port in client_ports:
                await reset_far_socket(lane.server, port, client_port)
            await self.launcher.backend.close(lane)
