"""Where the axes take effect: what the testbed is asked to do for one sample of a cell."""

import hashlib

from ..testbed.trial import Link, Tls, Trial
from .axes import BANDWIDTH, CHAIN, GROUP, INITCWND, LOSS, PAYLOAD, RTT, SIGNATURE
from .sweep import Cell, Sweep


def tls_of(cell: Cell) -> Tls:
    return Tls(group=cell[GROUP], signature=cell[SIGNATURE], chain_bytes=cell[CHAIN])


def trial_of(sweep: Sweep, cell: Cell, sample: int) -> Trial:
    # From what the sample is, not from when or where it runs: it meets the same losses every time.
    digest = hashlib.sha256(repr((sweep.seed, cell.identity, sample)).encode()).digest()
    return Trial(
        link=Link(rtt_ns=cell[RTT], bandwidth_bps=cell[BANDWIDTH], loss=cell[LOSS]),
        initcwnd=cell[INITCWND],
        tls=tls_of(cell),
        payload_bytes=cell[PAYLOAD],
        timeout_ns=sweep.timeout_ns,
        seed=int.from_bytes(digest[:8]),
    )
