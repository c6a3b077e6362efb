"""Defines and reads `manifest.json`, which records what a run was asked to measure, and on which hosts.

The classes here are the stored format. No field may be renamed, and a new field needs a default, or stored
results would no longer open.
"""

import json
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, field_validator

from ...testbed.chains import Flight, HostKind
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..values.axes import AXIS_BY_KEY, TRANSPORT
from .format_1 import migrated_manifest
from .hosts import StoredHost, add_stored_host
from .stored_file import read_stored_file

FILE_NAME = "manifest.json"
SAMPLES_FOLDER = "samples"
FORMAT_VERSION = 2
_Nanoseconds = Annotated[int, Field(ge=0, lt=2**42)]


class StoredFlight(BaseModel, frozen=True):
    """The size and CPU time of one handshake flight, as the manifest holds it."""

    size_bytes: int = Field(ge=0, lt=2**24)
    cpu_ns: _Nanoseconds
    hello_bytes: int = Field(0, ge=0, lt=2**24)
    early_steps: tuple[tuple[Annotated[int, Field(ge=0, lt=2**24)], _Nanoseconds], ...] = Field(
        (), max_length=1000
    )


class StoredChainInfo(BaseModel, frozen=True):
    """A `ChainInfo` as the manifest holds it. The limits keep a damaged manifest from giving the model absurd
    work.
    """

    chain_bytes: int = Field(ge=0, lt=2**24)
    signature: str
    issuers: tuple[str, ...]
    client_chain_bytes: int | None
    is_stand_in: bool
    flights: tuple[StoredFlight, ...] = ()
    is_rebuilt: bool = False
    host_bytes: int | None = None
    host_kind: HostKind = "name"
    is_anchor_sent: bool = False
    sct_algorithms: tuple[str, ...] | None = None
    are_scts_checked: bool = False

    @field_validator("flights")
    @classmethod
    def _check_flight_count(cls, flights: tuple[StoredFlight, ...]) -> tuple[StoredFlight, ...]:
        if len(flights) not in (0, 4, 6):
            raise ValueError("no handshake is like that")
        return flights


class ProfileChains(BaseModel, frozen=True):
    """The manifest's entry for the chains of one variant of one profile, over one transport."""

    profile: str
    variant: dict[str, str]
    """The values, by key, that tell this variant from the profile's other variants."""
    stored: StoredChainInfo = Field(alias="minted")
    transport: str = "tcp"

    @classmethod
    def from_cell(cls, cell: Cell, info: ChainInfo) -> Self:
        variant = {axis.key: axis.format(value) for axis, value in cell.variant_values.items()}
        return cls.model_validate(
            {
                "profile": cell.profile,
                "variant": variant,
                "transport": cell[TRANSPORT],
                "minted": asdict(info),
            }
        )

    @property
    def key(self) -> Hashable:
        return (
            self.profile,
            self.transport,
            frozenset((k, AXIS_BY_KEY[k].parse(text)) for k, text in self.variant.items()),
        )

    @property
    def chain_info(self) -> ChainInfo:
        flights = tuple(Flight(**flight.model_dump()) for flight in self.stored.flights)
        return ChainInfo(**self.stored.model_dump(exclude={"flights"}), flights=flights)


class _ManifestVersion(BaseModel, frozen=True):
    """The one field that the manifests of all format versions have in common."""

    format_version: int


class Manifest(_ManifestVersion, frozen=True):
    """The whole of `manifest.json`."""

    name: str
    started: datetime
    finished: bool
    """Whether the last batch has all its samples."""
    sweep: dict[str, Any]
    """The sweep as a file would hold it, with the overrides applied and every default written out."""
    earlier_sweeps: list[dict[str, Any]]
    """The sweep of each batch before the last."""
    chains: list[ProfileChains]
    hosts: list[StoredHost]
    programs: dict[str, list[str]] = {}
    """The SHA-256 digests of the files of each program that the sweep names, by the program's public name."""
    format_1_parts: list[str] = []
    """The file names of the parts that were written in format 1, and so have no checksum."""

    @property
    def batch(self) -> int:
        return len(self.earlier_sweeps)


def profile_chains_key(cell: Cell) -> Hashable:
    """Returns the key under which a cell's `ProfileChains` entry is found."""
    return (
        cell.profile,
        cell[TRANSPORT],
        frozenset((axis.key, value) for axis, value in cell.variant_values.items()),
    )


def stored_chain_info(folder: Path, manifest: Manifest, cells: Iterable[Cell]) -> dict[Cell, ChainInfo]:
    """Returns the chain info of cells of the manifest's own sweep."""
    try:
        stored = {chains.key: chains.chain_info for chains in manifest.chains}
        return {cell: stored[profile_chains_key(cell)] for cell in cells}
    except (KeyError, InputError):
        raise InputError(f"{folder / FILE_NAME} is damaged: its chains are not those of its sweep") from None


def _migrate_format_1(content: bytes, folder: Path) -> Manifest:
    try:
        parts = [path.name for path in (folder / SAMPLES_FOLDER).glob("*.parquet")]
        manifest = Manifest.model_validate(migrated_manifest(json.loads(content), parts))
    except (LookupError, TypeError, InputError):
        raise InputError(f"{folder / FILE_NAME} is damaged: restore it from a copy") from None
    hosts: list[StoredHost] = []
    for host in manifest.hosts:
        hosts, _ = add_stored_host(hosts, host, manifest.started)
    return manifest.model_copy(update={"hosts": hosts})


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    try:
        content = read_stored_file(path)
        if (version := _ManifestVersion.model_validate_json(content).format_version) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, newer than {FORMAT_VERSION}: upgrade pqttlb"
            )
        return _migrate_format_1(content, folder) if version == 1 else Manifest.model_validate_json(content)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a results folder: name one that `pqttlb run` wrote") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"])
        raise InputError(f"{path} is damaged: {place}{first['msg']}. Restore it from a copy") from None
