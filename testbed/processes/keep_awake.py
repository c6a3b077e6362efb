"""Runs the process that keeps the CPUs from halting, while no other cgroup wants them."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from ..hosts.awake import OtherCgroupsMeter
from .json_lines import start_json_lines_process
from .namespaces import Namespace

_LOOK_EVERY_S = 0.5


@asynccontextmanager
async def keep_awake(relay: Path, namespace: Namespace) -> AsyncGenerator[None]:
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(_by_turns(relay, namespace))
        yield
        task.cancel()


async def _by_turns(relay: Path, namespace: Namespace) -> NoReturn:
    others = OtherCgroupsMeter()

    async def wait_until(*, are_busy: bool) -> None:
        await asyncio.sleep(_LOOK_EVERY_S)
        while others.have_been_busy() != are_busy:
            await asyncio.sleep(_LOOK_EVERY_S)

    while True:
        async with start_json_lines_process("keep-awake process", [relay, "keep-awake"], namespace):
            await wait_until(are_busy=True)
        await wait_until(are_busy=False)
