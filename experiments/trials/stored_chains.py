"""Decides whether a stand-in can be rebuilt for a cell whose chain file is known only from stored results."""

from ...testbed.chains import MAX_CHAIN_BYTES, MAX_ISSUERS, ChainOutline
from ..cells.cell import Cell
from ..sweeps.sweep import Sweep
from ..values.algorithms import SIGNATURES
from ..values.axes import (
    CERTIFICATE_COMPRESSION,
    CHAIN,
    CHAIN_FILE,
    ISSUERS,
    KEY_FILE,
    OCSP,
    SCTS,
    SIGNATURE,
)
from ..values.quantities import quote_input

# A DNS name has up to 253 characters, and an IPv6 address takes 4 to 41 with its brackets.
_NAME_LENGTHS, _ADDRESS_LENGTHS = range(1, 254), range(4, 42)
_MAX_SCTS = 64


def outline_to_rebuild(sweep: Sweep, cell: Cell) -> ChainOutline | None:
    return found if isinstance(found := outline_or_obstacle(sweep, cell), ChainOutline) else None


def outline_or_obstacle(sweep: Sweep, cell: Cell) -> ChainOutline | str | None:
    """Returns the outline from which to rebuild the cell's chain, or the reason why that cannot be done.

    It returns None unless the cell's `chain_file` comes from stored results.
    """
    if not (sweep.stored_chains and (file := cell[CHAIN_FILE])) or file.text:
        return None
    if (key := cell[KEY_FILE]) and key.text:
        return "a key_file needs its own certificates"
    if cell[CERTIFICATE_COMPRESSION]:
        return "padding does not compress as the file's names and extensions did"
    if cell[OCSP] != OCSP.default:
        return "a staple holds the leaf's serial number, whose length is not stored"
    # A stand-in of its natural size can be padded to any larger size.
    natural = sweep.stored_chains.get(cell.chain_key._replace(key_file=None, chain_bytes=None))
    can_pad = natural and natural.chain_bytes <= (cell[CHAIN] or 0)
    if not (info := sweep.stored_chains.get(cell.chain_key, natural if can_pad else None)):
        return "the results have no size for it with the certificate settings that are now asked for"
    if info.host_bytes is None:
        return "the results are from a release that did not store the length of the host name"
    algorithms, scts = (info.signature, *info.issuers), info.sct_algorithms or ()
    if lacking := [name for name in (*algorithms, *scts) if name not in (*SIGNATURES, *cell.scheme_names)]:
        return f"pqttlb generates no keys for {quote_input(lacking[0])}"
    if not (
        1 <= len(info.issuers) <= MAX_ISSUERS
        and info.chain_bytes <= MAX_CHAIN_BYTES
        and info.host_bytes in (_ADDRESS_LENGTHS if info.host_kind == "address" else _NAME_LENGTHS)
        and cell[SIGNATURE] in (None, info.signature)
        and (cell[ISSUERS] or info.issuers)[-len(info.issuers) :] == info.issuers
        and len(scts) <= _MAX_SCTS
        and cell[SCTS] in (None, len(scts))
    ):
        return "the manifest's entry for it is damaged"
    return ChainOutline(
        algorithms,
        info.chain_bytes,
        info.host_bytes,
        info.host_kind,
        info.is_anchor_sent,
        scts,
        info.are_scts_checked,
    )
