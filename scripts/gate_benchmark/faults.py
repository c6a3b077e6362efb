"""Endpoints with a fault in them."""

import shlex
import subprocess
from pathlib import Path

from pqttlb.testbed.binaries import installed_binaries


def faulty_endpoint(fault: str, folder: Path) -> Path:
    """`fault` is one of those in faults.c."""
    library, endpoint = folder / f"{fault}.so", folder / fault
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", f"-DFAULT={fault}", "-o", library, source], check=True)
    command = shlex.join(["env", f"LD_PRELOAD={library}", str(installed_binaries().endpoint)])
    endpoint.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    endpoint.chmod(0o755)
    return endpoint
