"""Runs a TLS handshake between the endpoint's client and server in memory, which needs no network and no
privilege.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..chains import Chains, Flight
from ..processes.json_lines import open_blocking_process
from ..profile import Profile
from .protocol import endpoint_profiles

# An `InMemoryHandshake` returns the flights of a profile's handshake, or the reason why it failed.
InMemoryHandshake = Callable[[Profile, Chains], tuple[Flight, ...] | str]


@dataclass(frozen=True)
class _HandshakeReply:
    """The endpoint's answer, which has either the flights of the handshake or the reason why it failed."""

    flights: tuple[Flight, ...] = ()
    error: str | None = None


@contextmanager
def open_in_memory_handshake(endpoint: Path) -> Generator[InMemoryHandshake]:
    def handshake(profile: Profile, chains: Chains) -> tuple[Flight, ...] | str:
        reply = process.request(endpoint_profiles(profile.tls, chains), _HandshakeReply)
        return reply.error or reply.flights

    with open_blocking_process("in-memory handshake", [endpoint, "in-memory-handshake"]) as process:
        yield handshake
