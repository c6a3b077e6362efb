"""Defines what the client and the server report about one connection."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import Base64Bytes

from ..measurement import Distortion
from ..traces import TransportUsage
from ..wire.transcript import Transcript


@dataclass(frozen=True)
class Failure:
    """The reason why a connection failed. Its `kind` is stored as the sample's outcome."""

    kind: str
    message: str


@dataclass(frozen=True)
class ConnectionUsage(TransportUsage):
    """What was measured at one end of a connection. A user's client has only the first three fields."""

    cpu_ns: int
    handshake_cpu_ns: int | None
    distortion: Distortion | None
    """The time that its thread waited for a CPU, or None if the kernel does not report that."""
    yardstick_ns: int = 0
    slept_ns: int = 0
    retransmits: int = 0
    core_public_keys: int = 0
    core_shared_secrets: int = 0


@dataclass(frozen=True)
class ConnectionProgress:
    """The times and counts that the client has recorded. Those of a stage that it did not reach are None."""

    connect_ns: int | None = None
    handshake_ns: int | None = None
    ttfb_ns: int | None = None
    ttlb_ns: int | None = None
    client_hello_bytes: int | None = None
    handshake_bytes_up: int | None = None
    handshake_bytes_down: int | None = None
    handshake_segments_up: int | None = None
    handshake_segments_down: int | None = None
    certificates_sent: int | None = None
    connections: int = 1
    cipher_suite: str | None = None


@dataclass(frozen=True)
class RequestReport:
    """The times of one request of a page, and the index of the connection that carried it."""

    connection: int | None
    sent_ns: int | None
    first_byte_ns: int | None
    last_byte_ns: int | None


@dataclass(frozen=True)
class ConnectionReport:
    """One connection that a page opened, with its index among those that the page may open."""

    index: int
    opened_for: int
    start_ns: int
    progress: ConnectionProgress
    usage: ConnectionUsage


@dataclass(frozen=True)
class PageReport:
    """What the built-in client reports on a page, beside its first connection."""

    requests: list[RequestReport]
    connections: list[ConnectionReport]


@dataclass(frozen=True)
class ClientReport:
    """The client's report on one connection. All of a sample's times are taken at the client."""

    failure: Failure | None
    progress: ConnectionProgress
    local_port: int
    start_unix_ns: int
    """The wall-clock time from which the sample's times count."""
    transcript: tuple[Base64Bytes, Base64Bytes] | None
    """The handshake's bytes, as sent and as received, if the command asked for them."""
    key_log: str | None
    close_datagram: Base64Bytes | None
    """Over QUIC, a datagram that ends all that the server keeps of the sample, if one is known. The server
    may not have got it.
    """
    usage: ConnectionUsage
    other_ports: tuple[int, ...] = ()
    """The ports of any further TCP connections that a user's client opened."""
    page: PageReport | None = None

    @cached_property
    def transcript_with_secrets(self) -> Transcript | None:
        return self.transcript and Transcript(*self.transcript, self.key_log or "")

    @property
    def stage_ends_unix_ns(self) -> list[int]:
        """The wall-clock end of the handshake, TTFB and TTLB. A stage that never ended gets a time far in the
        future.
        """
        times_ns = self.progress.handshake_ns, self.progress.ttfb_ns, self.progress.ttlb_ns
        return [self.start_unix_ns + (2**62 if time_ns is None else time_ns) for time_ns in times_ns]


@dataclass(frozen=True)
class SetupReply:
    """An endpoint's answer to its set-up, with the version of each library that it was built with."""

    libraries: dict[str, str]


@dataclass(frozen=True)
class ServedConnection:
    """What the built-in server reports on one connection that it listened for."""

    failure: Failure | None
    usage: ConnectionUsage


@dataclass(frozen=True)
class StopReply:
    """The built-in server's answer to a `StopCommand`."""

    connections: list[ServedConnection]
    key_log: str | None


@dataclass(frozen=True)
class ServerReport:
    """What is known about the server's part in a connection. A value that cannot be observed from outside a
    user's server is None.
    """

    cpu_ns: int | None
    distortion: Distortion | None
    failure: Failure | None
    """A failure that the client could not see, or one that explains the client's failure."""
    usages: tuple[ConnectionUsage, ...] = ()
    """The server's own measurements of each connection, which only the built-in server provides."""

    @property
    def usage(self) -> ConnectionUsage | None:
        return self.usages[0] if self.usages else None
