"""The supervisor is the process that owns the network namespaces and all programs in them. `Testbed` starts
and controls it.

It is a separate process because only a single-threaded process can enter a user namespace, and numpy starts
threads in the main one. It exits when its pipe closes, however the main process ended.
"""

import asyncio
import gc
import os
import resource
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from .errors import RESOURCE_ERRNOS, HostError, InstrumentError, ProgramError
from .lanes.shaping import shaping_params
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
from .processes.batching import BatchingSelector, batch_interval_s
from .processes.cleanup import kill_processes_in_namespaces
from .processes.namespaces import leave_host_network
from .startup import add_lane, open_trial_runner
from .supervisor_channel import SupervisorChannel, open_channel
from .trial_runner import TrialRunner

# Nothing that the supervisor does is timed, so it runs at a lower priority than the client, the server and
# the relay.
_NICENESS = 10
# At Python's default of 700, most collections would only visit the objects of the samples in flight.
_OBJECTS_PER_COLLECTION = 50_000


def main() -> None:
    with Connection(int(sys.argv[1])) as channel:
        try:
            config: TestbedConfig = channel.recv()[0]
            leave_host_network()
            # A core dump of this process, or of one that it starts, would write the private keys to a disk.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
            selector = BatchingSelector()
            with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as event_loop:
                event_loop.run(_supervise(channel, config, selector))
        except* (EOFError, ConnectionError):
            pass
        except* (HostError, InstrumentError, ProgramError) as errors:
            with suppress(ConnectionError):
                channel.send([_first_error(errors)])
        except* OSError as errors:
            if (error := cast(OSError, _first_error(errors))).errno not in RESOURCE_ERRNOS:
                raise
            with suppress(ConnectionError):
                channel.send([HostError(f"this host ran short ({error.strerror}): use fewer --lanes")])


def _first_error(error: BaseException) -> BaseException:
    """Returns the first exception of a group. When a process dies, every busy lane raises the same error."""
    if isinstance(error, BaseExceptionGroup):
        return _first_error(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


async def _supervise(pipe: Connection, config: TestbedConfig, selector: BatchingSelector) -> None:
    with ExitStack() as exit_stack:
        async with open_trial_runner(config) as (runner, host):
            os.nice(_NICENESS)
            gc.freeze()
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            with open_channel(pipe) as channel:
                channel.send(host)
                await _serve(channel, config, runner, exit_stack, selector)


async def _serve(
    channel: SupervisorChannel,
    config: TestbedConfig,
    runner: TrialRunner,
    exit_stack: ExitStack,
    selector: BatchingSelector,
) -> None:
    busy_lanes, allows_batching = set[int](), config.allows_batching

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
                await network.lanes[0].set_routes(transport)
                await runner.backend.open(network.lanes[0], *shaping_params(link, seed))
                user = Path(f"/proc/{os.getpid()}/ns/user")
                channel.send(LaneAccess(user, *ends, str(network.lanes[0].server.address)))
            case ReleaseLane():
                channel.send((await runner.backend.close(network.lanes[0])).queue_drops)
            case AddLane(index, transport):
                if index not in network.lanes:
                    await add_lane(runner, config, index, transport)
                channel.send(request)
            case StartTrial(lane, trial):
                busy_lanes.add(lane)
                channel.send(TrialResult(lane, await runner.measure(network.lanes[lane], trial)))
                busy_lanes.remove(lane)
                selector.interval_s = batch_interval_s(len(busy_lanes)) * allows_batching

    try:
        # When the pipe closes, the EOFError cancels the samples in flight.
        async with asyncio.TaskGroup() as answers:
            async for request in channel.requests():
                answers.create_task(answer(request))
    finally:
        selector.interval_s = 0


if __name__ == "__main__":
    main()
