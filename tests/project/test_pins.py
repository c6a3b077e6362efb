"""Checks that set-up compiles no Python package, on any version of Python that `constraints.txt` is for."""

import subprocess
import sys

import pytest
from command import ROOT
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

# These dependencies of pqttlb have a separate wheel for each version of Python.
COMPILED = {"cffi", "contourpy", "kiwisolver", "MarkupSafe", "matplotlib", "numpy", "pandas", "pillow"}
COMPILED |= {"pyarrow", "pydantic_core", "scipy"}


@pytest.mark.parametrize("version", ["3.11", "3.14", "3.15"])
def test_each_pinned_version_has_a_wheel(tmp_path, version):
    """The versions of Python are the ends of the ranges in `constraints.txt`."""
    pins = map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    wanted = [
        f"{pin.name}{pin.specifier}"
        for pin in pins
        if pin.name in COMPILED and (not pin.marker or pin.marker.evaluate({"python_version": version}))
    ]
    assert len(wanted) == len(COMPILED)
    flags = [
        "--dry-run",
        "--ignore-requires-python",
        "--no-deps",
        "--only-binary",
        ":all:",
        "--python-version",
        version,
        "--target",
        tmp_path,
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "install", *flags, *wanted], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
