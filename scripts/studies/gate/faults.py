"""Builds endpoint programs that have a deliberate fault, which `pqttlb check` must detect."""

import shlex
import subprocess
from pathlib import Path

from pqttlb.testbed.binaries import installed_binaries


def write_faulty_endpoint_script(fault: str, folder: Path) -> Path:
    """Writes a script that runs the real endpoint with faults.c preloaded, and returns the script's path.

    `fault` is SLOW_CLIENT, SLOW_SERVER or FAILING.
    """
    library, endpoint = folder / f"{fault}.so", folder / fault
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", f"-DFAULT={fault}", "-o", library, source], check=True)
    command = shlex.join(["env", f"LD_PRELOAD={library}", str(installed_binaries().endpoint)])
    endpoint.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    endpoint.chmod(0o755)
    return endpoint
