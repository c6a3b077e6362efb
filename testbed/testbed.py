"""The orchestrator's handle on a running testbed: start a trial on a lane, collect what it measured."""

import subprocess
import sys
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from select import select
from typing import Any

from .binaries import Binaries
from .chains import Chains
from .errors import InstrumentError
from .hosts.allowance import most_lanes
from .hosts.host import Host
from .lanes.stops import LOOK_EVERY_S, check_never_stopped
from .trial import LONGEST_UNTIMED_NS, Link, Measurement, Tcp, Tls, Trial

_GOODBYE_S = 5.0
_KEEPER = "process that keeps the namespaces"


@dataclass(frozen=True)
class Plan:
    """All that is fixed when a testbed starts."""

    binaries: Binaries
    lanes: int
    """The most that it will be asked for. It starts with one, and the host's `lanes` may be fewer."""
    chains: Mapping[Tls, Chains]
    tcps: tuple[Tcp, ...]
    """Every setting that a trial will have."""
    payloads: tuple[int, ...] = ()
    """Every size that a user's server will be asked for."""
    timeout_ns: int = LONGEST_UNTIMED_NS
    """The longest that a trial has. A user's server is waited for no longer while it warms up."""
    backend: str = "auto"
    placement: str = "router"
    is_tapped: bool = True
    captures: int = 0
    """So many samples of each cell will keep their frames."""
    relays: int = 1
    """The lanes are dealt out among so many, each with a thread of its own."""


@dataclass(frozen=True)
class NewLane:
    """Asks for a lane, and tells that it stands."""

    index: int
    tcp: Tcp


@dataclass(frozen=True)
class Hold:
    """Asks for the first lane to be kept open for other programs."""

    link: Link
    tcp: Tcp
    seed: int


@dataclass(frozen=True)
class Release:
    """Asks for the held lane to be closed."""


@dataclass(frozen=True)
class Access:
    """The way into a held lane."""

    user_namespace: Path
    client_namespace: Path
    server_namespace: Path
    server_address: str


class Testbed:
    def __init__(self, channel: Connection, plan: Plan, keeper_pid: int) -> None:
        self.keeper_pid = keeper_pid
        self._channel = channel
        self._lanes = 1
        self._send(plan)
        self.host: Host = self._receive()

    def start(self, lane: int, trial: Trial) -> None:
        """The lane must be free, and is busy until `collect` returns it."""
        self._send((lane, trial))

    def add_lane(self, tcp: Tcp) -> None:
        """It can be used, and the next can be added, once `collect` has returned it."""
        self._send(NewLane(self._lanes, tcp))
        self._lanes += 1

    def collect(self, wait_s: float) -> tuple[int, Measurement] | NewLane | None:
        """A lane that has finished with its measurement, a new lane, or None if neither comes in time."""
        return self._receive() if self._has_message(wait_s) else None

    def measure(self, trial: Trial) -> Measurement:
        """One trial, while no other is running."""
        self.start(0, trial)
        return self._receive()[1]

    def hold(self, hold: Hold) -> Access:
        self._send(hold)
        return self._receive()

    def release(self) -> int:
        """Returns how many packets the held lane's queues dropped."""
        self._send(Release())
        return self._receive()

    def _send(self, message: object) -> None:
        # If the keeper has gone, its last message or its silence will be received next.
        with suppress(ConnectionError):
            self._channel.send(message)

    def _has_message(self, wait_s: float) -> bool:
        check_never_stopped(_KEEPER, self.keeper_pid)
        # The channel's own `poll` rounds up to a millisecond, which is much of the gap between two starts.
        return bool(select([self._channel], [], [], wait_s)[0])

    def _receive(self) -> Any:  # noqa: ANN401
        while not self._has_message(LOOK_EVERY_S):
            pass
        try:
            message = self._channel.recv()
        except (EOFError, ConnectionError):
            raise InstrumentError(f"the {_KEEPER} died") from None
        if isinstance(message, Exception):
            raise message
        return message


@contextmanager
def open_testbed(plan: Plan) -> Generator[Testbed]:
    builds = {None, *(tls.endpoint for tls in plan.chains)}
    plan = replace(plan, lanes=min(plan.lanes, most_lanes(len(builds))))
    ours, theirs = Pipe()
    with theirs:
        # In a process group of its own, so that Ctrl-C and Ctrl-Z reach only the orchestrator.
        keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.keeper", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
    try:
        with ours:
            yield Testbed(ours, plan, keeper.pid)
    finally:
        try:
            keeper.wait(_GOODBYE_S)
        except subprocess.TimeoutExpired:
            keeper.kill()
            keeper.wait()
