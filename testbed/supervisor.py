"""The supervisor is the process that owns the network namespaces and all programs in them. `Testbed` starts
and controls it.

It is a separate process because only a single-threaded process can enter a user namespace, and numpy starts
threads in the main one. It exits when its pipe closes, however the main process ended.
"""

import asyncio
import os
import resource
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from .errors import RESOURCE_ERRNOS, HostError, InstrumentError, ProgramError
from .messages import (
    AddLane,
    LaneAccess,
    ReleaseLane,
    Request,
    ReserveLaneForPrograms,
    StartTrial,
    TestbedConfig,
    TrialResult,
)
from .processes.cleanup import kill_processes_in_namespaces
from .processes.namespaces import leave_host_network
from .startup import add_lane, open_trial_runner
from .trial_runner import TrialRunner

# Nothing that the supervisor does is timed, so it runs at a lower priority than the client, the server and
# the relay.
_NICENESS = 10


def main() -> None:
    with Connection(int(sys.argv[1])) as channel:
        try:
            config: TestbedConfig = channel.recv()
            leave_host_network()
            # A core dump of this process, or of one that it starts, would write the private keys to a disk.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
            asyncio.run(_supervise(channel, config))
        except* (EOFError, ConnectionError):
            pass
        except* (HostError, InstrumentError, ProgramError) as errors:
            with suppress(ConnectionError):
                channel.send(_first_error(errors))
        except* OSError as errors:
            if (error := cast(OSError, _first_error(errors))).errno not in RESOURCE_ERRNOS:
                raise
            with suppress(ConnectionError):
                channel.send(HostError(f"this host ran short ({error.strerror}): use fewer --lanes"))


def _first_error(error: BaseException) -> BaseException:
    """Returns the first exception of a group. When a process dies, every busy lane raises the same error."""
    if isinstance(error, BaseExceptionGroup):
        return _first_error(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


async def _supervise(channel: Connection, config: TestbedConfig) -> None:
    with ExitStack() as exit_stack:
        async with open_trial_runner(config) as (runner, host):
            os.nice(_NICENESS)
            channel.send(host)
            await _serve(channel, config, runner, exit_stack)


async def _serve(
    channel: Connection, config: TestbedConfig, runner: TrialRunner, exit_stack: ExitStack
) -> None:
    async def answer(request: Request) -> None:
        network = runner.network
        match request:
            case ReserveLaneForPrograms(link, transport, seed):
                ends = network.client.namespace.path, network.server.namespace.path
                # Each namespace stays open until its programs have been killed. Otherwise the kernel could
                # give its inode number, by which they are found, to someone else's namespace.
                for end in ends:
                    exit_stack.enter_context(end.open("rb"))
                exit_stack.callback(kill_processes_in_namespaces, [str(end.readlink()) for end in ends])
                await runner.open(network.lanes[0], link, transport, seed)
                user = Path(f"/proc/{os.getpid()}/ns/user")
                channel.send(LaneAccess(user, *ends, str(network.lanes[0].server.address)))
            case ReleaseLane():
                channel.send((await runner.backend.close(network.lanes[0])).queue_drops)
            case AddLane(index, transport):
                if index >= len(network.lanes):
                    await add_lane(runner, config, transport)
                channel.send(request)
            case StartTrial(lane, trial):
                channel.send(TrialResult(lane, await runner.measure(network.lanes[lane], trial)))

    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel.fileno(), is_readable.set)
    try:
        # Tasks are created here and not in the reader's callback, because a TaskGroup that is shutting down
        # accepts no more. When the pipe closes, `recv` raises EOFError, which cancels the samples in flight.
        async with asyncio.TaskGroup() as answers:
            while await is_readable.wait():
                is_readable.clear()
                if channel.poll():
                    answers.create_task(answer(channel.recv()))
    finally:
        loop.remove_reader(channel.fileno())


if __name__ == "__main__":
    main()
