"""Checks another build of pqttlb-endpoint, which a profile names with `endpoint`."""

import json
import subprocess
from pathlib import Path

# This must equal the protocol version in testbed/endpoint/src/control.rs.
_PROTOCOL_VERSION = 8
_TIMEOUT_S = 10


def why_endpoint_is_unusable(endpoint: Path) -> str | None:
    """Starts the build with no profiles, and returns the reason why it cannot be used, or None if it can."""
    try:
        done = subprocess.run(
            [endpoint, "client"], input=b'{"profiles": []}\n', capture_output=True, timeout=_TIMEOUT_S
        )
        if json.loads(done.stdout)["protocol"] == _PROTOCOL_VERSION:
            return None
    except OSError as error:
        return f"cannot run {endpoint}: {error.strerror}"
    except (subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return f"{endpoint} is not a build of pqttlb-endpoint, or cannot start"
    return f"{endpoint} was built from another version of pqttlb: build it from this one"
