"""Runs the parts of a long measurement, each in a guest of its own, and skips those that are done."""

import os
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SCRIPTS = Path(__file__).resolve().parent


def measure_missing(module: str, kernels: Mapping[str, str], folder: Path) -> None:
    """`python -m MODULE UNIT` must write UNIT.json. `kernels` has each unit's NETEM_VM_KERNEL."""
    folder.mkdir(parents=True, exist_ok=True)

    def missing() -> list[str]:
        return [unit for unit in kernels if not (folder / f"{unit}.json").exists()]

    def measure(unit: str) -> None:
        sys.stderr.write(f"measuring {unit}\n")
        command = [_SCRIPTS / "netem-vm", "env", f"PYTHONPATH={_SCRIPTS}", "python", "-m", module, unit]
        subprocess.run(command, cwd=folder, stdout=sys.stderr, env=_environment(kernels[unit]), check=False)

    for kernel in {kernels[unit] for unit in missing()}:
        if status := subprocess.call([_SCRIPTS / "vm/prepare"], env=_environment(kernel)):
            sys.exit(status)
    # A guest's clock counts its own instructions, so guests do not disturb each other.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pool.map(measure, missing())
    if missing():
        print(f"{', '.join(missing())} did not finish: see above", file=sys.stderr)
        sys.exit(70)


def _environment(kernel: str) -> dict[str, str]:
    return {**os.environ, "NETEM_VM_KERNEL": kernel}
