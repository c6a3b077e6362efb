"""The endpoint's benchmark: it times one operation for a burst, whenever it is asked to."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..certificates.mint import Mint
from ..trial import Tls, has_x25519
from .dialogue import Ask, open_dialogue
from .profiles import ends_of
from .stacks import s2n_has


@dataclass(frozen=True)
class Case:
    algorithm: str
    operation: str
    implementation: str
    """aws-lc, or one of the core's back ends."""


class Primitives:
    def __init__(self, ask: Ask, groups: Iterable[str]) -> None:
        self._ask = ask
        mint = Mint()
        profiles = [
            Tls(group, "ECDSA-P256", x25519=code)
            for group in groups
            if s2n_has(group)
            for code in ("aws-lc", "core")[: 2 if has_x25519(group) else 1]
        ]
        handshakes = [ends_of(tls, mint.chains(tls)) for tls in profiles]
        self.cases = [Case(**case) for case in self._ask({"handshakes": handshakes})]

    def rate(self, case: Case, duration_ns: int) -> float:
        """Operations for each second of CPU time."""
        timing = self._ask({"case_index": self.cases.index(case), "duration_ns": duration_ns})
        return timing["operations"] * 1e9 / timing["cpu_ns"]


@contextmanager
def open_primitives(endpoint: Path, groups: Iterable[str]) -> Generator[Primitives]:
    with open_dialogue("benchmark", [endpoint, "bench"]) as ask:
        yield Primitives(ask, groups)
