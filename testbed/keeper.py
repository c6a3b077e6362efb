"""The process that owns the namespaces and the programs in them. `Testbed` starts it and is its peer.

It is a process of its own because one with threads, which numpy starts, cannot enter a user namespace.
It ends when its channel does, however the peer went.
"""

import asyncio
import os
import resource
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import cast

from .errors import HostError, InstrumentError
from .namespaces import leave_host_network
from .rig import Rig, open_rig
from .testbed import Plan
from .trial import Trial

# Nothing here is timed, so it yields to the programs that are.
_NICENESS = 10


def main() -> None:
    with Connection(int(sys.argv[1])) as channel:
        try:
            plan: Plan = channel.recv()
            leave_host_network()
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            asyncio.run(_keep(channel, plan))
        except* (EOFError, ConnectionError):
            pass
        except* (HostError, InstrumentError) as errors:
            with suppress(ConnectionError):
                channel.send(_first(errors))


def _first(error: BaseException) -> BaseException:
    """When something breaks, every busy lane may have the same to say."""
    if isinstance(error, BaseExceptionGroup):
        return _first(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


async def _keep(channel: Connection, plan: Plan) -> None:
    async with open_rig(plan) as rig:
        os.nice(_NICENESS)
        channel.send(rig.host)
        await _serve(channel, rig)


async def _serve(channel: Connection, rig: Rig) -> None:
    async def measure(lane: int, trial: Trial) -> None:
        channel.send((lane, await rig.measure(rig.network.lanes[lane], trial)))

    readable = asyncio.Event()
    asyncio.get_running_loop().add_reader(channel.fileno(), readable.set)
    async with asyncio.TaskGroup() as samples:
        while await readable.wait():
            readable.clear()
            while channel.poll():
                samples.create_task(measure(*channel.recv()))


if __name__ == "__main__":
    main()
