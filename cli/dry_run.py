"""`pqttlb run --dry-run`"""

from datetime import timedelta

from ..analysis.simulation.window_limits import window_limits
from ..analysis.summaries.digest import Column, Digest, naming_columns, with_their_cells
from ..analysis.summaries.formats import as_table
from ..experiments.forecast import Forecast
from ..experiments.sweeps.axes import TIMEOUT
from ..experiments.sweeps.minted import notes_on_chains
from ..experiments.sweeps.programs import announcements
from ..experiments.sweeps.sweep import Sweep
from ..experiments.sweeps.timeouts import timeout_ns
from .output import write


def show_forecast(sweep: Sweep, forecast: Forecast) -> None:
    columns = [
        *naming_columns(sweep, sweep.cells),
        Column("chain bytes", [f"{forecast.minted[cell].chain_bytes:,}" for cell in sweep.cells]),
        Column("samples", [f"{forecast.samples[cell]:,}" for cell in sweep.cells]),
        Column("timeout", [TIMEOUT.kind.spell(timeout_ns(sweep, cell)) for cell in sweep.cells]),
    ]
    expected, serial = (timedelta(seconds=round(s)) for s in (forecast.expected_s, forecast.serial_s))
    at_most = "at most " if sweep.precision else ""
    notes = [
        *(f"It would run the sweep's {announcement}" for announcement in announcements(sweep)),
        *notes_on_chains(forecast.minted),
        f"{len(sweep.cells):,} cells, {at_most}{sum(forecast.samples.values()):,} samples.",
        f"Expected time on this host: {at_most}about {expected} ({serial} one connection at a time).",
    ]
    limits = window_limits(forecast.minted)
    warnings = with_their_cells(sweep, {cell: limits.get(cell, ()) for cell in sweep.cells})
    write(as_table(Digest(columns, notes, forecast.chain_notes + warnings)))
