"""Works out the waits that make an end's processor slower.

A paced connection finds the caches cold, and takes a CPU time that depends on the link and on the host's
load. A factor would multiply that too. So each profile's computing is timed beforehand, in handshakes in
memory on the idle host, and each sample waits for a multiple of one of those.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..chains import Chains
from ..profile import Profile
from ..trial import Trial
from .in_memory_handshake import Handshake, open_in_memory_handshakes
from .protocol import Waits

_HANDSHAKES_PER_BURST, _MAX_BURST_NS = 8, 15_000_000
# The profiles take turns, so that a change in the host's speed affects them alike. Many get fewer turns.
_MIN_ROUNDS, _MAX_ROUNDS, _MAX_BURSTS = 5, 32, 600


@dataclass(frozen=True)
class TimedHandshakes:
    """The handshakes that were timed in memory for each profile that has a slowdown."""

    _by_profile: Mapping[Profile, list[Handshake]]

    def waits(self, trial: Trial, end: int) -> Waits:
        """Returns the waits of the client, which is end 0, or of the server."""
        if trial.slowdowns is None:
            return None
        if (factor := trial.slowdowns[end]) == 1 or not (handshakes := self._by_profile[trial.profile]):
            return []
        flights = handshakes[trial.seed % len(handshakes)].flights
        received = (0, *(flight.size_bytes for flight in flights))
        turns = list(zip(flights, received, strict=False))[end::2]
        return [flight.stretched(factor - 1).steps_after(size_bytes) for flight, size_bytes in turns]


def time_handshakes(
    installed: Path, chains: Mapping[Profile, Chains], probe_ns: float | None
) -> TimedHandshakes:
    """Times each profile with its own build of the endpoint. One whose handshake fails gets no handshakes."""
    found = {profile: list[Handshake]() for profile in chains}
    with ExitStack() as stack:
        builds = {p.endpoint: p.endpoint or installed for p in chains}
        runners = {
            key: stack.enter_context(open_in_memory_handshakes(path, probe_ns))
            for key, path in builds.items()
        }
        for _ in range(max(_MIN_ROUNDS, min(_MAX_ROUNDS, _MAX_BURSTS // max(1, len(chains))))):
            for profile, its_chains in chains.items():
                burst = runners[profile.endpoint].run(
                    profile, its_chains, _HANDSHAKES_PER_BURST, _MAX_BURST_NS, with_steps=True
                )
                found[profile] += burst.handshakes
    return TimedHandshakes(found)
