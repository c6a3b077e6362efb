"""Defines the interface between `TrialRunner` and a client, which the built-in client and users' clients both
implement.
"""

from collections.abc import Awaitable, Callable
from typing import Protocol

from ..lanes.network import Lane
from ..trial import Trial
from .reports import ClientReport


class Client(Protocol):
    """A TLS client. For each connection, `connect`, `report` and `finish` are called in that order."""

    @property
    def is_timed_from_wire(self) -> bool:
        """Whether `report` needs the tap to keep whole frames, and the server's TLS secrets."""
        ...

    @property
    def needs_whole_host(self) -> bool:
        """Whether it computes so much during a connection that no other sample may run beside it."""
        ...

    async def warm_up(self, lane: Lane, connect: Callable[[], Awaitable[ClientReport]]) -> None:
        """Makes any untimed connection that the profile's client needs before its first sample."""
        ...

    async def connect(
        self, lane: Lane, trial: Trial, port: int, *, for_ticket: bool, with_transcript: bool
    ) -> None:
        """Makes one connection, and returns when the client has closed its socket."""
        ...

    async def report(self, lane: Lane, trial: Trial, server_secrets: str) -> ClientReport:
        """Is called when the server has stopped, while the lane is still open."""
        ...

    async def finish(self, lane: Lane, port: int) -> None:
        """Is called when the lane has closed. It returns once the client can send nothing more."""
        ...
