"""Decides what a test does when this host lacks something that it needs."""

import os
from functools import cache

import pytest

from pqttlb.experiments import HostError
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.testbed.testbed import open_testbed


def need(present, reason):
    """Skips the test unless `present` is true. In CI the test fails instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def has_netem():
    # In the guest, a netem that does not work must fail its tests, not hide them.
    if os.environ.get("NETEM_VM"):
        return True
    try:
        with open_testbed(
            build_testbed_config(load_sweep(None, {"group": "x25519"}), "auto", lanes=1)
        ) as testbed:
            return testbed.host.backend == "netem"
    except HostError:
        return False
