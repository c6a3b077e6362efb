"""Chooses the TLS library for the profiles that name none."""

from collections.abc import Mapping
from dataclasses import replace

from ...testbed.peers.stacks import RUSTLS, S2N, stacks_that_can_run
from ..sweeps.sweep import Sweep
from ..values.axes import PROFILE_AXES, STACK, TRANSPORT
from .from_cells import profile_of


def with_default_stacks(sweep: Sweep, stored: Mapping[str, str]) -> Sweep:
    """Puts the profiles that name no stack on rustls if one of them needs it, so that they stay comparable.

    A profile that rustls cannot run stays on s2n-tls. `stored` has the stack of each profile of the results
    that are being resumed. Those keep it, and a new profile joins them if it can.
    """
    named_in_grids = {name for grid in sweep.grids if STACK in grid.choices for name in grid.profiles}
    possible = {p.name: {S2N, RUSTLS} for p in sweep.profiles if p.choices[STACK].is_default}
    possible = {name: stacks for name, stacks in possible.items() if name not in named_in_grids}
    distinct = {
        (cell.profile, cell[TRANSPORT], *(cell[axis] for axis in PROFILE_AXES)): cell for cell in sweep.cells
    }
    for cell in distinct.values():
        if cell.profile in possible:
            possible[cell.profile] &= stacks_that_can_run(profile_of(sweep, cell))
    needing = [name for name, stacks in possible.items() if stacks == {RUSTLS}]
    kept = {name: stack for name, stack in stored.items() if name in possible}
    is_rustls_usual = RUSTLS in kept.values() if kept else bool(needing)
    moved = [
        name
        for name, stacks in possible.items()
        if kept.get(name) == RUSTLS
        or (name not in kept and RUSTLS in stacks and (is_rustls_usual or name in needing))
    ]
    if not moved:
        return sweep
    profiles = tuple(
        replace(p, choices={**p.choices, STACK: replace(p.choices[STACK], values=(RUSTLS,))})
        if p.name in moved
        else p
        for p in sweep.profiles
    )
    left = [name for name in possible if name not in moved]
    needer = "QUIC" if any(cell.is_quic for cell in distinct.values()) else ""
    reason = f"which {needer or f'the profile {needing[0]}'} needs" if needing else "as in the stored results"
    note = f"The stack is rustls, {reason}." + f" It stays s2n-tls for {', '.join(left)}." * bool(left)
    return replace(sweep, profiles=profiles, notes=(*sweep.notes, note))
