"""Holds the settings and fixtures that all tests share, and decides which files run and in what order."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from needs import has_netem, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
# OpenBLAS's threads spin for a while in every process that imports numpy, and no test has work for them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

TESTS = Path(__file__).parent
NETEM_TESTS, GUEST_TEST = TESTS / "testbed/netem", TESTS / "testbed/test_netem_vm.py"
# These files start first, in this order, so that no worker is still busy with one when the others are done.
LONGEST_FILES = [
    "test_netem_vm",
    "test_backends",
    "test_installed",
    "test_pairwise",
    "test_command_line",
    "test_endings",
    "test_clients",
    "test_servers",
    "test_quic",
    "test_explain",
    "test_pins",
    "test_host",
    "test_resume",
    "test_fuzz",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Runs the netem tests either on this host or in the guest, and puts the longest files first.

    `has_netem` starts a testbed, so it is asked only if the selection holds both ways to run those tests.
    """
    on_host = [item for item in items if item.path.is_relative_to(NETEM_TESTS)]
    in_guest = [item for item in items if item.path == GUEST_TEST]
    if on_host and in_guest:
        unwanted = in_guest if has_netem() else on_host
        config.hook.pytest_deselected(items=unwanted)
        items[:] = [item for item in items if item not in unwanted]
    ranks = {name: rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.fixture(scope="session")
def namespaces():
    """Requires that this host lets the user create network namespaces."""
    probe = "from pqttlb.testbed.processes.namespaces import leave_host_network; leave_host_network()"
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    need(done.returncode == 0, done.stderr.strip().rpartition("\n")[2])


@pytest.fixture(scope="session")
def pqttlb_storing_often(tmp_path_factory):
    """Returns a `pqttlb` program that stores a part ten times as often, for the tests that wait for one."""
    program = tmp_path_factory.mktemp("bin") / "pqttlb"
    program.write_text(
        f"#!{sys.executable}\n"
        "from pqttlb.cli.main import main\n"
        "from pqttlb.experiments.storage import writer\n"
        "writer._PART_INTERVAL_S /= 10\n"
        "main()\n"
    )
    program.chmod(0o755)
    return program
