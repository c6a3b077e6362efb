"""This module lists the connections of page loads, for `export --connections`."""

from collections.abc import Sequence

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.errors import InputError
from ...experiments.storage.columns import IDENTITY_COLUMNS
from ...experiments.storage.results import Results
from ...testbed.page_load import PageLoad

_COUNTS = (
    "connection",
    "origin",
    "requests_served",
    "handshake_bytes_up",
    "handshake_bytes_down",
    "retransmits",
)
_TIMES = ("start_ms", "connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms")


def connection_frame(results: Results, cells: Sequence[Cell]) -> pd.DataFrame:
    """Returns one row for each connection that a page load opened. Its times count from its `start_ms`."""
    if not (cells := [cell for cell in cells if cell.page]):
        raise InputError("--connections: no cell loads a page, so each sample is a connection: leave it out")
    loads, positions = results.page_loads_of(cells), range(len(results.measured))
    in_order = (position for cell in cells for position in positions[results.rows[cell]])
    rows = [(index, *row) for index, at in enumerate(in_order) if at in loads for row in _rows_of(loads[at])]
    own = pd.DataFrame(rows, columns=["index", *_COUNTS, *_TIMES]).astype(dict.fromkeys(_COUNTS, "Int64"))
    samples = results.samples_of(cells)[
        [*IDENTITY_COLUMNS, "schemes", "padded", "cell_id", "sample", "outcome"]
    ]
    return pd.concat([samples.take(own.pop("index").to_numpy(int)).reset_index(drop=True), own], axis=1)


def missing_connections_warnings(results: Results, cells: Sequence[Cell], frame: pd.DataFrame) -> list[str]:
    """Says how many successful loads the frame lacks, because their file in `connections/` is gone."""
    loads = sum(results.measured["outcome"][results.rows[cell]].eq("ok").sum() for cell in cells if cell.page)
    lacking = loads - len(frame[frame["outcome"] == "ok"].drop_duplicates(["cell_id", "sample"]))
    return [f"{lacking:,} of {loads:,} page loads have no stored connections: restore connections/"] * bool(
        lacking
    )


def _rows_of(load: PageLoad) -> list[tuple[float | None, ...]]:
    rows: list[tuple[float | None, ...]] = []
    for index, c in enumerate(load.connections):
        own = [request for request in load.requests if request.connection == index]
        first_ns = min((r.first_byte_ns - c.start_ns for r in own if r.first_byte_ns), default=None)
        ends_ns = [r.last_byte_ns - c.start_ns for r in own if r.last_byte_ns]
        last_ns = max(ends_ns, default=None) if len(ends_ns) == len(own) else None
        counts = (
            index + 1,
            c.origin + 1,
            len(ends_ns),
            c.handshake_bytes_up,
            c.handshake_bytes_down,
            c.retransmits,
        )
        times_ns = c.start_ns, c.connect_ns, c.handshake_ns, first_ns, last_ns
        rows.append((*counts, *(None if ns is None else ns / 1e6 for ns in times_ns)))
    return rows
