"""Defines the messages on the pipe between `Testbed`, in the main process, and the supervisor process.

Each side sends lists of them, because a list is much faster to pickle than its items one by one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .binaries import Binaries
from .chains import Chains
from .measurement import Measurement
from .profile import Profile
from .trial import MAX_UNTIMED_NS, Link, Transport, Trial


@dataclass(frozen=True)
class TestbedConfig:
    """Everything that is fixed when a testbed starts. It is the first message, and the supervisor answers it
    with a `Host`.
    """

    binaries: Binaries
    lanes: int
    """The largest number of lanes that will be asked for. A testbed starts with one, and the host's limits
    may allow fewer.
    """
    chains: Mapping[Profile, Chains]
    """Every profile that a trial will use, with its certificate chains."""
    transports: tuple[Transport, ...]
    """Every combination of transport settings that a trial will use."""
    slowed_profiles: tuple[Profile, ...] = ()
    """Every profile that a trial will use with a slowdown."""
    probe_ns: float | None = None
    """The host's time for the speed probe, at the speed that a slowdown multiplies."""
    payloads: tuple[int, ...] = ()
    """Every payload size that a user's server will be asked for."""
    max_connections: int = 1
    """The most connections that a trial will have at once."""
    timeout_ns: int = MAX_UNTIMED_NS
    """The longest timeout of any trial. A user's server gets no longer than this for a warm-up connection."""
    backend: str = "auto"
    placement: str = "router"
    has_tap: bool = True
    captures: int = 0
    """The number of samples of each cell whose whole frames are captured."""
    traces: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]])
    """The counts of every `RateTrace` that a trial will use, by its key."""
    relays: int = 1
    """The number of relay processes, among which the lanes are divided."""

    @property
    def allows_batching(self) -> bool:
        """Python itself starts and watches a user's programs, and must then be prompt."""
        return all(profile.client.is_built_in and profile.server.is_built_in for profile in self.chains)


class StartTrial(NamedTuple):
    """Asks the supervisor to measure one trial on a free lane. The answer is a `TrialResult`."""

    lane: int
    trial: Trial


class TrialResult(NamedTuple):
    """Reports the measurement of a trial, and that its lane is free again."""

    lane: int
    measurement: Measurement


@dataclass(frozen=True)
class AddLane:
    """Asks the supervisor for another lane. The supervisor sends the same message back when the lane is
    ready.
    """

    index: int
    transport: Transport


@dataclass(frozen=True)
class ReserveLaneForPrograms:
    """Asks the supervisor to keep the first lane open for the programs of `pqttlb exec`. The answer is a
    `LaneAccess`.
    """

    link: Link
    transport: Transport
    seed: int


@dataclass(frozen=True)
class ReleaseLane:
    """Asks the supervisor to close the held lane. The answer is the number of packets that its queues
    dropped.
    """


@dataclass(frozen=True)
class LaneAccess:
    """The namespaces that a program must join to use the held lane, and the server's address on it."""

    user_namespace: Path
    client_namespace: Path
    server_namespace: Path
    server_address: str


Request = StartTrial | AddLane | ReserveLaneForPrograms | ReleaseLane
