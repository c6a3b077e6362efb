"""The supervisor's end of the pipe to the main process."""

import asyncio
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

from .messages import Request


class SupervisorChannel:
    """Receives requests and sends replies inside the event loop.

    Replies leave from another thread. Otherwise both processes could be stuck in sending, each waiting for
    the other to read.
    """

    def __init__(self, pipe: Connection, sender: ThreadPoolExecutor) -> None:
        self._pipe, self._sender = pipe, sender
        self._batches = asyncio.Queue[list[Request]]()
        self._unsent: list[object] = []

    def send(self, reply: object) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unsent.append(reply)

    async def requests(self) -> AsyncIterator[Request]:
        """Yields each request, and raises EOFError when the main process has closed the pipe."""
        while batch := await self._batches.get():
            for request in batch:
                yield request
        raise EOFError

    def read_batch(self) -> None:
        try:
            self._batches.put_nowait(self._pipe.recv())
        except (EOFError, OSError):
            self._batches.put_nowait([])

    def flush(self) -> None:
        if self._unsent:
            # Sending fails only if the pipe has closed, which `requests` reports.
            self._sender.submit(self._pipe.send, self._unsent)
            self._unsent = []


@contextmanager
def open_channel(pipe: Connection) -> Generator[SupervisorChannel]:
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(1) as sender:
        channel = SupervisorChannel(pipe, sender)
        loop.add_reader(pipe.fileno(), channel.read_batch)
        try:
            yield channel
        finally:
            loop.remove_reader(pipe.fileno())
            channel.flush()
