"""The arithmetic that is in Rust, and so not proven, against Python's integers."""

import random

import pytest
from curve import BASE, L, P, edges, encode, times
from probes import ask

from proofs.bounds import TIGHT

DRAWS = random.Random(1)
VALUES = edges(DRAWS, 2000)
PAIRS = [(DRAWS.choice(VALUES), DRAWS.choice(VALUES)) for _ in range(10_000)]
PAIRS += [(a, b) for a in VALUES[:70] for b in VALUES[:70]]


def numbers(operation, arguments):
    """Each answer as its list of numbers."""
    return [
        [int.from_bytes(answer[i : i + 32], "little") for i in range(0, len(answer), 32)]
        for answer in ask("portable", [(operation, *each) for each in arguments])
    ]


@pytest.mark.parametrize(
    ("operation", "expected", "most"),
    [
        ("add", lambda a, b: a + b, 2**256),
        ("sub", lambda a, b: a - b, 2**256),
        ("mul", lambda a, b: a * b, TIGHT),
        ("times_a24_plus", lambda a, b: a * 121665 + b, TIGHT),
    ],
)
def test_the_portable_field_keeps_the_assemblys_contracts(operation, expected, most):
    for pair, (result,) in zip(PAIRS, numbers(operation, PAIRS), strict=True):
        assert (result % P, result <= most) == (expected(*pair) % P, True), pair


def test_values_reduce_and_invert():
    values = [(value,) for value in VALUES + [2**bits for bits in range(256)]]
    assert numbers("canonical", values) == [[value % P] for (value,) in values]
    assert numbers("inverse", values) == [[pow(value, -1, P) if value % P else 0] for (value,) in values]


def test_scalars_reduce_and_multiply():
    assert numbers("from_digest", PAIRS) == [[(low + (high << 256)) % L] for low, high in PAIRS]
    triples = [(a % L, b, (a - b) % L) for a, b in PAIRS]
    assert numbers("mul_add", triples) == [[(a * b + c) % L] for a, b, c in triples]


def test_a_scalars_fraction_is_exact_on_the_whole_group_and_has_an_odd_denominator():
    values = [(value % L,) for value in VALUES + [8 * L // n for n in range(9, 200)]]
    for (value,), (numerator, denominator, negative) in zip(
        values, numbers("as_fraction", values), strict=True
    ):
        assert (value * denominator * (-1) ** negative - numerator) % (8 * L) == 0
        assert (denominator % 2, denominator < 2**128, numerator < 2**255) == (1, True, True)


def test_multiples_are_right_for_scalars_of_any_length():
    scalars = [value % 2**255 for value in VALUES[:400]]
    draws = random.Random(2)
    cases = [[draws.choice(scalars) for _ in range(5)] for _ in range(1000)]
    plain = [((s - u * a - v * b) % L,) for s, u, v, a, b in cases]
    assert numbers("base_less", cases) == numbers("base", plain)
    few = [0, 1, 16, 17, L - 1, L, 2**255 - 1]
    assert ask("portable", [("base", scalar) for scalar in few]) == [encode(times(s, BASE)) for s in few]
