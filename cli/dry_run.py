"""`pqttlb run --dry-run`"""

from datetime import timedelta

from ..analysis.simulation.window_limits import window_limits
from ..analysis.summaries.digest import Column, Digest, naming_columns, with_their_cells
from ..analysis.summaries.formats import as_table
from ..experiments.cells.chain_info import chain_notes_for
from ..experiments.dry_run import RunEstimate
from ..experiments.sweeps.sweep import Sweep
from ..experiments.trials.programs import describe_programs
from ..experiments.trials.timeouts import timeout_ns
from ..experiments.values.axes import TIMEOUT
from .output import write


def show_run_estimate(sweep: Sweep, estimate_run: RunEstimate) -> None:
    columns = [
        *naming_columns(sweep, sweep.cells),
        Column("chain bytes", [f"{estimate_run.chain_info[cell].chain_bytes:,}" for cell in sweep.cells]),
        Column("samples", [f"{estimate_run.samples[cell]:,}" for cell in sweep.cells]),
        Column("timeout", [TIMEOUT.format(timeout_ns(sweep, cell)) for cell in sweep.cells]),
    ]
    expected, serial = (timedelta(seconds=round(s)) for s in (estimate_run.expected_s, estimate_run.serial_s))
    at_most = "at most " if sweep.precision else ""
    notes = [
        *(f"It would run the sweep's {description}" for description in describe_programs(sweep)),
        *chain_notes_for(estimate_run.chain_info),
        f"{len(sweep.cells):,} cells, {at_most}{sum(estimate_run.samples.values()):,} samples.",
        f"Expected time on this host: {at_most}about {expected} ({serial} one connection at a time).",
    ]
    limits = window_limits(estimate_run.chain_info)
    warnings = with_their_cells(sweep, {cell: limits.get(cell, ()) for cell in sweep.cells})
    write(as_table(Digest(columns, notes, estimate_run.chain_notes + warnings)))
