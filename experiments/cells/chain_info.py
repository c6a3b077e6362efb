"""What a cell's chains turned out to be, where its sweep leaves that open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from ...testbed.chains import Chains, Flight
from ..values.axes import CHAIN, CHAIN_FILE, CLIENT_CHAIN, ISSUERS, SIGNATURE, Axis
from .cell import Cell

T = TypeVar("T")

_PROFILES_NAMED = 8


@dataclass(frozen=True)
class ChainInfo:
    chain_bytes: int
    signature: str
    issuers: tuple[str, ...]
    client_chain_bytes: int | None
    is_stand_in: bool
    flights: tuple[Flight, ...] = field(default=(), compare=False)
    """From a handshake in memory, for the model. Empty if that failed."""

    @classmethod
    def of(cls, chains: Chains, flights: tuple[Flight, ...] = ()) -> Self:
        server, client = chains.server, chains.client
        leaf, *issuers = server.algorithms
        return cls(
            server.chain_bytes,
            leaf,
            tuple(issuers),
            client and client.chain_bytes,
            server.is_stand_in,
            flights,
        )

    def value(self, cell: Cell, axis: Axis[T]) -> T:
        return getattr(self, axis.column) if axis in CHAIN_INFO_AXES else cell[axis]

    def __str__(self) -> str:
        kind = "a stand-in" if self.is_stand_in else "a chain"
        return f"{kind} of {self.chain_bytes:,} bytes ({self.signature}, under {' > '.join(self.issuers)})"


CHAIN_INFO_AXES: tuple[Axis[Any], ...] = (CHAIN, SIGNATURE, ISSUERS, CLIENT_CHAIN)


def chain_file_notes(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """What is sent for each chain file."""
    senders: dict[tuple[str, ChainInfo], dict[str, None]] = {}
    for cell, own in chain_info.items():
        if path := cell[CHAIN_FILE]:
            senders.setdefault((path.public, own), {})[cell.profile] = None
    notes = [f"From {path}, for {' and '.join(names)}: {own}." for (path, own), names in senders.items()]
    if any(own.is_stand_in for _, own in senders):
        notes.append("A stand-in has the file's fields and new keys. The root is never sent.")
    return notes


def chain_notes_for(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """Where a chain is not simply the one that its algorithms give."""
    padded = dict.fromkeys(cell.profile for cell in chain_info if padded_keys(cell))
    names = ", ".join(padded) if len(padded) <= _PROFILES_NAMED else f"{len(padded):,} profiles"
    return chain_file_notes(chain_info) + [
        f"Padded with random bytes to the size asked for: chains of {names}."
    ] * bool(padded)


def padded_keys(cell: Cell) -> list[str]:
    """Those whose chains have their size from padding, and not from their keys and signatures."""
    return [axis.key for axis in (CHAIN, CLIENT_CHAIN) if cell[axis] is not None]
