"""Defines the workload, which says what connections and requests make a sample."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

# Chrome, Firefox and Safari all open at most this many connections to an origin that has HTTP/1.1.
MAX_HTTP1_CONNECTIONS = 6


class Workload(Protocol):
    """The requests of one sample, and the connections that carry them."""

    @property
    def payload_bytes(self) -> int:
        """The size that the column of this name holds."""
        ...

    @property
    def response_bytes(self) -> int:
        """The sum of all responses."""
        ...

    @property
    def upload_bytes(self) -> int: ...

    @property
    def max_connections(self) -> int: ...

    @property
    def requests_in_sequence(self) -> int:
        """The length of the longest series of requests in which each waits for the one before."""
        ...

    def handshakes_only(self) -> "Workload":
        """Returns a workload that opens as many connections, and transfers nothing on them."""
        ...

    def client_settings(self) -> Mapping[str, object]: ...

    def server_settings(self) -> Sequence[Mapping[str, object]]:
        """Returns what the built-in server is to expect on each connection."""
        ...


@dataclass(frozen=True)
class RequestsInARow:
    """One connection that asks for the same body a number of times. With no payload there is no request."""

    payload_bytes: int = 0
    requests: int = 1
    upload_bytes = 0
    max_connections = 1

    @property
    def response_bytes(self) -> int:
        return self.payload_bytes * self.requests

    @property
    def requests_in_sequence(self) -> int:
        return self.requests if self.payload_bytes else 0

    def handshakes_only(self) -> "RequestsInARow":
        return RequestsInARow()

    def client_settings(self) -> Mapping[str, object]:
        return {"in_a_row": {"payload_bytes": self.payload_bytes, "requests": self.requests_in_sequence}}

    def server_settings(self) -> Sequence[Mapping[str, object]]:
        return [{"is_multiplexed": False, "max_requests": self.requests}]


class PageRequest(NamedTuple):
    """One request of a page. Origins and requests are numbered from 0, in the order of their first use."""

    origin: int
    waits_for: int | None
    """The earlier request whose response must have arrived, or None if this one starts with the page."""
    upload_bytes: int
    payload_bytes: int


@dataclass(frozen=True)
class Page:
    """The sizes and the order of a page's requests. It holds no name and no content."""

    requests: tuple[PageRequest, ...]
    http1_origins: frozenset[int] = frozenset()
    """Every other origin has one connection, with HTTP/2 or HTTP/3."""

    @property
    def payload_bytes(self) -> int:
        return sum(request.payload_bytes for request in self.requests)

    @property
    def response_bytes(self) -> int:
        return self.payload_bytes

    @property
    def upload_bytes(self) -> int:
        return sum(request.upload_bytes for request in self.requests)

    @cached_property
    def connection_origins(self) -> list[int]:
        """The origin of each connection that a load may open."""
        return [
            origin
            for origin, requests in Counter(request.origin for request in self.requests).items()
            for _ in range(min(requests, MAX_HTTP1_CONNECTIONS) if origin in self.http1_origins else 1)
        ]

    @property
    def max_connections(self) -> int:
        return len(self.connection_origins)

    @property
    def requests_in_sequence(self) -> int:
        depths: list[int] = []
        for request in self.requests:
            depths.append(1 if request.waits_for is None else depths[request.waits_for] + 1)
        return max(depths)

    def handshakes_only(self) -> "Page":
        """Each connection makes one empty request, because a session ticket comes before its response."""
        return Page(tuple(PageRequest(origin, None, 0, 0) for origin in range(self.max_connections)))

    def client_settings(self) -> Mapping[str, object]:
        connections = [
            {"origin": origin, "is_multiplexed": origin not in self.http1_origins}
            for origin in self.connection_origins
        ]
        return {"page": {"connections": connections, "requests": [r._asdict() for r in self.requests]}}

    def server_settings(self) -> Sequence[Mapping[str, object]]:
        return [
            {"is_multiplexed": origin not in self.http1_origins, "max_requests": len(self.requests)}
            for origin in self.connection_origins
        ]
