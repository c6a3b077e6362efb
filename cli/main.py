"""This module is the entry point of `pqttlb`. It turns errors and signals into messages and exit statuses."""

import atexit
import gc
import os
import signal
import sys
import traceback

from ..experiments import HostError, InputError, InstrumentError
from ..testbed.errors import RESOURCE_ERRNOS
from .output import print_message, redirect_to_devnull

_EXIT_STATUSES = {InputError: 2, HostError: 3, InstrumentError: 70}
_OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    # SIGTERM from a job's time limit, and SIGHUP from a closed terminal, are handled as Ctrl-C is, so that
    # the samples measured so far are stored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # If standard error is closed, Python sets `sys.stderr` to None, and `print` would then mix messages into
    # the data on standard output.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    # A command's libraries make many objects that live until it ends. Searching those for garbage,
    # as they are imported and again at the exit, would take a large part of a short command's time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        _run_app()
    except KeyboardInterrupt:
        sys.exit(130)
    except (InputError, HostError, InstrumentError) as error:
        print_message(f"pqttlb: {error}")
        sys.exit(_EXIT_STATUSES[type(error)])
    except Exception:
        advice = "this is a bug in pqttlb; please report it with the lines above"
        print_message(f"{traceback.format_exc()}pqttlb: {advice}")
        sys.exit(70)


def _run_app() -> None:
    if not sys.stdout:
        raise HostError("standard output is closed: send it to /dev/null instead")
    # The application is imported here, so that a Ctrl-C during the import is handled like any other.
    from .app import app

    try:
        app(prog_name="pqttlb")
    except SystemExit as exit_request:
        # typer exits with status 1 on a broken pipe, but that status is reserved for a regression.
        if not isinstance(exit_request.__context__, BrokenPipeError):
            raise
        if not {"--help", "-h"} & {*sys.argv}:
            raise exit_request.__context__ from None
    except OSError as error:
        # typer failed while it was printing a usage error, so the command exits with that error's status.
        if status := getattr(error.__context__, "exit_code", 0):
            redirect_to_devnull(sys.stderr)
            sys.exit(status)
        if error.errno not in RESOURCE_ERRNOS:
            raise
        redirect_to_devnull(sys.stdout)
        raise HostError(f"this host ran short: {error.strerror}") from None
