"""The process that owns the namespaces and the programs in them. `Testbed` starts it and is its peer.

It is a process of its own because one with threads, which numpy starts, cannot enter a user namespace.
It ends when its channel does, however the peer went.
"""

import asyncio
import os
import resource
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from .errors import RESOURCE_ERRNOS, HostError, InstrumentError, ServerError
from .messages import (
    AddLane,
    HoldLane,
    LaneAccess,
    ReleaseLane,
    Request,
    StartTrial,
    TestbedConfig,
    TrialResult,
)
from .processes.cleanup import kill_processes_in
from .processes.namespaces import leave_host_network
from .startup import add_lane, open_trial_runner
from .trial_runner import TrialRunner

# Nothing here is timed, so it yields to the programs that are.
_NICENESS = 10


def main() -> None:
    with Connection(int(sys.argv[1])) as channel:
        try:
            config: TestbedConfig = channel.recv()
            leave_host_network()
            # A core dump of this process, or of one that it starts, would hold the keys.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            asyncio.run(_keep(channel, config))
        except* (EOFError, ConnectionError):
            pass
        except* (HostError, InstrumentError, ServerError) as errors:
            with suppress(ConnectionError):
                channel.send(_first(errors))
        except* OSError as errors:
            if (error := cast(OSError, _first(errors))).errno not in RESOURCE_ERRNOS:
                raise
            with suppress(ConnectionError):
                channel.send(HostError(f"this host ran short ({error.strerror}): use fewer --lanes"))


def _first(error: BaseException) -> BaseException:
    """When something breaks, every busy lane may have the same to say."""
    if isinstance(error, BaseExceptionGroup):
        return _first(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


async def _keep(channel: Connection, config: TestbedConfig) -> None:
    with ExitStack() as at_end:
        async with open_trial_runner(config) as (runner, host):
            os.nice(_NICENESS)
            channel.send(host)
            await _serve(channel, config, runner, at_end)


async def _serve(channel: Connection, config: TestbedConfig, runner: TrialRunner, at_end: ExitStack) -> None:
    async def answer(request: Request) -> None:
        network = runner.network
        match request:
            case HoldLane(link, tcp, seed):
                ends = network.client.namespace.path, network.server.namespace.path
                # Held open until then, or the kernel could give the same name to a stranger's namespace.
                for end in ends:
                    at_end.enter_context(end.open("rb"))
                at_end.callback(kill_processes_in, [str(end.readlink()) for end in ends])
                await runner.open(network.lanes[0], link, tcp, seed)
                user = Path(f"/proc/{os.getpid()}/ns/user")
                channel.send(LaneAccess(user, *ends, str(network.lanes[0].server.address)))
            case ReleaseLane():
                channel.send((await runner.backend.close(network.lanes[0])).queue_drops)
            case AddLane(_, tcp):
                await add_lane(runner, config, tcp)
                channel.send(request)
            case StartTrial(lane, trial):
                channel.send(TrialResult(lane, await runner.measure(network.lanes[lane], trial)))

    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel.fileno(), is_readable.set)
    try:
        # Only the group's own task adds to it, since a group that is shutting down takes no more.
        # The end of the channel raises, which breaks off the samples that are in flight.
        async with asyncio.TaskGroup() as answers:
            while await is_readable.wait():
                is_readable.clear()
                if channel.poll():
                    answers.create_task(answer(channel.recv()))
    finally:
        loop.remove_reader(channel.fileno())


if __name__ == "__main__":
    main()
