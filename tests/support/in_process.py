"""Runs `pqttlb` commands inside the test's own process, which saves the 1.5 s that a new process takes."""

import io
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pandas as pd
import pytest

from pqttlb.cli.main import main


def invoke(*arguments, status=0, cwd="."):
    """Calls the command's entry point, checks its exit status, and returns what it printed.

    `status` is the expected exit status, or a tuple of the statuses that are allowed.
    """
    words = ["pqttlb", *map(str, arguments)]
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    # The entry point would otherwise leave its signal handlers installed in pytest's process.
    with (
        patch("pqttlb.cli.main.signal"),
        patch("sys.argv", words),
        chdir(cwd),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_request,
    ):
        main()
    printed = stdout.buffer.getvalue().decode(), stderr.getvalue()
    done = subprocess.CompletedProcess(words, exit_request.value.code, *printed)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done
    return done


def invoke_for_csv(*arguments):
    """Runs a command that prints CSV, and returns its output as a data frame."""
    return pd.read_csv(io.StringIO(invoke(*arguments).stdout))
