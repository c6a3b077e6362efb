"""One of the Rust programs, running in a namespace and steered with JSON lines."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import InstrumentError
from .namespaces import Namespace

Message = Mapping[str, Any]

_PATIENCE_S = 30.0


class Program:
    """Each request gets one reply. A lane has one request open at most, and the reply names the lane."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._waiting: dict[int | None, asyncio.Future[Message]] = {}
        self._reader = asyncio.create_task(self._read_replies())

    async def ask(self, request: Message, takes_s: float = 0) -> Message:
        assert self._process.stdin is not None
        reply = self._waiting[request.get("lane")] = asyncio.get_running_loop().create_future()
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        await asyncio.wait(
            [reply, self._reader], timeout=takes_s + _PATIENCE_S, return_when="FIRST_COMPLETED"
        )
        if reply.done():
            return reply.result()
        if self._reader.done():
            raise InstrumentError(f"the {self._name} {self._reader.result()}")
        raise InstrumentError(f"the {self._name} has not answered for {_PATIENCE_S:.0f} s")

    async def end(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._reader

    async def _read_replies(self) -> str:
        """Returns how the program ended."""
        assert self._process.stdout is not None
        async for line in self._process.stdout:
            if line.endswith(b"\n"):
                reply = json.loads(line)
                self._waiting.pop(reply.get("lane")).set_result(reply)
        status = await self._process.wait()
        return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


@asynccontextmanager
async def start_program(
    name: str, command: Sequence[Path | str], namespace: Namespace
) -> AsyncGenerator[Program]:
    """Should this process die without leaving the block, the program sees its input end, and ends too."""
    with namespace.entered():
        process = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE
        )
    program = Program(name, process)
    try:
        yield program
    finally:
        await program.end()
