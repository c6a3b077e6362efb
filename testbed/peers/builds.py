"""Other builds of the endpoint, which a profile can name."""

import json
import subprocess
from pathlib import Path

# As in the endpoint's control.rs.
_PROTOCOL = 4
_PATIENCE_S = 10


def objection_to(endpoint: Path) -> str | None:
    """Starts it, with nothing to do, and tells why it cannot serve."""
    try:
        done = subprocess.run(
            [endpoint, "client"], input=b'{"profiles": []}\n', capture_output=True, timeout=_PATIENCE_S
        )
        if json.loads(done.stdout)["protocol"] == _PROTOCOL:
            return None
    except OSError as error:
        return f"cannot run {endpoint}: {error.strerror}"
    except (subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return f"{endpoint} is not a build of pqttlb-endpoint, or cannot start"
    return f"{endpoint} was built from another version of pqttlb: build it from this one"
