"""Mints a sweep's chains and tries its handshakes in memory. What cannot work is refused here."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from ...testbed.binaries import installed_binaries
from ...testbed.certificates.algorithms import KEY_GENERATORS
from ...testbed.certificates.factory import ChainFactory
from ...testbed.chains import Chains, Flight
from ...testbed.errors import ProfileError
from ...testbed.peers.in_memory_handshake import InMemoryHandshake, open_in_memory_handshake
from ...testbed.peers.stacks import check_stack
from ...testbed.profile import Profile
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values.axes import AXIS_BY_KEY, CHAIN_FILE, KEY_FILE
from .from_cells import profile_of
from .programs import check_references_given

# An ECDSA signature varies by so much. A further record would add 22 bytes.
_SIGNATURE_BYTES = 3


class SweepChains:
    def __init__(self, sweep: Sweep) -> None:
        check_references_given(sweep, (CHAIN_FILE, KEY_FILE))
        self._sweep, self._mint = sweep, ChainFactory()
        self.profiles = {cell: profile_of(sweep, cell) for cell in sweep.cells}
        self._cells = {profile: cell for cell, profile in reversed(self.profiles.items())}
        self.chains = cache(self._new_chains)

    def _new_chains(self, profile: Profile) -> Chains:
        """Raises ProfileError only for one that is not the sweep's."""
        try:
            check_stack(profile, chains := self._mint.chains(profile.certificates))
        except ProfileError as error:
            if profile not in self._cells:
                raise
            raise InputError(
                f"{self._sweep.origin(self._cells[profile], AXIS_BY_KEY[error.key])}: {error}"
            ) from None
        return chains

    def notes(self) -> list[str]:
        """What was taken from each chain file. They name its certificates, and so are never stored."""
        notes = (
            f"{profile.certificates.chain_file}: {note}."
            for profile in self._cells
            for note in self.chains(profile).server.notes
        )
        return list(dict.fromkeys(notes))

    def chain_info(self) -> dict[Cell, ChainInfo]:
        families: dict[Profile, list[Profile]] = {}
        for profile in dict.fromkeys(self.profiles.values()):
            is_padded = profile.certificates.chain_bytes and not profile.certificates.chain_file
            families.setdefault(profile.with_chain_sizes(chain_bytes=0) if is_padded else profile, []).append(
                profile
            )
        found: dict[Profile, ChainInfo] = {}
        with self.open_handshaker() as handshake_info:
            for family in families.values():
                found |= _sparingly(
                    sorted(family, key=lambda profile: profile.certificates.chain_bytes or 0), handshake_info
                )
        return {cell: found[profile] for cell, profile in self.profiles.items()}

    @contextmanager
    def open_handshaker(self) -> Generator[Callable[[Profile], ChainInfo]]:
        with open_in_memory_handshake(installed_binaries().endpoint) as rehearse:
            yield cache(partial(self._rehearsed, rehearse=rehearse))

    def _rehearsed(self, profile: Profile, rehearse: InMemoryHandshake) -> ChainInfo:
        chains = self.chains(profile)
        if not isinstance(flights := rehearse(profile, chains), str):
            return ChainInfo.of(chains, flights)
        if not profile.certificates.chain_file or profile not in self._cells:
            # Its samples will fail, and tell why.
            return ChainInfo.of(chains)
        if not chains.server.is_stand_in:
            can_copy = set(chains.server.algorithms) <= KEY_GENERATORS.keys()
            remedy = "leave key_file out" if can_copy else 'set signature = "ECDSA-P256"'
            remedy += ", to measure a stand-in that is valid now and has a root"
        elif profile.tls.stack == "rustls" and "CaUsedAsEndEntity" in flights:
            remedy = 'its leaf is also an authority, so set stack = "s2n-tls"'
        else:
            remedy = "give the chain of a TLS server, whose leaf is for serverAuth"
        origin = self._sweep.origin(self._cells[profile], CHAIN_FILE)
        raise InputError(
            f"{origin}: {profile.tls.stack} does not accept {profile.certificates.chain_file} ({flights}): {remedy}"
        )


def _sparingly(
    family: Sequence[Profile], handshake_info: Callable[[Profile], ChainInfo]
) -> dict[Profile, ChainInfo]:
    """Of chains that differ only in their padding, in rising order. Most need not be minted.

    Where the flights of two differ by just that padding, or not at all, so do those of all between.
    """
    small, large = handshake_info(family[0]), handshake_info(family[-1])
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
        return _sparingly(family[: middle + 1], handshake_info) | _sparingly(family[middle:], handshake_info)

    def padded(size_bytes: int) -> ChainInfo:
        more_bytes = size_bytes - small.chain_bytes
        flights = zip(small.flights, has_chain, strict=True)
        grown = tuple(Flight(flight.size_bytes + more_bytes * has, flight.cpu_ns) for flight, has in flights)
        return replace(small, chain_bytes=size_bytes, flights=grown)

    return {profile: padded(profile.certificates.chain_bytes or 0) for profile in family}
