"""Implements `pqttlb exec`: runs a user's own client and server programs across one shaped lane."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..testbed.hosts.host import Host
from ..testbed.messages import ReserveLaneForPrograms
from ..testbed.testbed import open_testbed
from ..testbed.transports.tcp import TcpSettings, window_limit_bytes
from ..testbed.user_programs import run_user_programs
from .errors import InputError
from .scheduling.testbed_config import build_testbed_config
from .sweep_loader import load_sweep
from .sweeps.sweep import Sweep
from .trials.from_cells import link_of, trial_of
from .values.axes import GROUP, NOT_FOR_EXEC, TOP_LEVEL_AXES


def run_programs_on_lane(
    overrides: Mapping[str, object],
    *,
    backend: str,
    server: str | None,
    client: Sequence[str],
    on_start: Callable[[Sweep, Host], None],
    warn: Callable[[str], None],
) -> int:
    """Returns the client's exit status. The client has no time limit unless `timeout` is given."""
    sweep = _single_cell_sweep(overrides)
    if shutil.which(client[0]) is None:
        if shutil.which(client[0], os.R_OK):
            raise InputError(f"{client[0]} is not executable: allow that with `chmod +x`")
        raise InputError(f"{client[0]}: no such command. To use a shell, write: -- sh -c 'COMMAND'")
    trial = trial_of(sweep, sweep.cells[0], sample=0)
    with open_testbed(replace(build_testbed_config(sweep, backend, lanes=1), has_tap=False)) as testbed:
        on_start(sweep, testbed.host)
        # The programs may send any amount of data, so the receive window is sized for the link alone.
        assert isinstance(trial.transport, TcpSettings)
        tcp = replace(trial.transport, window_limit_bytes=window_limit_bytes(trial.link, sys.maxsize))
        # A trace starts at its beginning here, and not at the offset that a trial draws.
        access = testbed.reserve_lane(ReserveLaneForPrograms(link_of(sweep.cells[0]), tcp, trial.seed))
        timeout_s = sweep.timeout_ns and sweep.timeout_ns / 1e9
        try:
            status = run_user_programs(
                testbed, access, server=server, client=client, timeout_s=timeout_s, warn=warn
            )
        except OSError as error:
            raise InputError(f"{client[0]}: cannot run it: {error.strerror}") from None
        if drops := testbed.release_lane():
            warn(f"the link's queue dropped {drops:,} packets")
    return status


def _single_cell_sweep(overrides: Mapping[str, object]) -> Sweep:
    for setting in NOT_FOR_EXEC:
        if setting.key in overrides:
            raise InputError(
                f"{setting.flag}: with exec, the programs decide what is sent and computed: leave it out"
            )
    # Setting a profile key gives the sweep a single profile, instead of the default two.
    sweep = load_sweep(None, {**overrides, GROUP.key: GROUP.default})
    for axis in TOP_LEVEL_AXES:
        if len(sweep.choices[axis].values) > 1:
            raise InputError(f"{axis.flag}: exec has one link, so give one value")
    return sweep
