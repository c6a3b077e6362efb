"""What a test does when this host lacks something."""

import os

import pytest


def need(present, reason):
    """Skips for a user, and fails in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
