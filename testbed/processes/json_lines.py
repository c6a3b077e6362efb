"""Talks to the Rust programs, which take one JSON request on each line and answer it with one JSON line.

Requests are dataclasses, and each reply is validated against the type that the caller expects. The Rust side
has a struct with the same fields for each of them.
"""

import asyncio
import os
import re
import subprocess
import time
from collections.abc import AsyncGenerator, Awaitable, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from ..errors import InstrumentError
from .namespaces import Namespace
from .stop_detection import STOP_CHECK_INTERVAL_S, check_never_suspended

T = TypeVar("T")

_REPLY_TIMEOUT_S = 30.0
_READ_BYTES = 2**16
_LANE_OF_REPLY = re.compile(rb'\{"lane":(\d+)')


@cache
def _reply_validator(reply_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(reply_type)


class _PendingRequest(NamedTuple):
    """A request that has been sent, and that the program must answer by the deadline."""

    reply: asyncio.Future[Any]
    reply_type: type
    deadline_s: float


class JsonLinesProcess:
    """A Rust program in a namespace that serves many lanes at once.

    A lane has at most one request outstanding, and a reply begins with its lane, so replies may come in any
    order. A sample makes seven requests, so a request has no task, timer or stream of its own.
    """

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._loop = asyncio.get_running_loop()
        self._pending: dict[int | None, _PendingRequest] = {}
        self._unsent: list[bytes] = []
        self._partial_line = bytearray()
        self._end_of_replies: asyncio.Future[None] = self._loop.create_future()

    def request(self, message: object, reply_type: type[T] = object, takes_s: float = 0) -> Awaitable[T]:
        """Sends a request without being awaited, so that several programs can work at once.

        `takes_s` is how long the work itself may rightly take.
        """
        reply, deadline_s = self._loop.create_future(), time.monotonic() + takes_s + _REPLY_TIMEOUT_S
        self._pending[getattr(message, "lane", None)] = _PendingRequest(reply, reply_type, deadline_s)
        if not self._unsent:
            self._loop.call_soon(self._send_requests)
        self._unsent += to_json(message), b"\n"
        return reply

    def _send_requests(self) -> None:
        """Writes all requests of one pass of the event loop together, so that the program wakes only once."""
        assert self._process.stdin is not None
        if not self._process.stdin.is_closing():
            self._process.stdin.writelines(self._unsent)
        self._unsent = []

    async def dispatch_replies(self, output_fd: int) -> NoReturn:
        """Passes each reply to the request that waits for it, and raises an error when the program exits."""
        self._loop.add_reader(output_fd, self._read_replies, output_fd)
        try:
            await self._end_of_replies
        finally:
            self._loop.remove_reader(output_fd)
        raise InstrumentError(f"the {self._name} {describe_exit(await self._process.wait())}")

    def _read_replies(self, output_fd: int) -> None:
        if self._end_of_replies.done():
            return
        try:
            if not (received := os.read(output_fd, _READ_BYTES)):
                self._end_of_replies.set_result(None)
                return
            # A program that was paused by SIGSTOP would report the pause as part of a connection's time.
            check_never_suspended(self._name, self._process.pid)
            *line_ends, rest = received.split(b"\n")
            for line_end in line_ends:
                line, self._partial_line = self._partial_line + line_end, bytearray()
                lane = _LANE_OF_REPLY.match(line)
                reply, reply_type, _ = self._pending.pop(int(lane[1]) if lane else None)
                if not reply.cancelled():
                    reply.set_result(_reply_validator(reply_type).validate_json(line))
            self._partial_line += rest
        except Exception as error:
            # The event loop would only log the error of a callback.
            self._end_of_replies.set_exception(error)

    async def watch_for_suspension_and_silence(self) -> NoReturn:
        while True:
            check_never_suspended(self._name, self._process.pid)
            now_s = time.monotonic()
            await asyncio.sleep(STOP_CHECK_INTERVAL_S)
            if any(request.deadline_s < now_s for request in self._pending.values()):
                raise InstrumentError(f"the {self._name} has not answered for {_REPLY_TIMEOUT_S:.0f} s")


def describe_exit(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


@asynccontextmanager
async def start_json_lines_process(
    name: str, command: Sequence[Path | str], namespace: Namespace
) -> AsyncGenerator[JsonLinesProcess]:
    """Runs a program for the duration of the block. If it dies, the block is cancelled at once.

    If the supervisor dies instead, the program sees the end of its input, and exits too.
    """
    ours, theirs = (os.fdopen(fd, mode) for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
    with ours:
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=subprocess.PIPE, stdout=theirs, preexec_fn=namespace.enter
            )
        program = JsonLinesProcess(name, process)
        try:
            async with asyncio.TaskGroup() as group:
                watchers = program.dispatch_replies(ours.fileno()), program.watch_for_suspension_and_silence()
                tasks = list(map(group.create_task, watchers))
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
