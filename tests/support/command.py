"""Runs the installed `pqttlb` as a user would."""

import io
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd

PQTTLB = Path(sys.executable).with_name("pqttlb")
ROOT = Path(__file__).parents[2]


def pqttlb(*arguments, status=0, **options):
    done = subprocess.run(
        [PQTTLB, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr or done.stdout
    assert "Traceback" not in done.stderr
    return done


def python_server(manner):
    """A `server_command`."""
    return shlex.join([sys.executable, "-S", str(ROOT / "tests/support/python_server.py"), manner])


def csv_of(*arguments):
    return pd.read_csv(io.StringIO(pqttlb(*arguments).stdout))
