"""Keeps the last few lines that a user's program prints, for the error message if it fails."""

import asyncio
import fcntl
import os
from contextlib import suppress

_KEPT_BYTES = 2000
# A large pipe keeps the program from blocking on its log lines. Without root, all of a user's pipes together
# may have 64 MiB.
_PIPE_BYTES = 2**18


class OutputTail:
    """A pipe that the event loop drains as it fills, keeping only the end of the output."""

    def __init__(self) -> None:
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        with suppress(PermissionError):
            fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._kept = b""
        self._loop: asyncio.AbstractEventLoop | None = None

    def start_reading(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._reader, self._read)

    def text(self) -> str:
        self._read()
        return self._kept.decode(errors="replace").strip()

    def stop_reading(self) -> None:
        if self._loop:
            self._loop.remove_reader(self._reader)
        self._loop = None

    def close(self) -> None:
        self.stop_reading()
        os.close(self._reader)
        os.close(self.writer)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            self._kept = (self._kept + os.read(self._reader, _PIPE_BYTES))[-_KEPT_BYTES:]
