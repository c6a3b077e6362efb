"""Controls the endpoint's benchmark of cryptographic primitives, for `pqttlb bench`."""

from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..certificates.factory import ChainFactory
from ..processes.json_lines import BlockingProcess, open_blocking_process
from ..profile import CertificateSpec, TlsSettings, has_x25519
from ..schemes.providers import Provider, provider_of
from ..schemes.scheme import Scheme
from .protocol import ProfilePair, endpoint_profiles
from .stacks import s2n_supports


@dataclass(frozen=True)
class BenchmarkCase:
    """One operation of one algorithm in one implementation, such as x25519 key generation in AWS-LC."""

    algorithm: str
    operation: str
    implementation: str
    """Either "aws-lc", or the name of a back end of our own 25519 core."""


@dataclass
class _BenchmarkSetup:
    """The first request to the benchmark, with the profiles whose whole handshakes it is to time, and the
    schemes of liboqs by their names.
    """

    handshakes: list[ProfilePair]
    signatures: dict[str, Provider]
    kems: dict[str, Provider]
    with_probe: bool


@dataclass
class _BurstCommand:
    """Tells the benchmark to repeat one operation for this long."""

    case_index: int
    duration_ns: int


@dataclass
class _BurstTiming:
    """The benchmark's answer: how often it ran the operation, and in how much CPU time."""

    operations: int
    cpu_ns: int


class CryptoBenchmark:
    """A running `pqttlb-endpoint bench`, which times any of its `cases` on request."""

    def __init__(self, process: BlockingProcess, groups: Iterable[str], schemes: Collection[Scheme]) -> None:
        self._process, chains = process, ChainFactory().chains(CertificateSpec())
        handshakes = [
            endpoint_profiles(TlsSettings(group, x25519=code), chains)
            for group in filter(s2n_supports, groups)
            for code in ("aws-lc", "core")[: 2 if has_x25519(group) else 1]
        ]
        signatures, kems = (
            {s.name: provider_of(s) for s in schemes if s.is_kem == is_kem} for is_kem in (False, True)
        )
        self.cases = process.request(
            _BenchmarkSetup(handshakes, signatures, kems, with_probe=not handshakes), list[BenchmarkCase]
        )

    def measure_ops_per_s(self, case: BenchmarkCase, duration_ns: int) -> float:
        """Times a burst of the operation, and returns the operations per second of CPU time."""
        timing = self._process.request(_BurstCommand(self.cases.index(case), duration_ns), _BurstTiming)
        return timing.operations * 1e9 / timing.cpu_ns


@contextmanager
def open_crypto_benchmark(
    endpoint: Path, groups: Iterable[str] = (), schemes: Collection[Scheme] = ()
) -> Generator[CryptoBenchmark]:
    with open_blocking_process("benchmark", [endpoint, "bench"]) as process:
        yield CryptoBenchmark(process, groups, schemes)
