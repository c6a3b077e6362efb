"""Lets a sample that needs all of the host's CPUs run alone."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager


class HostLock:
    """A readers-writer lock that serves its callers in order."""

    def __init__(self) -> None:
        self._entrance, self._is_empty, self._inside = asyncio.Lock(), asyncio.Event(), 0
        self._is_empty.set()

    @asynccontextmanager
    async def held(self, *, is_exclusive: bool) -> AsyncGenerator[None]:
        async with self._entrance:
            if is_exclusive:
                await self._is_empty.wait()
                yield
                return
            self._inside += 1
            self._is_empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._is_empty.set()
