"""This module prints the output of `pqttlb run --dry-run`: the cells of a sweep and the expected duration."""

from datetime import timedelta

from ..analysis.simulation.window_limits import receive_window_caveats
from ..analysis.summaries.cell_names import warnings_with_cell_names
from ..analysis.summaries.formats import as_plain_text
from ..analysis.summaries.summary_table import cell_name_columns
from ..analysis.summaries.text_table import Column, TextTable
from ..experiments.cells.chain_info import chain_notes_for
from ..experiments.dry_run import RunEstimate
from ..experiments.sweeps.sweep import Sweep
from ..experiments.trials.programs import describe_programs
from ..experiments.trials.timeouts import timeout_ns
from ..experiments.values.axes import TIMEOUT
from .output import print_data


def print_run_estimate(sweep: Sweep, estimate: RunEstimate) -> None:
    columns = [
        *cell_name_columns(sweep, sweep.cells),
        Column("chain bytes", [f"{estimate.chain_info[cell].chain_bytes:,}" for cell in sweep.cells]),
        Column("samples", [f"{estimate.samples[cell]:,}" for cell in sweep.cells]),
        Column("timeout", [TIMEOUT.format(timeout_ns(sweep, cell)) for cell in sweep.cells]),
    ]
    expected, serial = (timedelta(seconds=round(s)) for s in (estimate.expected_s, estimate.serial_s))
    at_most = "at most " if sweep.precision else ""
    notes = [
        *(f"It would run the sweep's {description}" for description in describe_programs(sweep)),
        *sweep.notes,
        *chain_notes_for(estimate.chain_info),
        f"{len(sweep.cells):,} cells, {at_most}{sum(estimate.samples.values()):,} samples.",
        f"Expected time on this host: {at_most}about {expected} ({serial} one connection at a time).",
    ]
    caveats = receive_window_caveats({cell: estimate.chain_info[cell] for cell in sweep.cells})
    warnings = warnings_with_cell_names(sweep, caveats)
    print_data(as_plain_text(TextTable(columns, notes, estimate.chain_notes + warnings)))
