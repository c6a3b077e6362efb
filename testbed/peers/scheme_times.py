"""Gives the times of schemes on this host: the catalogue's after scaling, or liboqs's as measured."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from ..binaries import installed_binaries
from ..schemes.catalogue import read_catalogue
from ..schemes.liboqs import load_algorithm
from ..schemes.scheme import Scheme
from .crypto_benchmark import BenchmarkCase, CryptoBenchmark, open_crypto_benchmark

_REFERENCE = BenchmarkCase("ML-DSA-44", "verify", "aws-lc")
_PROBE = BenchmarkCase("speed probe", "verify", "aws-lc")
_ROUNDS, _BURST_NS = 201, 1_000_000
_MAX_NS_PER_OPERATION = 10**9


def scaled_to_host(published: Scheme) -> Scheme:
    return published.scaled(_host_speed()[_REFERENCE] / read_catalogue().reference_ns)


def host_probe_ns() -> float:
    """Returns the time of the endpoint's speed probe, at the speed to which the catalogue is scaled."""
    return _host_speed()[_PROBE]


@cache
def _host_speed() -> dict[BenchmarkCase, float]:
    with open_crypto_benchmark(installed_binaries().endpoint) as benchmark:
        return _times_ns(benchmark, [_REFERENCE, _PROBE])


def measured_in_liboqs(schemes: Sequence[Scheme]) -> list[Scheme]:
    """Returns the schemes with the sizes and the times of liboqs's code."""
    cases = {s: [BenchmarkCase(s.name, operation, "liboqs") for operation in s.operations] for s in schemes}
    with open_crypto_benchmark(installed_binaries().endpoint, schemes=schemes) as benchmark:
        times_ns = _times_ns(benchmark, (case for its_cases in cases.values() for case in its_cases))
    return [
        replace(load_algorithm(scheme).scheme, times_ns=tuple(round(times_ns[case]) for case in its_cases))
        for scheme, its_cases in cases.items()
    ]


def _times_ns(benchmark: CryptoBenchmark, cases: Iterable[BenchmarkCase]) -> dict[BenchmarkCase, float]:
    """Returns the tenth percentile of each case's bursts. Another guest on the core only ever adds time."""
    times_ns = {case: list[float]() for case in cases}
    for _ in range(_ROUNDS):
        for case in (case for case, times in times_ns.items() if sum(times) < _MAX_NS_PER_OPERATION):
            times_ns[case].append(1e9 / benchmark.measure_ops_per_s(case, _BURST_NS))
    return {case: sorted(times)[len(times) // 10] for case, times in times_ns.items()}
