import re
import subprocess

from command import ROOT
from needs import need

CANNOT_BOOT = 3


def test_the_netem_tests_pass_in_the_guest(tmp_path):
    command = [
        ROOT / "scripts/netem-vm",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--verbose",
        ROOT / "tests/testbed/netem",
    ]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    status, told = done.returncode, done.stdout
    need(status != CANNOT_BOOT or "netem-vm:" not in told, f"this kernel has no netem, and {told.strip()}")
    assert status == 0, told
    assert re.search(r"\d+ passed", told), told
