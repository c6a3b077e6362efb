"""What the steps of a sample need of a server, be that the endpoint's own or a user's."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from ..lanes.network import Lane
from ..trial import Trial
from .reports import ClientReport, ServerReport


class Server(Protocol):
    """Serves one connection at a time. For each, its three methods are called in their order."""

    @property
    def needs_transcript(self) -> bool:
        """Whether `finish` reads the handshake's bytes."""
        ...

    async def listen(self, lane: Lane, trial: Trial) -> int:
        """Returns the port at which it awaits the client."""
        ...

    async def stop(self, lane: Lane) -> None:
        """The client has gone, and the lane is still open."""
        ...

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        """The lane has closed. When this returns, the server has nothing left to do for the connection."""
        ...


Connect = Callable[[Trial, Server], Awaitable[ClientReport]]
"""Makes one connection to a server, on the lane that it was borrowed for."""


class ServerPool(Protocol):
    """The servers of one profile."""

    def acquire(self, lane: Lane, trial: Trial, connect: Connect) -> AbstractAsyncContextManager[Server]:
        """Gives a server that is idle and has been used before. It may `connect` to warm a new one up."""
        ...
