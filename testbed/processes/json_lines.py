"""One of the Rust programs, running in a namespace and steered with JSON lines."""

import asyncio
import json
import subprocess
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from ..errors import InstrumentError
from .namespaces import Namespace
from .stop_detection import STOP_CHECK_INTERVAL_S, check_never_stopped

Message = Mapping[str, Any]

_REPLY_TIMEOUT_S = 30.0
# A capture is one line.
_MAX_LINE_BYTES = 2**28


class JsonLinesProcess:
    """Each request gets one reply. A lane has one request open at most, and the reply names the lane."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._waiting: dict[int | None, asyncio.Future[Message]] = {}

    async def ask(self, request: Message, takes_s: float = 0) -> Message:
        assert self._process.stdin is not None
        reply = self._waiting[request.get("lane")] = asyncio.get_running_loop().create_future()
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        await asyncio.wait([reply], timeout=takes_s + _REPLY_TIMEOUT_S)
        if not reply.done():
            raise InstrumentError(f"the {self._name} has not answered for {_REPLY_TIMEOUT_S:.0f} s")
        return reply.result()

    async def listen(self) -> NoReturn:
        """Hands out the replies, and raises when the program ends."""
        assert self._process.stdout is not None
        async for line in self._process.stdout:
            if line.endswith(b"\n"):
                # It would count the time that it stood still as the connection's.
                check_never_stopped(self._name, self._process.pid)
                reply = json.loads(line)
                self._waiting.pop(reply.get("lane")).set_result(reply)
        status = await self._process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        raise InstrumentError(f"the {self._name} {how}")

    async def watch(self) -> NoReturn:
        while True:
            check_never_stopped(self._name, self._process.pid)
            await asyncio.sleep(STOP_CHECK_INTERVAL_S)


@asynccontextmanager
async def start_json_lines_process(
    name: str, command: Sequence[Path | str], namespace: Namespace
) -> AsyncGenerator[JsonLinesProcess]:
    """The program's death breaks off the block at once, so that no sample waits on a dead lane.

    Should this process die instead, the program sees its input end, and ends too.
    """
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, limit=_MAX_LINE_BYTES, preexec_fn=namespace.enter
    )
    program = JsonLinesProcess(name, process)
    try:
        async with asyncio.TaskGroup() as tasks:
            duties = [tasks.create_task(program.listen()), tasks.create_task(program.watch())]
            yield program
            for duty in duties:
                duty.cancel()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


Ask = Callable[[object], Any]


@contextmanager
def open_blocking_process(name: str, command: Sequence[Path | str]) -> Generator[Ask]:
    def ask(request: object) -> Any:  # noqa: ANN401
        assert process.stdout is not None
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=process.stdin, flush=True)
        if not (line := process.stdout.readline()):
            raise InstrumentError(f"the {name} ended with status {process.wait()}")
        return json.loads(line)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield ask
        finally:
            # A request that it never read would fail again, and hide why.
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                process.stdin.close()
