"""x"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .binaries import Binaries
from .chains import Chains
from .measurement import Measurement
from .profile import Profile
from .trial import MAX_UNTIMED_NS, Link, Tcp, Trial


@dataclass(frozen=True)
class TestbedConfig:
    """All that is fixed when a testbed starts."""

    binaries: Binaries
    lanes: int
    """The most that it will be asked for. It starts with one, and the host's `lanes` may be fewer."""
    chains: Mapping[Profile, Chains]
    tcps: tuple[Tcp, ...]
    """Every setting that a trial will have."""
    payloads: tuple[int, ...] = ()
    """Every size that a user's server will be asked for."""
    timeout_ns: int = MAX_UNTIMED_NS
    """The longest that a trial has. A user's server is waited for no longer while it warms up."""
    backend: str = "auto"
    placement: str = "router"
    has_tap: bool = True
    captures: int = 0
    """So many samples of each cell will keep their frames."""
    relays: int = 1
    """The lanes are dealt out among so many, each with a thread of its own."""


class StartTrial(NamedTuple):
    lane: int
    trial: Trial


class TrialResult(NamedTuple):
    lane: int
    measurement: Measurement


@dataclass(frozen=True)
class AddLane:
    """Asks for a lane, and tells that it stands."""

    index: int
    tcp: Tcp


@dataclass(frozen=True)
class HoldLane:
    """Asks for the first lane to be kept open for other programs."""

    link: Link
    tcp: Tcp
    seed: int


@dataclass(frozen=True)
class ReleaseLane:
    """Asks for the held lane to be closed."""


@dataclass(frozen=True)
class LaneAccess:
    """The way into a held lane."""

    user_namespace: Path
    client_namespace: Path
    server_namespace: Path
    server_address: str


Request = StartTrial | AddLane | HoldLane | ReleaseLane
