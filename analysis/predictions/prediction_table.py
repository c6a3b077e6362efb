"""This module builds the output of `pqttlb predict`: the model's times or cliffs for each cell of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo, chain_notes_for
from ...experiments.storage.caveats import Caveat
from ...experiments.storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.sweep_chains import SweepChains
from ...experiments.values.axes import CLIENT_COMMAND, PAYLOAD
from ..simulation.prediction import predict_times
from ..simulation.scenario import scenario_for
from ..simulation.window_limits import receive_window_caveats
from ..summaries.cell_names import warnings_with_cell_names
from ..summaries.comparison import UNTIMED_CLIENT_CHAIN, has_untimed_client_chain
from ..summaries.summary_table import cell_name_columns
from ..summaries.text_table import UNKNOWN_MARK, Column, TextTable
from .cliffs import CLIENT_SENDER, SERVER_SENDER, Cliff, find_cliffs, one_cell_per_distinct_handshake
from .quic_cliffs import LIMITS, find_quic_cliffs, first_cliff

_TIME_HEADINGS = {"handshake_ms": "handshake", "ttfb_ms": "TTFB", "ttlb_ms": "TTLB"}
_TIME_NOTES = ["Predicted times in ms. Nothing was measured but the CPU's."]
_SLOWDOWN_NOTE = (
    "It multiplies this host's computing as timed just now. On a shared core a run may find another speed."
)
_CLIFF_HEADINGS = {
    "chain_bytes": "chain",
    "cliff_bytes": "cliff",
    "room_bytes": "room",
    "cliff_cost_ms": "cost",
    "cliff_set_by": "set by",
    **{f"{limit}_cliff_bytes": f"{limit} cliff" for limit in LIMITS},
    "least_initcwnd": "least initcwnd",
    "least_client_initrwnd": "least client_initrwnd",
    "client_chain_bytes": "client's chain",
    "client_cliff_bytes": "its cliff",
    "client_room_bytes": "its room",
    "client_cliff_cost_ms": "its cost",
    "least_client_initcwnd": "least client_initcwnd",
}
_ALWAYS_SHOWN = (*_TIME_HEADINGS, "chain_bytes", "cliff_bytes", "room_bytes", "cliff_cost_ms", "cliff_set_by")
_CLIFF_NOTES = [
    "The cliff is the smallest chain, in bytes, whose flight must wait. Past it, room is negative.",
    "Its cost is in ms, and is near 0 where the wire is still busy when the first ACK comes.",
    "The least windows are those that hold the cell's own chain.",
]


@dataclass(frozen=True)
class PredictionTable:
    """A `PredictionTable` holds the model's times or cliffs for the cells of a sweep, with their warnings."""

    sweep: Sweep
    chain_info: dict[Cell, ChainInfo]
    predicted_columns: Mapping[Cell, Mapping[str, Any]]
    caveats: Mapping[Cell, Sequence[Caveat]]
    has_cliffs: bool
    chain_file_warnings: list[str]
    """The warnings about chain files name a user's certificates, so they are kept out of every table."""

    @property
    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self._rows()).astype(OPTIONAL_CELL_COUNTS)
        if not self.has_cliffs:
            return frame
        counts = [name for name in _CLIFF_HEADINGS if name.endswith(("cliff_bytes", "room_bytes", "wnd"))]
        return frame.astype(dict.fromkeys(counts, "Int64")).drop(columns=PAYLOAD.column)

    @property
    def warnings(self) -> list[str]:
        return warnings_with_cell_names(self.sweep, self.caveats)

    def text_table(self) -> TextTable:
        rows, cells, hidden = self._rows(), list(self.predicted_columns), "payload" if self.has_cliffs else ""
        notes = [
            *self.sweep.notes,
            *chain_notes_for(self.chain_info),
            *[_SLOWDOWN_NOTE] * any(cell.is_slowed for cell in cells),
            *(_CLIFF_NOTES if self.has_cliffs else _TIME_NOTES),
        ]
        columns = [column for column in cell_name_columns(self.sweep, cells) if column.heading != hidden]
        for name, heading in (_CLIFF_HEADINGS if self.has_cliffs else _TIME_HEADINGS).items():
            texts = [_format_value(row[name], name) for row in rows]
            if name in _ALWAYS_SHOWN or set(texts) != {UNKNOWN_MARK}:
                columns.append(Column(heading, texts))
        if any(reasons := [row["outside_model"] for row in rows]):
            columns.append(Column("outside the model", reasons, is_numeric=False))
        warned_rows = {index for index, cell in enumerate(cells) if self.caveats[cell]}
        return TextTable(columns, notes, self.warnings, warned_rows)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            cell_columns(cell, self.chain_info[cell])
            | {"client_hello_bytes": _hello_bytes(cell, self.chain_info[cell])}
            | {**columns, "warnings": "; ".join(caveat.text for caveat in self.caveats[cell])}
            for cell, columns in self.predicted_columns.items()
        ]


def _hello_bytes(cell: Cell, info: ChainInfo) -> int | None:
    return info.flights[0].size_bytes if info.flights and not cell[CLIENT_COMMAND] else None


def predict_sweep(sweep: Sweep, *, has_cliffs: bool) -> PredictionTable:
    """Runs an in-memory handshake for each profile of a sweep, and then the model for each cell."""
    chains = SweepChains(sweep)
    chain_info = chains.chain_info()
    if has_cliffs:
        wanted = {cell: chain_info[cell] for cell in one_cell_per_distinct_handshake(sweep.cells)}
        server, client = (find_cliffs(sweep, chains, wanted, end) for end in (SERVER_SENDER, CLIENT_SENDER))
        quic = find_quic_cliffs(sweep, chains, wanted)
        server |= {cell: first_cliff(cliffs) for cell, cliffs in quic.items()}
        columns = {c: _cliff_columns(server[c], client.get(c, Cliff()), quic.get(c, {})) for c in wanted}
        caveats = {cell: list[Caveat]() for cell in wanted}
    else:
        times = predict_times(sweep, (scenario_for(cell, chain_info[cell].flights) for cell in sweep.cells))
        columns = {
            cell: {name: getattr(prediction, name) for name in (*_TIME_HEADINGS, "outside_model")}
            for cell, prediction in zip(sweep.cells, times, strict=True)
        }
        caveats = receive_window_caveats(chain_info)
        for cell in filter(has_untimed_client_chain, sweep.cells):
            caveats[cell].append(UNTIMED_CLIENT_CHAIN)
    return PredictionTable(sweep, chain_info, columns, caveats, has_cliffs, chains.chain_file_notes())


def _cliff_columns(server: Cliff, client: Cliff, by_limit: Mapping[str, Cliff]) -> dict[str, Any]:
    return {
        "cliff_bytes": server.cliff_bytes,
        "cliff_cost_ms": server.cost_ms,
        "room_bytes": server.room_bytes,
        "cliff_set_by": server.limiting_window,
        **{f"{limit}_cliff_bytes": by_limit.get(limit, Cliff()).cliff_bytes for limit in LIMITS},
        **{f"{limit}_cliff_cost_ms": by_limit.get(limit, Cliff()).cost_ms for limit in LIMITS},
        "least_initcwnd": server.min_initcwnd,
        "least_client_initrwnd": server.min_initrwnd,
        "client_cliff_bytes": client.cliff_bytes,
        "client_cliff_cost_ms": client.cost_ms,
        "client_room_bytes": client.room_bytes,
        "least_client_initcwnd": client.min_initcwnd,
        "outside_model": server.outside_model or client.outside_model,
    }


def _format_value(value: float | str | None, column: str) -> str:
    if isinstance(value, str):
        return value
    spec = ",.1f" if "_ms" in column else ","
    return UNKNOWN_MARK if value is None or isnan(value) else format(value, spec)
