"""A run while another program takes every CPU: its medians must hold, or be null."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from .line import Line
from .reference import beside_reference, measure_reference, shift
from .watch import FEW_CELLS, watched_run

_ALLOWED = 0.03
# It ends when its parent does.
HOG = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**5))"


def busy(folder: Path) -> Iterator[Line]:
    if not (folder / "one-lane").exists():
        measure_reference(folder)
    with ExitStack() as hogs:
        for _ in os.sched_getaffinity(0):
            hogs.callback(hogs.enter_context(subprocess.Popen([sys.executable, "-c", HOG])).kill)
        watched_run(FEW_CELLS, folder / "busy")
    yield Line("with one lane on an idle host, and with the default lanes on a busy one:")
    for name, cell in beside_reference(folder, folder / "busy"):
        (share, words), is_null = shift(cell, 50), "ttlb_p50" in cell["distorted"]
        yield Line(f"{name}: {'null' if is_null else words}", is_null or abs(share) <= _ALLOWED)
