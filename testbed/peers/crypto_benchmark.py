"""The endpoint's benchmark: it times one operation for a burst, whenever it is asked to."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..certificates.factory import ChainFactory
from ..processes.json_lines import Ask, open_blocking_process
from ..profile import CertificateSpec, TlsSettings, has_x25519
from .protocol import endpoint_profiles
from .stacks import s2n_has


@dataclass(frozen=True)
class Case:
    algorithm: str
    operation: str
    implementation: str
    """aws-lc, or one of the core's back ends."""


class CryptoBenchmark:
    def __init__(self, ask: Ask, groups: Iterable[str]) -> None:
        self._ask = ask
        chains = ChainFactory().chains(CertificateSpec())
        profiles = [
            TlsSettings(group, x25519=code)
            for group in groups
            if s2n_has(group)
            for code in ("aws-lc", "core")[: 2 if has_x25519(group) else 1]
        ]
        handshakes = [endpoint_profiles(tls, chains) for tls in profiles]
        self.cases = [Case(**case) for case in self._ask({"handshakes": handshakes})]

    def rate(self, case: Case, duration_ns: int) -> float:
        """Operations for each second of CPU time."""
        timing = self._ask({"case": self.cases.index(case), "duration_ns": duration_ns})
        return timing["operations"] * 1e9 / timing["cpu_ns"]


@contextmanager
def open_crypto_benchmark(endpoint: Path, groups: Iterable[str]) -> Generator[CryptoBenchmark]:
    with open_blocking_process("benchmark", [endpoint, "bench"]) as ask:
        yield CryptoBenchmark(ask, groups)
