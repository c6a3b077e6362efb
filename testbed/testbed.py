"""Starts the supervisor process, and controls it from the main process."""

import subprocess
import sys
from collections import deque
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
    LaneAccess,
    ReleaseLane,
    Request,
    ReserveLaneForPrograms,
    StartTrial,
    TestbedConfig,
    TrialResult,
)
from .processes.stop_detection import STOP_CHECK_INTERVAL_S, check_never_suspended
from .trial import Transport, Trial

T = TypeVar("T")

_EXIT_TIMEOUT_S = 5.0
_SUPERVISOR_NAME = "supervisor of the namespaces"


class Testbed:
    """The main process's handle on a running testbed. It starts trials on lanes, and collects their
    measurements.

    Requests are sent together, by `flush` or by the next wait for a reply.
    """

    def __init__(self, channel: Connection, config: TestbedConfig, supervisor_pid: int) -> None:
        self.supervisor_pid = supervisor_pid
        self._channel = channel
        self._lanes = 1
        self._unsent: list[TestbedConfig | Request] = [config]
        self._unread = deque[object]()
        self.host = self._receive(Host)

    def start_trial(self, lane: int, trial: Trial) -> None:
        """Starts a trial on a free lane. The lane is busy until `wait_for_result` returns its result."""
        self._unsent.append(StartTrial(lane, trial))

    def add_lane(self, transport: Transport) -> None:
        """Asks for another lane, which may be used once `wait_for_result` has reported it ready."""
        self._unsent.append(AddLane(self._lanes, transport))
        self._lanes += 1

    def wait_for_result(self, wait_s: float) -> TrialResult | AddLane | None:
        """Returns a trial's result or the report that a new lane is ready, or None if neither arrives within
        `wait_s`.
        """
        return self._receive(TrialResult, AddLane) if self._has_message(wait_s) else None

    def measure(self, trial: Trial) -> Measurement:
        """Measures one connection on lane 0, and blocks until its result arrives.

        All other lanes must be idle, because the next result to arrive is taken to be this trial's.
        """
        self.start_trial(0, trial)
        return self._receive(TrialResult).measurement

    def reserve_lane(self, hold: ReserveLaneForPrograms) -> LaneAccess:
        self._unsent.append(hold)
        return self._receive(LaneAccess)

    def release_lane(self) -> int:
        """Closes the held lane, and returns how many packets its queues dropped."""
        self._unsent.append(ReleaseLane())
        return self._receive(int)

    def flush(self) -> None:
        if self._unsent:
            # If the supervisor has died, the next `_receive` reports its last error, or its death.
            with suppress(ConnectionError):
                self._channel.send(self._unsent)
            self._unsent = []

    def _has_message(self, wait_s: float) -> bool:
        self.flush()
        if self._unread:
            return True
        check_never_suspended(_SUPERVISOR_NAME, self.supervisor_pid)
        # `Connection.poll` rounds its timeout up to a millisecond, which is a large part of the gap between
        # two starts.
        return bool(select([self._channel], [], [], wait_s)[0])

    def _receive(self, *expected: type[T]) -> T:
        while not self._has_message(STOP_CHECK_INTERVAL_S):
            pass
        try:
            self._unread += () if self._unread else self._channel.recv()
        except (EOFError, ConnectionError):
            raise InstrumentError(f"the {_SUPERVISOR_NAME} died") from None
        if isinstance(message := self._unread.popleft(), Exception):
            raise message
        assert isinstance(message, expected)
        return message


@contextmanager
def open_testbed(config: TestbedConfig) -> Generator[Testbed]:
    builds = {None, *(profile.endpoint for profile in config.chains)}
    config = replace(config, lanes=min(config.lanes, max_lanes(len(builds), config.max_connections)))
    ours, theirs = Pipe()
    with theirs:
        # The supervisor gets its own process group, so that Ctrl-C and Ctrl-Z reach only the main process.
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
            supervisor.wait(_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            supervisor.kill()
            supervisor.wait()
