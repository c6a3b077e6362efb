"""`predict`: the model's answers for a sweep, as a frame and as a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo, chain_notes_for
from ...experiments.storage.caveats import Caveat
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, describe_cell
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.sweep_chains import SweepChains
from ...experiments.values.axes import PAYLOAD
from ..simulation.prediction import case_of, predictions
from ..simulation.window_limits import window_limits
from ..summaries.comparison import UNTIMED_CLIENT_CHAIN, has_untimed_client_chain
from ..summaries.digest import NOT_KNOWN, Column, Digest, naming_columns, with_their_cells
from .cliffs import CLIENT, SERVER, Cliff, cliffs, without_payloads

# Columns with their headings in the table.
_TIMES = {"handshake_ms": "handshake", "ttfb_ms": "TTFB", "ttlb_ms": "TTLB"}
_CLIFFS = {
    "chain_bytes": "chain",
    "cliff_bytes": "cliff",
    "room_bytes": "room",
    "cliff_cost_ms": "cost",
    "cliff_set_by": "set by",
    "least_initcwnd": "least initcwnd",
    "least_client_initrwnd": "least client_initrwnd",
    "client_chain_bytes": "client's chain",
    "client_cliff_bytes": "its cliff",
    "client_room_bytes": "its room",
    "client_cliff_cost_ms": "its cost",
    "least_client_initcwnd": "least client_initcwnd",
}
_CLIFF_NOTES = [
    "The cliff is the smallest chain, in bytes, that overflows the first window. Past it, room is negative.",
    "Its cost is in ms, and is near 0 where the wire is still busy when the first ACK comes.",
    "The least windows are those that hold the cell's own chain.",
]


@dataclass(frozen=True)
class Outlook:
    """A row of answers for each cell."""

    sweep: Sweep
    chain_info: dict[Cell, ChainInfo]
    answers: Mapping[Cell, Mapping[str, Any]]
    caveats: Mapping[Cell, Sequence[Caveat]]
    has_cliffs: bool
    chain_notes: list[str]
    """They name a user's certificates, and so stand in no table."""

    @property
    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self._rows()).astype(OPTIONAL_CELL_COUNTS)
        if not self.has_cliffs:
            return frame
        counts = [name for name in _CLIFFS if name.endswith(("cliff_bytes", "room_bytes", "wnd"))]
        return frame.astype(dict.fromkeys(counts, "Int64")).drop(columns=PAYLOAD.column)

    @property
    def warnings(self) -> list[str]:
        return with_their_cells(self.sweep, self.caveats)

    def digest(self) -> Digest:
        rows, naming = self._rows(), naming_columns(self.sweep, list(self.answers))
        columns = [column for column in naming if not self.has_cliffs or column.heading != "payload"]
        for name, heading in (_CLIFFS if self.has_cliffs else _TIMES).items():
            texts = list(_texts((row[name] for row in rows), name))
            if "client" not in name or set(texts) != {NOT_KNOWN}:
                columns.append(Column(heading, texts))
        if any(whys := [row["outside_model"] for row in rows]):
            columns.append(Column("outside the model", whys, numeric=False))
        notes = (
            _CLIFF_NOTES
            if self.has_cliffs
            else ["Predicted times in ms. Nothing was measured but the CPU's."]
        )
        warned = {number for number, cell in enumerate(self.answers) if self.caveats[cell]}
        return Digest(columns, [*chain_notes_for(self.chain_info), *notes], self.warnings, warned)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            describe_cell(cell, self.chain_info[cell])
            | {**own, "warnings": "; ".join(caveat.text for caveat in self.caveats[cell])}
            for cell, own in self.answers.items()
        ]


def outlook(sweep: Sweep, *, has_cliffs: bool) -> Outlook:
    sweep_chains = SweepChains(sweep)
    chain_info = sweep_chains.chain_info()
    if has_cliffs:
        cells = without_payloads(sweep.cells)
        server, client = (
            cliffs(sweep, sweep_chains, chain_info, cells, sender) for sender in (SERVER, CLIENT)
        )
        answers = {cell: _cliff_columns(server[cell], client.get(cell, Cliff())) for cell in cells}
        return Outlook(sweep, chain_info, answers, dict.fromkeys(cells, ()), has_cliffs, sweep_chains.notes())
    times = predictions(sweep, (case_of(cell, chain_info[cell].flights) for cell in sweep.cells))
    answers = {
        cell: {name: getattr(own, name) for name in (*_TIMES, "outside_model")}
        for cell, own in zip(sweep.cells, times, strict=True)
    }
    limits = window_limits(chain_info)
    caveats = {
        cell: limits.get(cell, []) + [UNTIMED_CLIENT_CHAIN] * has_untimed_client_chain(cell)
        for cell in sweep.cells
    }
    return Outlook(sweep, chain_info, answers, caveats, has_cliffs, sweep_chains.notes())


def _cliff_columns(server: Cliff, client: Cliff) -> dict[str, Any]:
    return {
        "cliff_bytes": server.cliff_bytes,
        "cliff_cost_ms": server.cliff_cost_ms,
        "room_bytes": server.room_bytes,
        "cliff_set_by": server.set_by,
        "least_initcwnd": server.least_initcwnd,
        "least_client_initrwnd": server.least_initrwnd,
        "client_cliff_bytes": client.cliff_bytes,
        "client_cliff_cost_ms": client.cliff_cost_ms,
        "client_room_bytes": client.room_bytes,
        "least_client_initcwnd": client.least_initcwnd,
        "outside_model": server.outside_model or client.outside_model,
    }


def _texts(values: Iterable[float | str | None], name: str) -> Iterable[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        else:
            yield (
                NOT_KNOWN
                if value is None or isnan(value)
                else format(value, ",.1f" if "_ms" in name else ",")
            )
