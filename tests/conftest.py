import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from needs import has_netem, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
NETEM_TESTS, GUEST_TEST = TESTS / "testbed/netem", TESTS / "testbed/test_netem_vm.py"


def pytest_ignore_collect(collection_path):
    """The netem tests run here if they can, and otherwise in the guest."""
    if collection_path in (NETEM_TESTS, GUEST_TEST):
        return has_netem() == (collection_path == GUEST_TEST)
    return None


def pytest_collection_modifyitems(items):
    """The guest takes longest, so it starts first."""
    items.sort(key=lambda item: item.path != GUEST_TEST)


@pytest.fixture(scope="session")
def namespaces():
    probe = "from pqttlb.testbed.processes.namespaces import leave_host_network; leave_host_network()"
    tried = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    need(tried.returncode == 0, tried.stderr.strip().rpartition("\n")[2])
