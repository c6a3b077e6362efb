"""Talks to the Rust programs, which take one JSON request on each line and answer it with one JSON line.

Requests are dataclasses, and each reply is validated against the type that the caller expects. The Rust side
has a struct with the same fields for each of them.
"""

import asyncio
import json
import subprocess
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from ..errors import InstrumentError
from .namespaces import Namespace
from .stop_detection import STOP_CHECK_INTERVAL_S, check_never_suspended

T = TypeVar("T")

_REPLY_TIMEOUT_S = 30.0
# The tap sends a whole packet capture as one line.
_MAX_LINE_BYTES = 2**28


@cache
def _reply_validator(reply_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(reply_type)


class JsonLinesProcess:
    """A Rust program in a namespace that serves many lanes at once.

    A lane has at most one request outstanding, and a reply names its lane, so replies may come in any order.
    """

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._waiting: dict[int | None, asyncio.Future[object]] = {}

    async def request(self, message: object, reply_type: type[T] = object, takes_s: float = 0) -> T:
        """Sends a request and returns its reply. `takes_s` is how long the work itself may rightly take."""
        assert self._process.stdin is not None
        reply = self._waiting[getattr(message, "lane", None)] = asyncio.get_running_loop().create_future()
        if not self._process.stdin.is_closing():
            self._process.stdin.write(to_json(message) + b"\n")
        await asyncio.wait([reply], timeout=takes_s + _REPLY_TIMEOUT_S)
        if not reply.done():
            raise InstrumentError(f"the {self._name} has not answered for {_REPLY_TIMEOUT_S:.0f} s")
        return _reply_validator(reply_type).validate_python(reply.result())

    async def dispatch_replies(self) -> NoReturn:
        """Passes each reply to the request that waits for it, and raises an error when the program exits."""
        assert self._process.stdout is not None
        async for line in self._process.stdout:
            if line.endswith(b"\n"):
                # A program that was paused by SIGSTOP would report the pause as part of a connection's time.
                check_never_suspended(self._name, self._process.pid)
                reply = json.loads(line)
                self._waiting.pop(reply.get("lane")).set_result(reply)
        status = await self._process.wait()
        raise InstrumentError(f"the {self._name} {describe_exit(status)}")

    async def watch_for_suspension(self) -> NoReturn:
        while True:
            check_never_suspended(self._name, self._process.pid)
            await asyncio.sleep(STOP_CHECK_INTERVAL_S)


def describe_exit(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


@asynccontextmanager
async def start_json_lines_process(
    name: str, command: Sequence[Path | str], namespace: Namespace
) -> AsyncGenerator[JsonLinesProcess]:
    """Runs a program for the duration of the block. If it dies, the block is cancelled at once.

    If the supervisor dies instead, the program sees the end of its input, and exits too.
    """
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, limit=_MAX_LINE_BYTES, preexec_fn=namespace.enter
    )
    program = JsonLinesProcess(name, process)
    try:
        async with asyncio.TaskGroup() as group:
            tasks = list(map(group.create_task, (program.dispatch_replies(), program.watch_for_suspension())))
            yield program
            for task in tasks:
                task.cancel()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


class BlockingProcess:
    """A Rust program outside any namespace, which answers one request at a time."""

    def __init__(self, name: str, process: subprocess.Popen[bytes]) -> None:
        self._name, self._process = name, process

    def request(self, message: object, reply_type: type[T]) -> T:
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        with suppress(BrokenPipeError):
            self._process.stdin.write(to_json(message) + b"\n")
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise InstrumentError(f"the {self._name} {describe_exit(self._process.wait())}")
        return _reply_validator(reply_type).validate_json(line)


@contextmanager
def open_blocking_process(name: str, command: Sequence[Path | str]) -> Generator[BlockingProcess]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield BlockingProcess(name, process)
        finally:
            # Flushing a request that a dead program never read would fail again, and hide the real error.
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                process.stdin.close()
