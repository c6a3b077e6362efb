"""Implements `pqttlb bench SWEEP`: the handshakes that one core can do in a second, at each end."""

import random
from collections.abc import Hashable, Mapping, Sequence
from math import nan
from statistics import fmean
from typing import Any

import pandas as pd

from ..testbed.binaries import installed_binaries
from ..testbed.peers.in_memory_handshake import open_in_memory_handshakes
from ..testbed.profile import Profile
from .cells.cell import Cell
from .statistics.estimates import median_columns
from .storage.columns import OPTIONAL_CELL_COUNTS, cell_columns
from .sweeps.sweep import Sweep
from .trials.sweep_chains import SweepChains
from .values.axes import ENDPOINT, PROFILE_AXES, SLOWDOWNS, TRANSPORT, Axis

ENDS = ("client", "server")
# Of the top-level axes, only these change what an end computes.
CAPACITY_AXES: tuple[Axis[Any], ...] = (TRANSPORT, *SLOWDOWNS)
_COLUMNS = ("profile", "variant", *(axis.column for axis in (*PROFILE_AXES, *CAPACITY_AXES)), "padded")
_HANDSHAKES_PER_BURST, _MAX_BURST_NS = 40, 20_000_000


class Capacity:
    """The CPU time of a handshake at each end, for each profile of a sweep."""

    def __init__(self, sweep: Sweep, rounds: int) -> None:
        self.sweep, self._chains = sweep, SweepChains(sweep)
        distinct = {(_conditions(cell), cell.profile, cell.variant): cell for cell in reversed(sweep.cells)}
        all_info, chosen = self._chains.chain_info(), set(distinct.values())
        self.chain_info = {cell: all_info[cell] for cell in sweep.cells if cell in chosen}
        first = next(iter(sweep.default_baselines.values()))
        self.baselines = {
            cell: distinct.get((_conditions(cell), first.profile, first.variant)) for cell in self.chain_info
        }
        profiles = {
            self._chains.profiles[c]: None
            for c in self.chain_info
            if not all(self._why_unknown(c, end) for end in (0, 1))
        }
        self._mean_cpu_ns = _time_interleaved(self._chains, list(profiles), rounds)

    def _why_unknown(self, cell: Cell, end: int) -> str:
        reasons = {
            f"its {ENDS[end]} is a user's program": not cell.programs()[end].is_built_in,
            "it has another endpoint": cell[ENDPOINT],
            "its handshake fails": not self.chain_info[cell].flights,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")

    def _rates(self, cell: Cell | None, end: int) -> list[float]:
        """Returns one end's handshakes per second in each round."""
        if cell is None or self._why_unknown(cell, end):
            return []
        return [1e9 / ns[end] / cell.slowdowns[end] for ns in self._mean_cpu_ns[self._chains.profiles[cell]]]

    @property
    def frame(self) -> pd.DataFrame:
        """Returns a row for each profile. A ratio is taken within each round, and its median is reported."""
        rows: list[dict[str, object]] = []
        for cell, info in self.chain_info.items():
            described = cell_columns(cell, info)
            row = {name: described[name] for name in _COLUMNS}
            for end in (1, 0):
                rates, baseline = self._rates(cell, end), self._rates(self.baselines[cell], end)
                row |= median_columns(f"{ENDS[end]}_per_second", rates)
                row |= median_columns(
                    f"{ENDS[end]}_ratio", [a / b for a, b in zip(rates, baseline, strict=False)]
                )
            reasons = dict.fromkeys(filter(None, (self._why_unknown(cell, end) for end in (0, 1))))
            rows.append(row | {"not_measured": "; ".join(reasons)})
        return pd.DataFrame(rows).astype({k: v for k, v in OPTIONAL_CELL_COUNTS.items() if k in _COLUMNS})


def _conditions(cell: Cell) -> Hashable:
    return tuple(cell[axis] for axis in CAPACITY_AXES)


def _time_interleaved(
    chains: SweepChains, profiles: Sequence[Profile], rounds: int
) -> Mapping[Profile, list[list[float]]]:
    """Returns each round's mean CPU time at the client and at the server. The profiles take turns in random
    order, so that a change in the host's speed affects them alike.
    """
    found, rng = {profile: list[list[float]]() for profile in profiles}, random.Random(1)
    with open_in_memory_handshakes(installed_binaries().endpoint, chains.probe_ns) as runner:
        for _ in range(rounds):
            for profile in rng.sample(profiles, len(profiles)):
                burst = runner.run(
                    profile, chains.chains(profile), _HANDSHAKES_PER_BURST, _MAX_BURST_NS, with_steps=False
                )
                found[profile].append(
                    [fmean([h.cpu_ns(end) for h in burst.handshakes] or [nan]) for end in (0, 1)]
                )
    return found
