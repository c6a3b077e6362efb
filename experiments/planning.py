"""Works out the testbed that a sweep needs, and refuses what none can give."""

from collections.abc import Callable
from pathlib import Path

from ..testbed.binaries import installed_binaries
from ..testbed.builds import objection_to
from ..testbed.chains import Chain, ChainTooSmallError, mint
from ..testbed.cpus import usable_cpus
from ..testbed.testbed import Plan
from ..testbed.trial import Tls
from .axes import CHAIN, ENDPOINT
from .errors import InputError
from .sweep import Cell, Sweep
from .trials import endpoint_of, tcp_of, tls_of

MOST_LANES = 1000
# A relay does both ends' TCP too, which is about a third of all the work.
_CPUS_A_RELAY = 3
_MOST_RELAYS = 8


def plan_for(sweep: Sweep, backend: str, lanes: int | None) -> Plan:
    lanes = MOST_LANES if lanes is None else lanes
    if not 1 <= lanes <= MOST_LANES:
        raise InputError(f"--lanes: {lanes} is out of range: use 1 to {MOST_LANES}")
    if backend not in ("auto", "netem", "relay"):
        raise InputError(f"--backend: unknown name {backend!r}: choose from auto, netem, relay")
    if backend == "relay" and sweep.placement == "sender":
        raise InputError(
            'placement "sender" needs netem, since the relay can only sit in the router: use --backend netem'
        )
    binaries = installed_binaries()
    return Plan(
        binaries,
        lanes=lanes,
        chains=_mint_chains(sweep, binaries.endpoint),
        tcps=tuple(dict.fromkeys(map(tcp_of, sweep.cells))),
        backend=backend,
        placement=sweep.placement,
        relays=max(1, min(round(usable_cpus() / _CPUS_A_RELAY), _MOST_RELAYS, lanes)),
    )


def check_builds(sweep: Sweep, on_start: Callable[[Path], None]) -> None:
    """The first time that a program named in the sweep runs."""
    for path, cell in {endpoint_of(sweep, cell): cell for cell in sweep.cells}.items():
        if path:
            on_start(path)
            if objection := objection_to(path):
                raise InputError(f"{sweep.origin(cell, ENDPOINT)}: {objection}")


def chain_sizes(sweep: Sweep, plan: Plan) -> dict[Cell, int]:
    return {cell: plan.chains[tls_of(sweep, cell)].chain_bytes for cell in sweep.cells}


def _mint_chains(sweep: Sweep, endpoint: Path) -> dict[Tls, Chain]:
    cells = {tls_of(sweep, cell): cell for cell in reversed(sweep.cells)}
    try:
        return mint(endpoint, reversed(cells))
    except ChainTooSmallError as error:
        cell = cells[error.tls]
        raise InputError(
            f"{sweep.origin(cell, CHAIN)}: {CHAIN.kind.spell(cell[CHAIN])} is too small for "
            f'{error.tls.signature}: the smallest possible is "{error.smallest_bytes}B", or "natural"'
        ) from None
