"""Describes the certificate chains that were really built for a cell, where the sweep gives only an algorithm
or a file.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from ...testbed.chains import Chains, Flight, HostKind
from ..values.axes import (
    CERTIFICATE,
    CHAIN,
    CHAIN_FILE,
    CLIENT_CHAIN,
    CLIENT_HELLO,
    EMULATED,
    ISSUERS,
    OCSP,
    SCHEMES,
    SCTS,
    SIGNATURE,
    Axis,
)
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
    sct_algorithms: tuple[str, ...] | None = field(default=None, compare=False)
    are_scts_checked: bool = field(default=False, compare=False)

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
            outline.sct_algorithms,
            outline.are_scts_checked,
        )

    @property
    def kind(self) -> str:
        return "a rebuilt stand-in" if self.is_rebuilt else "a stand-in" if self.is_stand_in else "a chain"

    def resolved_axis_value(self, cell: Cell, axis: Axis[T]) -> T:
        """Returns the cell's value for an axis, with a word such as "natural" replaced by what the chain
        really has.
        """
        if axis is SCTS:
            # Earlier results did not count the SCTs of a user's chain, and their test chains had none.
            is_known = self.sct_algorithms is not None or not cell[CHAIN_FILE]
            return cast(T, len(self.sct_algorithms or ()) if is_known else None)
        return getattr(self, axis.column) if axis in CHAIN_INFO_AXES else cell[axis]

    def __str__(self) -> str:
        algorithms = f"{self.signature}, under {' > '.join(self.issuers)}"
        return f"{self.kind} of {self.chain_bytes:,} bytes ({algorithms})"


CHAIN_INFO_AXES: tuple[Axis[Any], ...] = (CHAIN, SIGNATURE, ISSUERS, CLIENT_CHAIN, SCTS)


def chain_file_notes(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """Returns a note for each chain file, which says what is sent for it."""
    from_files = {cell: info for cell, info in chain_info.items() if cell[CHAIN_FILE]}
    profiles_by_text: dict[tuple[str, str], dict[str, None]] = {}
    for cell, info in from_files.items():
        scts = " and ".join(f"{count} {name}" for name, count in Counter(info.sct_algorithms or ()).items())
        remarks = {
            f"as {cell[CERTIFICATE]}": cell[CERTIFICATE],
            f"SCTs: {scts}{', unchecked' * (not info.are_scts_checked)}": scts,
            "with a staple": cell[OCSP] != OCSP.default,
        }
        text = "; ".join([str(info), *(remark for remark, applies in remarks.items() if applies)])
        profiles_by_text.setdefault((str(cell[CHAIN_FILE]), text), {})[cell.profile] = None
    notes = [
        f"From {path}, for {' and '.join(names)}: {text}." for (path, text), names in profiles_by_text.items()
    ]
    if any(info.is_stand_in and not info.is_rebuilt for info in from_files.values()):
        notes.append("A stand-in has the file's fields and new keys. The root is never sent.")
    return notes + [_REBUILT_NOTE] * any(info.is_rebuilt for info in from_files.values())


def chain_notes_for(chain_info: Mapping[Cell, ChainInfo]) -> list[str]:
    """Returns notes on the chains that come from a user's file, and on what is padded or emulated."""
    padded = {
        "Padded with random bytes to the size asked for: chains": filter(padded_chain_keys, chain_info),
        "Padded with unused ALPN names: hellos": (cell for cell in chain_info if cell[CLIENT_HELLO]),
    }
    notes = chain_file_notes(chain_info)
    for what, cells in padded.items():
        if profiles := dict.fromkeys(cell.profile for cell in cells):
            is_few = len(profiles) <= _MAX_PROFILES_NAMED
            notes.append(f"{what} of {', '.join(profiles) if is_few else f'{len(profiles):,} profiles'}.")
    return notes + emulation_notes(chain_info)


def emulation_notes(cells: Collection[Cell]) -> list[str]:
    """Returns a note that names the emulated schemes, and one on the ends whose processor is emulated."""
    names = dict.fromkeys(name for cell in cells if cell[SCHEMES] == EMULATED for name in cell.scheme_names)
    named = ", ".join(names) if len(names) <= _MAX_PROFILES_NAMED else f"{len(names):,} schemes"
    is_slowed = any(cell.is_slowed for cell in cells)
    notes = {f"Emulated by size and time: {named}.": names, "A slowdown is emulated by waits.": is_slowed}
    return [note for note, applies in notes.items() if applies]


def padded_chain_keys(cell: Cell) -> list[str]:
    """Returns the keys (`chain`, `client_chain`) whose chains are padded to a size that the cell asks for."""
    return [axis.key for axis in (CHAIN, CLIENT_CHAIN) if cell[axis] is not None]


def padded_keys(cell: Cell) -> list[str]:
    return padded_chain_keys(cell) + [CLIENT_HELLO.key] * bool(cell[CLIENT_HELLO])
