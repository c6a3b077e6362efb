"""This module finds the three cliffs of a QUIC server's flight, by bisection with the model.

A cliff is the smallest chain whose flight waits a round trip for the amplification limit, waits one for the
congestion window, or waits at all for the pacer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.sweep_chains import SweepChains
from ..simulation.prediction import predict_times
from ..simulation.scenario import SERVER_CHAIN_FLIGHT, Prediction, scenario_for
from .cliffs import NO_CHAIN, SERVER_SENDER, Cliff, largest_chain_bytes

# Each limit has the name by which a table says that it sets the first cliff.
LIMITS = {"amplification": "amplification", "window": "initcwnd", "pacing": "pacing"}
# No flight that rustls takes is larger than this.
_MAX_FLIGHT_BYTES = 2**16


def find_quic_cliffs(
    sweep: Sweep, chains: SweepChains, chain_info: Mapping[Cell, ChainInfo]
) -> dict[Cell, dict[str, Cliff]]:
    """Returns each QUIC cell's cliffs by their limits. A limit that no chain meets has an empty `Cliff`."""
    cells = [cell for cell in chain_info if cell.is_quic]
    scenarios = {
        cell: replace(scenario_for(cell, chain_info[cell].flights), payload_bytes=0) for cell in cells
    }
    searches = [(cell, limit) for cell in cells for limit in LIMITS]

    def predict(sizes: Sequence[int]) -> list[Prediction]:
        pairs = zip(searches, sizes, strict=True)
        return predict_times(
            sweep, (scenarios[c].with_flight_size(SERVER_CHAIN_FLIGHT, n) for (c, _), n in pairs)
        )

    # Each size is the largest known to fit. A flight that the model declines counts as fitting.
    fitting, step = [0] * len(searches), _MAX_FLIGHT_BYTES // 2
    while step:
        tried = zip(searches, fitting, predict([size + step for size in fitting]), strict=True)
        fitting = [size + step * (limit not in p.handshake_limits) for (_, limit), size, p in tried]
        step //= 2
    cliffs: dict[Cell, dict[str, Cliff]] = {cell: {} for cell in cells}
    sides = predict(fitting), predict([size + 1 for size in fitting])
    with chains.open_handshake_runner() as handshake:
        for (cell, limit), size, fast, slow in zip(searches, fitting, *sides, strict=True):
            profile, info = chains.profiles[cell], chain_info[cell]
            reason = NO_CHAIN if profile.tls.resumes else slow.outside_model
            if reason or limit not in slow.handshake_limits:
                cliffs[cell][limit] = Cliff(outside_model=reason)
                continue
            max_chain_bytes = largest_chain_bytes(profile, info, SERVER_SENDER, size, handshake)
            cliffs[cell][limit] = Cliff(
                cliff_bytes=max(0, max_chain_bytes + 1),
                cost_ms=round(slow.handshake_ms - fast.handshake_ms, 2),
                room_bytes=max_chain_bytes - info.chain_bytes,
                limiting_window=LIMITS[limit],
            )
    return cliffs


def first_cliff(cliffs: Mapping[str, Cliff]) -> Cliff:
    """Returns the cliff of the smallest chain, or else one that says why there is none."""
    return min(
        cliffs.values(), key=lambda c: (c.cliff_bytes is None, c.cliff_bytes or 0, not c.outside_model)
    )
