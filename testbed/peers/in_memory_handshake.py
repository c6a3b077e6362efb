"""Has the endpoint shake hands with itself, in memory. It needs no network and no privilege."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ..chains import Chains, Flight
from ..processes.json_lines import open_blocking_process
from ..profile import Profile
from .protocol import endpoint_profiles

InMemoryHandshake = Callable[[Profile, Chains], tuple[Flight, ...] | str]
"""Gives the flights, or why the handshake fails."""


@contextmanager
def open_in_memory_handshake(endpoint: Path) -> Generator[InMemoryHandshake]:
    def rehearse(profile: Profile, chains: Chains) -> tuple[Flight, ...] | str:
        reply = ask(endpoint_profiles(profile.tls, chains))
        return reply.get("error") or tuple(Flight(**flight) for flight in reply["flights"])

    with open_blocking_process("rehearsal", [endpoint, "rehearse"]) as ask:
        yield rehearse
