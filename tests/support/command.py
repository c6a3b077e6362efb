"""Runs the `pqttlb` command, either as a new process or inside the test's own."""

import io
import os
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile
from unittest.mock import patch

import pandas as pd

from pqttlb.cli.main import main

PQTTLB = Path(sys.executable).with_name("pqttlb")
ROOT = Path(__file__).parents[2]


def _check_ending(done, status):
    assert status in (None, done.returncode), done.stderr or done.stdout
    assert "Traceback" not in done.stderr
    return done


def pqttlb(*arguments, status=0, **options):
    """Runs the installed command, and checks its exit status unless `status` is None."""
    command = [PQTTLB, *map(str, arguments)]
    return _check_ending(
        subprocess.run(command, capture_output=True, text=True, timeout=300, **options), status
    )


def pqttlb_in_process(*arguments, status=0, cwd="."):
    """Does the same as `pqttlb` by calling the command's entry point, which saves a second of imports."""
    command, exit_status = ["pqttlb", *map(str, arguments)], 0
    with TemporaryFile("w+", encoding="utf-8") as stdout, TemporaryFile("w+", 1, "utf-8") as stderr:
        with ExitStack() as undo, chdir(cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            undo.enter_context(patch.object(sys, "argv", command))
            for number in (signal.SIGTERM, signal.SIGHUP):
                undo.callback(signal.signal, number, signal.getsignal(number))
            # Child processes write to descriptor 2, and their tracebacks must be noticed too.
            undo.callback(os.close, original_stderr := os.dup(2))
            undo.callback(os.dup2, original_stderr, 2)
            os.dup2(stderr.fileno(), 2)
            try:
                main()
            except SystemExit as ending:
                exit_status = ending.code or 0
        stdout.seek(0)
        stderr.seek(0)
        return _check_ending(
            subprocess.CompletedProcess(command, exit_status, stdout.read(), stderr.read()), status
        )


def python_server(manner):
    """Returns a `server_command` that starts python_server.py with the given behaviour."""
    return shlex.join([sys.executable, "-S", str(ROOT / "tests/support/python_server.py"), manner])


def csv_of(*arguments):
    """Runs a command that prints CSV, and returns its output as a frame."""
    return pd.read_csv(io.StringIO(pqttlb_in_process(*arguments).stdout))
