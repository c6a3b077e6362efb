"""Has the endpoint shake hands with itself, in memory. It needs no network and no privilege."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ..chains import Chains, Flight
from ..trial import Tls
from .dialogue import open_dialogue
from .profiles import ends_of

Rehearse = Callable[[Tls, Chains], tuple[Flight, ...] | str]
"""Gives the flights, or why the handshake fails."""


@contextmanager
def open_rehearsal(endpoint: Path) -> Generator[Rehearse]:
    def rehearse(tls: Tls, chains: Chains) -> tuple[Flight, ...] | str:
        reply = ask(ends_of(tls, chains))
        return reply.get("error") or tuple(Flight(**flight) for flight in reply["flights"])

    with open_dialogue("rehearsal", [endpoint, "in-memory-handshake"]) as ask:
        yield rehearse
