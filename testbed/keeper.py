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

from .assembly import add_lane, open_rig
from .errors import SHORTAGES, HostError, InstrumentError, ServerError
from .lanes.eviction import evict
from .lanes.namespaces import leave_host_network
from .rig import Rig
from .testbed import Access, Hold, NewLane, Plan, Release
from .trial import Trial

# Nothing here is timed, so it yields to the programs that are.
_NICENESS = 10


def main() -> None:
    with Connection(int(sys.argv[1])) as channel:
        try:
            plan: Plan = channel.recv()
            leave_host_network()
            # A core dump of this process, or of one that it starts, would hold the keys.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            asyncio.run(_keep(channel, plan))
        except* (EOFError, ConnectionError):
            pass
        except* (HostError, InstrumentError, ServerError) as errors:
            with suppress(ConnectionError):
                channel.send(_first(errors))
        except* OSError as errors:
            if (error := cast(OSError, _first(errors))).errno not in SHORTAGES:
                raise
            with suppress(ConnectionError):
                channel.send(HostError(f"this host ran short ({error.strerror}): use fewer --lanes"))


def _first(error: BaseException) -> BaseException:
    """When something breaks, every busy lane may have the same to say."""
    if isinstance(error, BaseExceptionGroup):
        return _first(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


async def _keep(channel: Connection, plan: Plan) -> None:
    with ExitStack() as at_end:
        async with open_rig(plan) as (rig, host):
            os.nice(_NICENESS)
            channel.send(host)
            await _serve(channel, plan, rig, at_end)


async def _serve(channel: Connection, plan: Plan, rig: Rig, at_end: ExitStack) -> None:
    async def answer(request: Hold | Release | NewLane | tuple[int, Trial]) -> None:
        network = rig.network
        match request:
            case Hold(link, tcp, seed):
                ends = network.client.namespace.path, network.server.namespace.path
                # Held open until then, or the kernel could give the same name to a stranger's namespace.
                for end in ends:
                    at_end.enter_context(end.open("rb"))
                at_end.callback(evict, [str(end.readlink()) for end in ends])
                await rig.open(network.lanes[0], link, tcp, seed)
                user = Path(f"/proc/{os.getpid()}/ns/user")
                channel.send(Access(user, *ends, str(network.lanes[0].server.address)))
            case Release():
                channel.send((await rig.backend.close(network.lanes[0])).queue_drops)
            case NewLane(_, tcp):
                await add_lane(rig, plan, tcp)
                channel.send(request)
            case lane, trial:
                channel.send((lane, await rig.measure(network.lanes[lane], trial)))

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
