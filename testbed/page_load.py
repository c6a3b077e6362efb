"""Defines the times of one page load, and finds the requests and handshakes that decided how long it took."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from .workloads import Page


class LoadedRequest(NamedTuple):
    """When one request was made and answered, on the page's clock. What did not happen is None."""

    connection: int | None
    """The connection's position in `PageLoad.connections`."""
    sent_ns: int | None
    first_byte_ns: int | None
    last_byte_ns: int | None


class LoadedConnection(NamedTuple):
    """One connection of a page load. `start_ns` is on the page's clock, and the others count from it."""

    origin: int
    opened_for: int
    """The request that found no connection. Another may have been the first to use this one."""
    start_ns: int
    connect_ns: int | None
    handshake_ns: int | None
    handshake_bytes_up: int | None
    handshake_bytes_down: int | None
    retransmits: int


class PagePhase(Enum):
    """A `PagePhase` is what a page load can be waiting for. `docs/pages.md` defines each of them."""

    SETUP = "TCP set-up"
    HANDSHAKE = "TLS handshakes"
    FIRST_BYTE = "waits for a first byte"
    DOWNLOAD = "downloads"


class PathSpan(NamedTuple):
    """A stretch of the critical path, with the connection and the request on whose behalf it passed."""

    phase: PagePhase
    start_ns: int
    end_ns: int
    connection: int
    request: int


@dataclass(frozen=True)
class PageLoad:
    """The connections that one load of a page opened, and the times of its requests."""

    connections: Sequence[LoadedConnection]
    requests: Sequence[LoadedRequest]

    @property
    def is_complete(self) -> bool:
        return all(request.first_byte_ns and request.last_byte_ns for request in self.requests)

    def end_ns(self, request: int | None) -> int:
        """Returns when a response had arrived. For None that is the start of the page."""
        return 0 if request is None else self.requests[request].last_byte_ns or 0

    def critical_path(self, page: Page) -> list[PathSpan]:
        """Returns spans that cover a complete load from its start to its last byte, each moment once.

        The walk goes back from the last response. Its request had waited for whichever came last: the
        response that made it due, a free HTTP/1.1 connection, or the handshake of its connection.
        """
        spans: list[PathSpan] = []
        number: int | None = max(range(len(self.requests)), key=self.end_ns)
        while number is not None:
            index, _, first_byte_ns, last_byte_ns = self.requests[number]
            assert index is not None and first_byte_ns and last_byte_ns, "the load is complete"  # noqa: PT018
            connection = self.connections[index]
            awaited = max(
                page.requests[number].waits_for, self._previous_in_turn(page, number), key=self.end_ns
            )
            ends_ns = {PagePhase.FIRST_BYTE: first_byte_ns, PagePhase.DOWNLOAD: last_byte_ns}
            if (ready_ns := connection.start_ns + (connection.handshake_ns or 0)) > self.end_ns(awaited):
                awaited = page.requests[connection.opened_for].waits_for
                setup = {PagePhase.SETUP: connection.start_ns + ns} if (ns := connection.connect_ns) else {}
                ends_ns = setup | {PagePhase.HANDSHAKE: min(ready_ns, first_byte_ns)} | ends_ns
            starts_ns = (self.end_ns(awaited), *ends_ns.values())
            spans[:0] = (
                PathSpan(phase, start_ns, end_ns, index, number)
                for (phase, end_ns), start_ns in zip(ends_ns.items(), starts_ns, strict=False)
            )
            number = awaited if self.end_ns(awaited) < last_byte_ns else None
        return spans

    def _previous_in_turn(self, page: Page, number: int) -> int | None:
        """Returns the request that the same HTTP/1.1 connection served before this one, if there is one."""
        if page.requests[number].origin not in page.http1_origins:
            return None
        same = (
            n for n, other in enumerate(self.requests) if other.connection == self.requests[number].connection
        )
        return max((n for n in same if self.end_ns(n) < self.end_ns(number)), key=self.end_ns, default=None)
