"""Describes the certificate chains that were really built for a cell, where the sweep gives only an algorithm
or a file.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from ...testbed.chains import Chains, Flight, HostKind
from ..values.axes import CHAIN, CHAIN_FILE, CLIENT_CHAIN, ISSUERS, SIGNATURE, Axis
from .cell import Cell

T = TypeVar("T")

_MAX_PROFILES_NAMED = 8
_REBUILT_NOTE = "A rebuilt stand-in has only the file's algorithms and sizes, as a manifest stored them."


@dataclass(frozen=True)
class ChainInfo:
    """The sizes and algorithms of a cell's chains. It holds no keys and no names, so it can be stored with
    the results.
    """

    chain_bytes: int
    signature: str
    issuers: tuple[str, ...]
    client_chain_bytes: int | None
    is_stand_in: bool
    flights: tuple[Flight, ...] = field(default=(), compare=False)
    """The flights of a handshake with these chains, made in memory, which the model needs. It is empty if
    that handshake failed.
    """
    is_rebuilt: bool = False
    # These are the fields of a `ChainOutline`. Earlier results lack them, so they are not compared.
    host_bytes: int | None = field(default=None, compare=False)
    host_kind: HostKind = field(default="name", compare=False)
    is_anchor_sent: bool = field(default=False, compare=False)

    @classmethod
    def from_chains(cls, chains: Chains, flights: tuple[Flight, ...] = ()) -> Self:
        server, client_bytes = chains.server, chains.client and chains.client.chain_bytes
        (leaf, *issuers), outline = server.algorithms, server.outline
        return cls(
            server.chain_bytes,
            leaf,
            tuple(issuers),
            client_bytes,
            server.is_stand_in,
            flights,
            server.is_rebuilt,
            outline.host_bytes,
            outline.host_kind,
            outline.is_anchor_sent,
        )

    @property
    def kind(self) -> str:
        return "a rebuilt stand-in" if self.is_rebuilt else "a stand-in" if self.is_stand_in else "a chain"

    def resolved_axis_value(self, cell: Cell, axis: Axis[T]) -> T:
        """Returns the cell's value for an axis, with a word such as "natural" replaced by what the chain
        really has.
        """
        return getattr(self, axis.column) if axis in CHAIN_INFO_AXES else cell[axis]

    def __str__(self) -> str:
        algorithms = f"{self.signature}, under {' > '.join(self.issuers)}"
        return f"{self.kind} of {self.chain_bytes:,} bytes ({algorithms})"


CHAIN_INFO_AXES: tuple[Axis[Any], ...] = (CHAIN, SIGNATURE, ISSUERS, CLIENT_CHAIN)


def chain_file_notes(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """Returns a note for each chain file, which says what is sent for it."""
    profiles_by_file: dict[tuple[str, ChainInfo], dict[str, None]] = {}
    for cell, info in chain_info.items():
        if path := cell[CHAIN_FILE]:
            profiles_by_file.setdefault((path.public, info), {})[cell.profile] = None
    notes = [
        f"From {path}, for {' and '.join(names)}: {info}." for (path, info), names in profiles_by_file.items()
    ]
    if any(info.is_stand_in and not info.is_rebuilt for _, info in profiles_by_file):
        notes.append("A stand-in has the file's fields and new keys. The root is never sent.")
    return notes + [_REBUILT_NOTE] * any(info.is_rebuilt for _, info in profiles_by_file)


def chain_notes_for(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """Returns notes on the chains that come from a user's file or are padded."""
    padded = dict.fromkeys(cell.profile for cell in chain_info if padded_chain_keys(cell))
    names = ", ".join(padded) if len(padded) <= _MAX_PROFILES_NAMED else f"{len(padded):,} profiles"
    note = f"Padded with random bytes to the size asked for: chains of {names}."
    return chain_file_notes(chain_info) + [note] * bool(padded)


def padded_chain_keys(cell: Cell) -> list[str]:
    """Returns the keys (`chain`, `client_chain`) whose chains are padded to a size that the cell asks for."""
    return [axis.key for axis in (CHAIN, CLIENT_CHAIN) if cell[axis] is not None]
