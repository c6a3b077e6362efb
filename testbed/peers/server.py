"""Defines the interface between `TrialRunner` and a server, which the built-in server and users' servers both
implement.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from ..lanes.network import Lane
from ..trial import Trial
from .reports import ClientReport, ServerReport


class Server(Protocol):
    """A TLS server that handles one connection at a time. For each connection, `listen`, `stop` and `finish`
    are called in that order.
    """

    @property
    def needs_transcript(self) -> bool:
        """Whether `finish` needs the client's report to include the bytes of the handshake."""
        ...

    async def listen(self, lane: Lane, trial: Trial) -> int:
        """Prepares for a connection, and returns the port that the client is to connect to."""
        ...

    async def stop(self, lane: Lane) -> str:
        """Is called when the client has closed its socket, while the lane is still open. It returns the
        connection's TLS secrets, if they are known and needed.
        """
        ...

    async def finish(self, lane: Lane, trial: Trial, client: ClientReport) -> ServerReport:
        """Is called when the lane has closed. It returns once the server has nothing left to do for the
        connection.
        """
        ...


# A `Connect` makes one connection to a server, on the lane for which that server was acquired.
Connect = Callable[[Trial, Server], Awaitable[ClientReport]]


class ServerPool(Protocol):
    """The servers of one profile, from which each sample borrows one."""

    def acquire(self, lane: Lane, trial: Trial, connect: Connect) -> AbstractAsyncContextManager[Server]:
        """Lends out a server that is idle and warmed up. The pool may call `connect` to warm up a new one."""
        ...
