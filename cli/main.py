"""The entry point: turns errors and signals into messages and exit statuses."""

import os
import signal
import sys
import traceback

from ..experiments import HostError, InputError, InstrumentError
from ..testbed.errors import RESOURCE_ERRNOS
from .output import say, silence

_EXIT_STATUSES = {InputError: 2, HostError: 3, InstrumentError: 70}


def main() -> None:
    # A job's time limit or a closed terminal keeps what was measured, as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # If it is closed, `print` would put messages among the data.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        _dispatch()
    except KeyboardInterrupt:
        sys.exit(130)
    except (InputError, HostError, InstrumentError) as error:
        say(f"pqttlb: {error}")
        sys.exit(_EXIT_STATUSES[type(error)])
    except Exception:
        say(f"{traceback.format_exc()}pqttlb: this is a bug in pqttlb; please report it with the lines above")
        sys.exit(70)


def _dispatch() -> None:
    if not sys.stdout:
        raise HostError("standard output is closed: send it to /dev/null instead")
    # Only here, so that Ctrl-C is handled while it loads.
    from .app import app

    try:
        app(prog_name="pqttlb")
    except SystemExit as ending:
        # typer gives any broken pipe status 1, which is a regression's.
        if not isinstance(ending.__context__, BrokenPipeError):
            raise
        if not {"--help", "-h"} & {*sys.argv}:
            raise ending.__context__ from None
    except OSError as error:
        # It could not say what was wrong with the flags.
        if status := getattr(error.__context__, "exit_code", 0):
            silence(sys.stderr)
            sys.exit(status)
        if error.errno not in RESOURCE_ERRNOS:
            raise
        silence(sys.stdout)
        raise HostError(f"this host ran short: {error.strerror}") from None
