"""What the client and the server each report of one connection."""

from dataclasses import dataclass

from ..trial import Lateness
from .transcript import Transcript


@dataclass(frozen=True)
class Failure:
    """Why a connection failed. The kind is the sample's outcome."""

    kind: str
    message: str


@dataclass(frozen=True)
class Usage:
    """The account that the endpoint gives of its own end of a connection."""

    cpu_ns: int
    handshake_cpu_ns: int | None
    lateness: Lateness | None
    """Its waits for a CPU. None where the kernel does not tell."""
    yardstick_ns: int
    retransmits: int
    congestion_control: str
    initial_rwnd_bytes: int
    core_public_keys: int
    core_shared_secrets: int


@dataclass(frozen=True)
class Progress:
    """How far the client got. What it did not reach is None."""

    connect_ns: int | None = None
    handshake_ns: int | None = None
    ttfb_ns: int | None = None
    ttlb_ns: int | None = None
    handshake_bytes_up: int | None = None
    handshake_bytes_down: int | None = None
    handshake_segments_up: int | None = None
    handshake_segments_down: int | None = None
    cipher_suite: str | None = None


@dataclass(frozen=True)
class ClientReport:
    """The client's view of a connection. It has the only clock."""

    failure: Failure | None
    progress: Progress
    port: int
    start_ns: int
    """When its clock started, on the wall clock."""
    transcript: Transcript | None
    usage: Usage

    @property
    def stages_ns(self) -> list[int]:
        """When each stage of `Lateness` ended, on the wall clock. One that did not end is in the future."""
        times_ns = self.progress.handshake_ns, self.progress.ttfb_ns, self.progress.ttlb_ns
        return [self.start_ns + (2**62 if time_ns is None else time_ns) for time_ns in times_ns]


@dataclass(frozen=True)
class ServerReport:
    """What is known of the server's part in a connection. What cannot be seen of a server is None."""

    cpu_ns: int | None
    lateness: Lateness | None
    failure: Failure | None
    """One that the client could not see, or that explains the client's."""
    usage: Usage | None = None
    """Only the endpoint's own server gives one."""
