"""Runs the tests in netem/ inside the guest of scripts/netem-vm, on a host whose kernel has no netem."""

import re
import subprocess

import pytest
from command import ROOT
from needs import need

pytestmark = pytest.mark.slow

CANNOT_BOOT_STATUS = 3
# The netem tests need neither conftest.py nor a plugin, and loading those is slow under emulation.
PYTEST_FLAGS = ["--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider", "--verbose"]


def test_the_netem_tests_pass_in_the_guest(tmp_path):
    command = [ROOT / "scripts/netem-vm", "pytest", *PYTEST_FLAGS, ROOT / "tests/testbed/netem"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    status, output = done.returncode, done.stdout
    could_boot = status != CANNOT_BOOT_STATUS or "netem-vm:" not in output
    need(could_boot, f"this kernel has no netem, and {output.strip()}")
    assert status == 0, output
    assert re.search(r"\d+ passed", output), output
