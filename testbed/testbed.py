"""The orchestrator's handle on a running testbed: start a trial on a lane, collect what it measured."""

import subprocess
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from select import select
from typing import TypeVar

from .errors import InstrumentError
from .hosts.host import Host
from .hosts.resource_limits import max_lanes
from .measurement import Measurement
from .messages import (
    AddLane,
    HoldLane,
    LaneAccess,
    ReleaseLane,
    Request,
    StartTrial,
    TestbedConfig,
    TrialResult,
)
from .processes.stop_detection import STOP_CHECK_INTERVAL_S, check_never_stopped
from .trial import Tcp, Trial

T = TypeVar("T")

_GOODBYE_S = 5.0
_KEEPER = "process that keeps the namespaces"


class Testbed:
    def __init__(self, channel: Connection, config: TestbedConfig, supervisor_pid: int) -> None:
        self.supervisor_pid = supervisor_pid
        self._channel = channel
        self._lanes = 1
        self._send(config)
        self.host = self._receive(Host)

    def start(self, lane: int, trial: Trial) -> None:
        """The lane must be free, and is busy until `collect` returns it."""
        self._send(StartTrial(lane, trial))

    def add_lane(self, tcp: Tcp) -> None:
        """It can be used, and the next can be added, once `collect` has returned it."""
        self._send(AddLane(self._lanes, tcp))
        self._lanes += 1

    def collect(self, wait_s: float) -> TrialResult | AddLane | None:
        """A lane that has finished with its measurement, a new lane, or None if neither comes in time."""
        return self._receive(TrialResult, AddLane) if self._has_message(wait_s) else None

    def measure(self, trial: Trial) -> Measurement:
        """One trial, while no other is running."""
        self.start(0, trial)
        return self._receive(TrialResult).measurement

    def hold(self, hold: HoldLane) -> LaneAccess:
        self._send(hold)
        return self._receive(LaneAccess)

    def release(self) -> int:
        """Returns how many packets the held lane's queues dropped."""
        self._send(ReleaseLane())
        return self._receive(int)

    def _send(self, message: TestbedConfig | Request) -> None:
        # If the keeper has gone, its last message or its silence will be received next.
        with suppress(ConnectionError):
            self._channel.send(message)

    def _has_message(self, wait_s: float) -> bool:
        check_never_stopped(_KEEPER, self.supervisor_pid)
        # The channel's own `poll` rounds up to a millisecond, which is much of the gap between two starts.
        return bool(select([self._channel], [], [], wait_s)[0])

    def _receive(self, *expected: type[T]) -> T:
        while not self._has_message(STOP_CHECK_INTERVAL_S):
            pass
        try:
            message = self._channel.recv()
        except (EOFError, ConnectionError):
            raise InstrumentError(f"the {_KEEPER} died") from None
        if isinstance(message, Exception):
            raise message
        assert isinstance(message, expected)
        return message


@contextmanager
def open_testbed(config: TestbedConfig) -> Generator[Testbed]:
    builds = {None, *(profile.endpoint for profile in config.chains)}
    config = replace(config, lanes=min(config.lanes, max_lanes(len(builds))))
    ours, theirs = Pipe()
    with theirs:
        # In a process group of its own, so that Ctrl-C and Ctrl-Z reach only the orchestrator.
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.supervisor", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
    try:
        with ours:
            yield Testbed(ours, config, supervisor.pid)
    finally:
        try:
            supervisor.wait(_GOODBYE_S)
        except subprocess.TimeoutExpired:
            supervisor.kill()
            supervisor.wait()
