"""Runs the units that a folder still lacks, and judges them all."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .units import UNITS
from .verdict import judge

_SCRIPTS = Path(__file__).resolve().parent.parent


def _measure(unit: str, folder: Path) -> None:
    print(f"validate-link: measuring {unit}", file=sys.stderr)
    command = [
        _SCRIPTS / "netem-vm",
        "env",
        f"PYTHONPATH={_SCRIPTS}",
        "python",
        "-m",
        "validation.units",
        unit,
    ]
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=False)


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)

    def missing() -> list[str]:
        return [unit for unit in UNITS if not (folder / f"{unit}.json").exists()]

    # A guest's clock counts its own instructions, so guests do not disturb each other.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for unit in missing():
            pool.submit(_measure, unit, folder)
    if missing():
        print(f"validate-link: {', '.join(missing())} did not finish: see above", file=sys.stderr)
        return 70
    return 0 if judge(folder) else 1


sys.exit(main(Path(sys.argv[1])))
