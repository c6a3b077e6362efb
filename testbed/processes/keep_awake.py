"""Runs the idle-priority threads that keep the CPUs from halting, whenever no other cgroup needs those CPUs.

`hosts/awake.py` explains why, and decides on which hosts.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from ..hosts.awake import OtherCgroupsMeter
from .json_lines import start_json_lines_process
from .namespaces import Namespace

_POLL_INTERVAL_S = 0.5


@asynccontextmanager
async def keep_awake(relay: Path, namespace: Namespace) -> AsyncGenerator[None]:
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(_spin_while_other_cgroups_idle(relay, namespace))
        yield
        task.cancel()


async def _spin_while_other_cgroups_idle(relay: Path, namespace: Namespace) -> NoReturn:
    others = OtherCgroupsMeter()

    async def wait_until(*, are_busy: bool) -> None:
        await asyncio.sleep(_POLL_INTERVAL_S)
        while others.have_been_busy() != are_busy:
            await asyncio.sleep(_POLL_INTERVAL_S)

    while True:
        async with start_json_lines_process("keep-awake process", [relay, "keep-awake"], namespace):
            await wait_until(are_busy=True)
        await wait_until(are_busy=False)
