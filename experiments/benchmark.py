"""Implements `pqttlb bench`: operations per second of the cryptographic primitives, and the speed of our
25519 core relative to AWS-LC.
"""

import os
import random
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

import pandas as pd

from ..testbed.binaries import installed_binaries
from ..testbed.peers.crypto_benchmark import BenchmarkCase, open_crypto_benchmark
from .arguments import validate_argument_types
from .capacity import Capacity
from .errors import InputError
from .statistics.estimates import median_columns
from .statistics.order_statistics import MIN_SAMPLES_FOR_MEDIAN
from .sweep_loader import load_sweep
from .values.algorithms import GROUPS

_REFERENCE_IMPLEMENTATION = "aws-lc"
_GEOMETRIC_MEAN_ROW = ("x25519, Ed25519", "geometric mean")
_OPERATIONS_IN_MEAN = {
    "key generation": "x25519",
    "shared secret": "x25519",
    "sign": "Ed25519",
    "verify": "Ed25519",
}
_BURST_NS = 3_000_000
_MAX_ROUNDS = 10_000


@validate_argument_types
def bench(
    sweep: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, object] | None = None,
    rounds: int = 41,
) -> pd.DataFrame:
    """Returns one row for each operation and implementation: its rate and its ratio to AWS-LC, with 95%
    intervals.

    With a sweep or overrides, it returns each profile's handshakes per second instead, at each end.
    """
    check_rounds(rounds)
    if sweep is not None or overrides:
        return Capacity(load_sweep(sweep, overrides or {}), rounds).frame
    with open_crypto_benchmark(installed_binaries().endpoint, GROUPS) as primitives:
        rates = measure_interleaved(
            primitives.cases, rounds, lambda case: primitives.measure_ops_per_s(case, _BURST_NS)
        )
    return summarise_rates(rates)


def check_rounds(rounds: int) -> None:
    if not MIN_SAMPLES_FOR_MEDIAN <= rounds <= _MAX_ROUNDS:
        raise InputError(f"rounds = {rounds}: it must be from {MIN_SAMPLES_FOR_MEDIAN} to {_MAX_ROUNDS:,}")


def measure_interleaved(
    cases: Sequence[BenchmarkCase], rounds: int, rate: Callable[[BenchmarkCase], float]
) -> dict[BenchmarkCase, list[float]]:
    """Times every case once in each round.

    The implementations of one operation run back to back, in random order, so that noise on the host affects
    them alike.
    """
    by_operation: dict[tuple[str, str], list[BenchmarkCase]] = {}
    for case in cases:
        by_operation.setdefault((case.algorithm, case.operation), []).append(case)
    rates = {case: list[float]() for case in cases}
    rng = random.Random(1)
    for _ in range(rounds):
        for group in rng.sample(list(by_operation.values()), len(by_operation)):
            for case in rng.sample(group, len(group)):
                rates[case].append(rate(case))
    return rates


def summarise_rates(rates: Mapping[BenchmarkCase, Sequence[float]]) -> pd.DataFrame:
    """Returns the rows of `bench`. The ratio to AWS-LC is taken within each round, and the median of those
    ratios is reported.
    """
    ratios = {
        case: [
            a / b
            for a, b in zip(
                case_rates,
                rates[BenchmarkCase(case.algorithm, case.operation, _REFERENCE_IMPLEMENTATION)],
                strict=True,
            )
        ]
        for case, case_rates in rates.items()
        if case.implementation != _REFERENCE_IMPLEMENTATION
    }
    for backend in dict.fromkeys(case.implementation for case in ratios):
        four = (
            ratios[BenchmarkCase(name, operation, backend)] for operation, name in _OPERATIONS_IN_MEAN.items()
        )
        ratios[BenchmarkCase(*_GEOMETRIC_MEAN_ROW, backend)] = list(
            map(geometric_mean, zip(*four, strict=True))
        )
    # Whole handshakes are timed only on the back end that the core chooses for this processor.
    chosen = {case.implementation for case in ratios if case.operation == "handshake"}
    return pd.DataFrame(
        {
            **vars(case),
            "chosen": case.implementation in chosen,
            **median_columns("per_second", rates.get(case, ())),
            **median_columns("ratio", ratios.get(case, ())),
        }
        for case in {**rates, **ratios}
    )
