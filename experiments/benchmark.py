"""Operations per second of the primitives, and the core's ratios to AWS-LC."""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

import numpy as np
import pandas as pd

from ..testbed.binaries import installed_binaries
from ..testbed.peers.crypto_benchmark import Case, open_crypto_benchmark
from .arguments import validate_arguments
from .errors import InputError
from .statistics.estimates import percentile
from .statistics.order_statistics import MIN_SAMPLES_FOR_MEDIAN
from .values.axes import GROUPS

_REFERENCE = "aws-lc"
_MEAN = ("x25519, Ed25519", "geometric mean")
_IN_THE_MEAN = (
    ("x25519", "key generation"),
    ("x25519", "shared secret"),
    ("Ed25519", "sign"),
    ("Ed25519", "verify"),
)
_BURST_NS = 3_000_000
_MOST_ROUNDS = 10_000


@validate_arguments
def bench(*, rounds: int = 41) -> pd.DataFrame:
    """One row for each operation and implementation: its rate and its ratio to AWS-LC, with 95% intervals."""
    if not MIN_SAMPLES_FOR_MEDIAN <= rounds <= _MOST_ROUNDS:
        raise InputError(f"rounds = {rounds}: it must be from {MIN_SAMPLES_FOR_MEDIAN} to {_MOST_ROUNDS:,}")
    with open_crypto_benchmark(installed_binaries().endpoint, GROUPS) as primitives:
        return summarise(interleave(primitives.cases, rounds, lambda case: primitives.rate(case, _BURST_NS)))


def interleave(cases: Sequence[Case], rounds: int, rate: Callable[[Case], float]) -> dict[Case, list[float]]:
    """A round times each case once. Rivals follow one another in random order, and so share their noise."""
    rivals: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        rivals.setdefault((case.algorithm, case.operation), []).append(case)
    rates = {case: list[float]() for case in cases}
    draws = random.Random(1)
    for _ in range(rounds):
        for group in draws.sample(list(rivals.values()), len(rivals)):
            for case in draws.sample(group, len(group)):
                rates[case].append(rate(case))
    return rates


def summarise(rates: Mapping[Case, Sequence[float]]) -> pd.DataFrame:
    """A ratio is taken within each round, and then the median over the rounds."""
    ratios = {
        case: [
            a / b for a, b in zip(own, rates[Case(case.algorithm, case.operation, _REFERENCE)], strict=True)
        ]
        for case, own in rates.items()
        if case.implementation != _REFERENCE
    }
    for backend in dict.fromkeys(case.implementation for case in ratios):
        four = (ratios[Case(*operation, backend)] for operation in _IN_THE_MEAN)
        ratios[Case(*_MEAN, backend)] = [geometric_mean(round_) for round_ in zip(*four, strict=True)]
    # The core shakes hands on the back end that it chooses for this processor.
    chosen = {case.implementation for case in ratios if case.operation == "handshake"}
    return pd.DataFrame(
        {
            **vars(case),
            "chosen": case.implementation in chosen,
            **_median("per_second", rates.get(case, ())),
            **_median("ratio", ratios.get(case, ())),
        }
        for case in {**rates, **ratios}
    )


def _median(name: str, values: Sequence[float]) -> dict[str, float]:
    median = percentile(np.sort(values), 50)
    return {name: median.value, f"{name}_lo": median.lo, f"{name}_hi": median.hi}
