"""Mints a sweep's chains and tries its handshakes in memory. What cannot work is refused here."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from ...testbed.binaries import installed_binaries
from ...testbed.certificates.algorithms import GENERATORS
from ...testbed.certificates.mint import Mint
from ...testbed.chains import Chains, Flight
from ...testbed.ends.rehearsal import Rehearse, open_rehearsal
from ...testbed.ends.stacks import check_stack
from ...testbed.errors import ProfileError
from ...testbed.trial import Tls
from ..errors import InputError
from .axes import AXIS_OF, CHAIN_FILE, KEY_FILE
from .minted import Minted
from .programs import check_given
from .sweep import Cell, Sweep
from .trials import tls_of

# An ECDSA signature varies by so much. A further record would add 22 bytes.
_SIGNATURE_BYTES = 3


class Minter:
    def __init__(self, sweep: Sweep) -> None:
        check_given(sweep, (CHAIN_FILE, KEY_FILE))
        self._sweep, self._mint = sweep, Mint()
        self.profiles = {cell: tls_of(sweep, cell) for cell in sweep.cells}
        self._cells = {tls: cell for cell, tls in reversed(self.profiles.items())}
        self.chains = cache(self._new_chains)

    def _new_chains(self, tls: Tls) -> Chains:
        """Raises ProfileError only for one that is not the sweep's."""
        try:
            check_stack(tls, chains := self._mint.chains(tls))
        except ProfileError as error:
            if tls not in self._cells:
                raise
            raise InputError(f"{self._sweep.origin(self._cells[tls], AXIS_OF[error.key])}: {error}") from None
        return chains

    def notes(self) -> list[str]:
        """What was taken from each chain file. They name its certificates, and so are never stored."""
        files = (tls for tls in self._cells if tls.chain_file)
        return list(
            dict.fromkeys(f"{t.chain_file}: {note}." for t in files for note in self.chains(t).server.notes)
        )

    def minted(self) -> dict[Cell, Minted]:
        families: dict[Tls, list[Tls]] = {}
        for tls in dict.fromkeys(self.profiles.values()):
            is_padded = tls.chain_bytes and not tls.chain_file
            families.setdefault(replace(tls, chain_bytes=0) if is_padded else tls, []).append(tls)
        found: dict[Tls, Minted] = {}
        with self.rehearsing() as rehearsed:
            for family in families.values():
                found |= _sparingly(sorted(family, key=lambda tls: tls.chain_bytes or 0), rehearsed)
        return {cell: found[tls] for cell, tls in self.profiles.items()}

    @contextmanager
    def rehearsing(self) -> Generator[Callable[[Tls], Minted]]:
        with open_rehearsal(installed_binaries().endpoint) as rehearse:
            yield cache(partial(self._rehearsed, rehearse=rehearse))

    def _rehearsed(self, tls: Tls, rehearse: Rehearse) -> Minted:
        chains = self.chains(tls)
        if not isinstance(flights := rehearse(tls, chains), str):
            return Minted.of(chains, flights)
        if not tls.chain_file or tls not in self._cells:
            # Its samples will fail, and tell why.
            return Minted.of(chains)
        if not chains.server.is_stand_in:
            can_copy = set(chains.server.algorithms) <= GENERATORS.keys()
            remedy = "leave key_file out" if can_copy else 'set signature = "ECDSA-P256"'
            remedy += ", to measure a stand-in that is valid now and has a root"
        elif tls.stack == "rustls" and "CaUsedAsEndEntity" in flights:
            remedy = 'its leaf is also an authority, so set stack = "s2n-tls"'
        else:
            remedy = "give the chain of a TLS server, whose leaf is for serverAuth"
        origin = self._sweep.origin(self._cells[tls], CHAIN_FILE)
        raise InputError(f"{origin}: {tls.stack} does not accept {tls.chain_file} ({flights}): {remedy}")


def _sparingly(family: Sequence[Tls], rehearsed: Callable[[Tls], Minted]) -> dict[Tls, Minted]:
    """Of chains that differ only in their padding, in rising order. Most need not be minted.

    Where the flights of two differ by just that padding, or not at all, so do those of all between.
    """
    small, large = rehearsed(family[0]), rehearsed(family[-1])
    if len(family) <= 2:
        return {family[0]: small, family[-1]: large}
    padding_bytes = large.chain_bytes - small.chain_bytes
    growths = [b.size_bytes - a.size_bytes for a, b in zip(small.flights, large.flights, strict=False)]
    has_chain = [abs(growth - padding_bytes) < abs(growth) for growth in growths]
    is_even = all(
        abs(g - padding_bytes * has) <= _SIGNATURE_BYTES for g, has in zip(growths, has_chain, strict=True)
    )
    if not (small.flights and large.flights and is_even):
        middle = len(family) // 2
        return _sparingly(family[: middle + 1], rehearsed) | _sparingly(family[middle:], rehearsed)

    def padded(size_bytes: int) -> Minted:
        more_bytes = size_bytes - small.chain_bytes
        flights = zip(small.flights, has_chain, strict=True)
        grown = tuple(Flight(flight.size_bytes + more_bytes * has, flight.cpu_ns) for flight, has in flights)
        return replace(small, chain_bytes=size_bytes, flights=grown)

    return {tls: padded(tls.chain_bytes or 0) for tls in family}
