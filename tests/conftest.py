import subprocess
import sys

import pytest
from hypothesis import settings
from needs import need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def namespaces():
    probe = "from pqttlb.testbed.namespaces import leave_host_network; leave_host_network()"
    tried = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    need(tried.returncode == 0, tried.stderr.strip().rpartition("\n")[2])
