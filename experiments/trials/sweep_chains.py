"""Builds a sweep's certificate chains, and tries each handshake in memory, so that what cannot work is
refused before the run.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from ...testbed.binaries import installed_binaries
from ...testbed.certificates.algorithms import KEY_GENERATORS
from ...testbed.certificates.factory import ChainFactory
from ...testbed.chains import Chains
from ...testbed.errors import ProfileError
from ...testbed.peers.in_memory_handshake import InMemoryHandshakes, median_flights, open_in_memory_handshakes
from ...testbed.peers.scheme_times import host_probe_ns
from ...testbed.peers.stacks import check_stack_supports_profile
from ...testbed.profile import Profile
from ...testbed.schemes.providers import provider_of
from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values.axes import AXIS_BY_KEY, CHAIN_FILE, CLIENT_HELLO, KEY_FILE, TRANSPORT
from .from_cells import profile_of
from .programs import check_commands_and_paths_given

# The length of an ECDSA signature varies by up to this much. An additional TLS record would add 22 bytes, so
# the two cannot be confused.
_SIGNATURE_VARIATION_BYTES = 3
# A flight's CPU time is the median over so many handshakes. A slowdown multiplies its error too.
_HANDSHAKES, _HANDSHAKES_WITH_SLOWDOWN, _MAX_BURST_NS = 3, 51, 100_000_000
_REBUILT_WARNING = (
    "results hold no certificate, so a rebuilt stand-in takes the place of each chain file that was not "
    "given again."
)


class SweepChains:
    """The certificate chains of all profiles of one sweep. Each is built on first use."""

    def __init__(self, sweep: Sweep) -> None:
        check_commands_and_paths_given(sweep, (CHAIN_FILE, KEY_FILE))
        self._sweep, self._factory = sweep, ChainFactory()
        kinds = {(c.profile, c.variant, c[TRANSPORT], c.is_slowed): c for c in sweep.sampled_cells if c.draws}
        self.profiles = {cell: profile_of(sweep, cell) for cell in (*sweep.cells, *kinds.values())}
        self._cells = {profile: cell for cell, profile in reversed(self.profiles.items())}
        self.slowed_profiles = tuple(
            {profile: None for cell, profile in self.profiles.items() if cell.is_slowed}
        )
        self.probe_ns = host_probe_ns() if self.slowed_profiles or sweep.schemes else None
        """Where computing is emulated, real computing is timed at the same speed of the host as that."""
        self.chains = cache(self._build_chains)

    def _build_chains(self, profile: Profile) -> Chains:
        """Builds a profile's certificate chains, and checks that its TLS library supports them.

        If the user wrote the profile, a failure becomes an InputError that names the file and key at fault.
        If pqttlb derived it, to try another chain size, the ProfileError is left for the caller to handle.
        """
        try:
            check_stack_supports_profile(profile, chains := self._factory.chains(profile.certificates))
            # Any library of liboqs is built now, and not later by the supervisor.
            for scheme in profile.schemes:
                provider_of(scheme)
            if not profile.client.is_built_in and chains.server.outline.host_kind != "name":
                reason = (
                    "its URL needs a host name, and the leaf's subjectAltName lists none: use another chain"
                )
                raise ProfileError("client_command", reason)
        except ProfileError as error:
            if profile not in self._cells:
                raise
            raise InputError(
                f"{self._sweep.where_value_was_set(self._cells[profile], AXIS_BY_KEY[error.key])}: {error}"
            ) from None
        return chains

    def chain_file_notes(self) -> list[str]:
        """Returns notes on how each chain file was interpreted. They name the user's certificates, so they
        are never stored.
        """
        notes = (
            f"{profile.certificates.chain_file}: {note}."
            for profile in self._cells
            for note in self.chains(profile).server.notes
        )
        is_rebuilt = any(profile.certificates.outline for profile in self._cells)
        return list(dict.fromkeys(notes)) + [_REBUILT_WARNING] * is_rebuilt

    def chain_info(self) -> dict[Cell, ChainInfo]:
        """Returns the sizes, algorithms and handshake flights of every cell's chains."""
        families: dict[Profile, list[Profile]] = {}
        for profile in dict.fromkeys(self.profiles.values()):
            is_padded = profile.certificates.chain_bytes and not profile.certificates.chain_file
            can_interpolate = is_padded and not self._needs_steps(profile)
            families.setdefault(
                profile.with_chain_sizes(chain_bytes=0) if can_interpolate else profile, []
            ).append(profile)
        found: dict[Profile, ChainInfo] = {}
        with self.open_handshake_runner() as handshake_info:
            for family in families.values():
                found |= _interpolate_padded_chains(
                    sorted(family, key=lambda profile: profile.certificates.chain_bytes or 0), handshake_info
                )
        return {cell: found[self.profiles[cell]] for cell in self._sweep.cells}

    @contextmanager
    def open_handshake_runner(self) -> Generator[Callable[[Profile], ChainInfo]]:
        """Yields a function that runs a profile's handshake in memory, and returns what it learnt about the
        chains.
        """
        with open_in_memory_handshakes(installed_binaries().endpoint, self.probe_ns) as handshakes:
            yield cache(partial(self._handshake_in_memory, handshakes=handshakes))

    def _needs_steps(self, profile: Profile) -> bool:
        """Tells whether computing may take long enough for its overlap with a flight's arrival to matter."""
        return bool(self.slowed_profiles or profile.schemes)

    def _handshake_in_memory(self, profile: Profile, handshakes: InMemoryHandshakes) -> ChainInfo:
        chains, with_steps = self.chains(profile), self._needs_steps(profile)
        count = _HANDSHAKES_WITH_SLOWDOWN if self.slowed_profiles else _HANDSHAKES
        burst = handshakes.run(profile, chains, count, _MAX_BURST_NS, with_steps=with_steps)
        if (error := burst.error) is None:
            flights = median_flights(burst.handshakes)
            return ChainInfo.from_chains(
                chains, flights if with_steps else tuple(replace(f, early_steps=()) for f in flights)
            )
        # The endpoint begins an error with this key if the hello has no room for padding.
        if error.startswith(key := f"{CLIENT_HELLO.key}:") and profile in self._cells:
            origin = self._sweep.where_value_was_set(self._cells[profile], CLIENT_HELLO)
            raise InputError(f"{origin}:{error.removeprefix(key)}")
        if not (profile.certificates.chain_file or chains.server.is_rebuilt) or profile not in self._cells:
            # The run goes ahead, and each sample of this profile will record why its handshake failed.
            return ChainInfo.from_chains(chains)
        if chains.server.is_rebuilt:
            remedy = "give the file with --chain-file PATH"
        elif not chains.server.is_stand_in:
            can_copy = set(chains.server.algorithms) <= KEY_GENERATORS.keys()
            remedy = "leave key_file out" if can_copy else 'set signature = "ECDSA-P256"'
            remedy += ", to measure a stand-in that is valid now and has a root"
        elif profile.tls.stack == "rustls" and "CaUsedAsEndEntity" in error:
            remedy = 'its leaf is also an authority, so set stack = "s2n-tls"'
        else:
            remedy = "give the chain of a TLS server, whose leaf is for serverAuth"
        origin = self._sweep.where_value_was_set(self._cells[profile], CHAIN_FILE)
        stack, path = profile.tls.stack, profile.certificates.chain_file or "the rebuilt stand-in"
        raise InputError(f"{origin}: {stack} does not accept {path} ({error}): {remedy}")


def _interpolate_padded_chains(
    family: Sequence[Profile], handshake_info: Callable[[Profile], ChainInfo]
) -> dict[Profile, ChainInfo]:
    """Returns the chain info of profiles that differ only in their padding, sorted by size, with few real
    handshakes.

    If each flight of the largest differs from that of the smallest by exactly the padding, or not at all, the
    sizes in between are interpolated. Otherwise a TLS record boundary lies between them, and the list is
    bisected.
    """
    small, large = handshake_info(family[0]), handshake_info(family[-1])
    if len(family) <= 2:
        return {family[0]: small, family[-1]: large}
    padding_bytes = large.chain_bytes - small.chain_bytes
    growths = [b.size_bytes - a.size_bytes for a, b in zip(small.flights, large.flights, strict=False)]
    has_chain = [abs(growth - padding_bytes) < abs(growth) for growth in growths]
    is_linear = all(
        abs(g - padding_bytes * carries_chain) <= _SIGNATURE_VARIATION_BYTES
        for g, carries_chain in zip(growths, has_chain, strict=True)
    )
    if not (small.flights and large.flights and is_linear):
        middle = len(family) // 2
        return _interpolate_padded_chains(family[: middle + 1], handshake_info) | _interpolate_padded_chains(
            family[middle:], handshake_info
        )

    def chain_info_at_size(size_bytes: int) -> ChainInfo:
        more_bytes = size_bytes - small.chain_bytes
        flights = zip(small.flights, has_chain, strict=True)
        grown = tuple(
            replace(flight, size_bytes=flight.size_bytes + more_bytes * carries_chain)
            for flight, carries_chain in flights
        )
        return replace(small, chain_bytes=size_bytes, flights=grown)

    return {profile: chain_info_at_size(profile.certificates.chain_bytes or 0) for profile in family}
