"""The orchestrator's handle on a running testbed: start a trial on a lane, collect what it measured."""

import subprocess
import sys
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .binaries import Binaries
from .chains import Chain
from .errors import InstrumentError
from .host import Host
from .trial import Link, Measurement, Tcp, Tls, Trial

_GOODBYE_S = 5.0


@dataclass(frozen=True)
class Plan:
    """All that is fixed when a testbed starts."""

    binaries: Binaries
    lanes: int
    chains: Mapping[Tls, Chain]
    tcps: tuple[Tcp, ...]
    """Every setting that a trial will have."""
    backend: str = "auto"
    placement: str = "router"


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
    def __init__(self, channel: Connection, plan: Plan) -> None:
        self._channel = channel
        self._send(plan)
        self.host: Host = self._receive()

    def start(self, lane: int, trial: Trial) -> None:
        """The lane must be free, and is busy until `collect` returns it."""
        self._send((lane, trial))

    def collect(self, wait_s: float) -> tuple[int, Measurement] | None:
        """A lane that has finished and its measurement, or None if there is none within that time."""
        return self._receive() if self._channel.poll(wait_s) else None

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

    def _receive(self) -> Any:  # noqa: ANN401
        try:
            message = self._channel.recv()
        except (EOFError, ConnectionError):
            raise InstrumentError("the process that keeps the namespaces died") from None
        if isinstance(message, Exception):
            raise message
        return message


@contextmanager
def open_testbed(plan: Plan) -> Generator[Testbed]:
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
            yield Testbed(ours, plan)
    finally:
        try:
            keeper.wait(_GOODBYE_S)
        except subprocess.TimeoutExpired:
            keeper.kill()
            keeper.wait()
