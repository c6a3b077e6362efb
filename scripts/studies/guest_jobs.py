"""Runs the jobs of a long study, each in a separate QEMU guest, and skips the jobs that are already done."""

import os
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SCRIPTS = Path(__file__).resolve().parents[1]


def run_missing_jobs(module: str, kernel_by_job: Mapping[str, str], folder: Path) -> None:
    """Runs `python -m MODULE JOB` in a guest for each job whose output, JOB.json, is not in the folder.

    A kernel is named by its Debian package, or by "" for the default kernel of scripts/netem-vm.
    """

    def missing_jobs() -> list[str]:
        return [job for job in kernel_by_job if not (folder / f"{job}.json").exists()]

    def run_job(job: str) -> None:
        sys.stderr.write(f"measuring {job}\n")
        command = [_SCRIPTS / "netem-vm", "env", f"PYTHONPATH={_SCRIPTS}", "python", "-m", module, job]
        subprocess.call(command, cwd=folder, stdout=sys.stderr, env=_environment_for(kernel_by_job[job]))

    for kernel in {kernel_by_job[job] for job in missing_jobs()}:
        if status := subprocess.call([_SCRIPTS / "vm/prepare"], env=_environment_for(kernel)):
            sys.exit(status)
    # A guest's clock counts only that guest's instructions, so parallel guests do not disturb each other.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pool.map(run_job, missing_jobs())
    if missing_jobs():
        print(f"{', '.join(missing_jobs())} did not finish: see above", file=sys.stderr)
        sys.exit(70)


def _environment_for(kernel: str) -> dict[str, str]:
    return {**os.environ, "NETEM_VM_KERNEL": kernel}
