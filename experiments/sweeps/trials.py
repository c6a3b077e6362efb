"""Where the axes take effect: what the testbed is asked to do for one sample of a cell."""

import hashlib
import os
import re
from dataclasses import fields
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ...testbed.traces import Keep
from ...testbed.trial import Link, Tcp, Tls, Trial, window_limit_bytes
from . import axes, effort
from .references import Reference
from .servers import server_of
from .sweep import Cell, Sweep
from .timeouts import timeout_ns

LARGEST_TRACED_BYTES = 16 * 2**20
MOST_TRACED, _FEW_TRACED = 100, 5
# In a whole sweep. With their ACKs, they take about 20 MB.
_TRACED_SEGMENTS = 10**6


@cache
def _axes_in(kind: type[Link | Tcp | Tls]) -> dict[str, axes.Axis[Any]]:
    """A field takes the axis whose key is its name, less any unit."""
    keys = {field.name: re.sub("_(ns|bps|bytes|packets)$", "", field.name) for field in fields(kind)}
    return {name: axes.AXIS_OF[key] for name, key in keys.items() if key in axes.AXIS_OF}


def link_of(cell: Cell) -> Link:
    return Link(**{name: cell[axis] for name, axis in _axes_in(Link).items()})


@lru_cache(maxsize=4096)
def tcp_of(cell: Cell) -> Tcp:
    limit_bytes = window_limit_bytes(link_of(cell), cell[axes.PAYLOAD])
    return Tcp(**{name: cell[axis] for name, axis in _axes_in(Tcp).items()}, window_limit_bytes=limit_bytes)


def path_of(sweep: Sweep, cell: Cell, axis: axes.Axis[Reference | None]) -> Path | None:
    return None if (path := cell[axis]) is None else sweep.folder / os.path.expanduser(path.text)  # noqa: PTH111


def tls_of(sweep: Sweep, cell: Cell) -> Tls:
    values: dict[str, Any] = {
        name: path_of(sweep, cell, axis) if axis.is_path else cell[axis]
        for name, axis in _axes_in(Tls).items()
    }
    return Tls(**values, server=server_of(cell, sweep.folder))


def is_random(cell: Cell) -> bool:
    return link_of(cell).is_random


def _traced(sweep: Sweep, cell: Cell) -> int:
    """How many of its first samples keep their packets' headers."""
    if cell[axes.PAYLOAD] > LARGEST_TRACED_BYTES:
        return 0
    affordable = int(_TRACED_SEGMENTS / len(sweep.cells) / effort.segments(cell))
    return max(1, min(MOST_TRACED if is_random(cell) else _FEW_TRACED, affordable))


def trial_of(sweep: Sweep, cell: Cell, sample: int, captures: int = 0) -> Trial:
    # From what the sample is, not from when or where it runs: it meets the same losses every time.
    digest = hashlib.sha256(repr((sweep.seed, cell.identity, sample)).encode()).digest()
    return Trial(
        link=link_of(cell),
        tcp=tcp_of(cell),
        tls=tls_of(sweep, cell),
        payload_bytes=cell[axes.PAYLOAD],
        timeout_ns=timeout_ns(sweep, cell),
        seed=int.from_bytes(digest[:8]),
        keep=Keep.FRAMES
        if sample < captures
        else Keep.HEADERS
        if sample < _traced(sweep, cell)
        else Keep.COUNTS,
    )
