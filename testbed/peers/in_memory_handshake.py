"""Runs TLS handshakes between the endpoint's client and server in memory, which needs no network and no
privilege. They follow each other at once, so their CPU times are those of warm caches.
"""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

from ..chains import Chains, Flight
from ..processes.json_lines import BlockingProcess, open_blocking_process
from ..profile import Profile
from .protocol import ProfilePair, endpoint_profiles


@dataclass(frozen=True)
class Handshake:
    """The sizes and CPU times of one handshake. An emulated operation counts with its declared time."""

    flights: tuple[Flight, ...]
    other_cpu_ns: tuple[int, int]
    """What the client and the server spend besides, to make and free their sessions and to store a ticket."""

    def cpu_ns(self, end: int) -> int:
        """Returns all that the client, which is end 0, or the server has spent."""
        return self.other_cpu_ns[end] + sum(flight.cpu_ns for flight in self.flights[end::2])


@dataclass(frozen=True)
class Burst:
    """The endpoint's answer, which has either the handshakes or the reason why one failed."""

    handshakes: tuple[Handshake, ...] = ()
    error: str | None = None


@dataclass
class _BurstCommand:
    """Asks for so many handshakes after a warm-up, or for fewer if all that takes longer than `max_ns`."""

    profiles: ProfilePair
    handshakes: int
    max_ns: int
    with_steps: bool
    probe_ns: float | None


class InMemoryHandshakes:
    """A running `pqttlb-endpoint in-memory-handshake`."""

    def __init__(self, process: BlockingProcess, probe_ns: float | None) -> None:
        self._process, self._probe_ns = process, probe_ns

    def run(self, profile: Profile, chains: Chains, count: int, max_ns: int, *, with_steps: bool) -> Burst:
        command = _BurstCommand(
            endpoint_profiles(profile.tls, chains), count, max_ns, with_steps, self._probe_ns
        )
        return self._process.request(command, Burst)


@contextmanager
def open_in_memory_handshakes(endpoint: Path, probe_ns: float | None) -> Generator[InMemoryHandshakes]:
    """With `probe_ns`, all CPU times are scaled to the speed at which the host took that long for the
    speed probe. So they do not move with its speed of the moment.
    """
    with open_blocking_process("in-memory handshake", [endpoint, "in-memory-handshake"]) as process:
        yield InMemoryHandshakes(process, probe_ns)


def median_flights(handshakes: Sequence[Handshake]) -> tuple[Flight, ...]:
    """Returns each flight with its median size and CPU time. ML-DSA signs in a random number of attempts."""
    return tuple(
        replace(
            sorted(flights, key=lambda flight: flight.cpu_ns)[len(flights) // 2],
            size_bytes=median_low(flight.size_bytes for flight in flights),
        )
        for flights in zip(*(handshake.flights for handshake in handshakes), strict=True)
    )
