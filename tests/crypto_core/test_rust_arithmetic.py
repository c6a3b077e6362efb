"""These tests check the arithmetic that is written in Rust, which no proof covers, against Python's."""

import random

import pytest
from probes import run_requests
from reference_curve import BASE_POINT, FIELD_PRIME, GROUP_ORDER, edge_values, encode_point, multiply_point

from proofs.bounds import MAX_PRODUCT

RNG = random.Random(1)
EDGE_VALUES = edge_values(RNG, 2000)
EDGE_VALUE_PAIRS = [(RNG.choice(EDGE_VALUES), RNG.choice(EDGE_VALUES)) for _ in range(10_000)]
EDGE_VALUE_PAIRS += [(a, b) for a in EDGE_VALUES[:70] for b in EDGE_VALUES[:70]]


def run_operation(operation, arguments):
    """Runs an operation of the portable back end on each tuple of arguments, and returns each reply as a list
    of 256-bit integers."""
    return [
        [int.from_bytes(reply[i : i + 32], "little") for i in range(0, len(reply), 32)]
        for reply in run_requests("portable", [(operation, *each) for each in arguments])
    ]


@pytest.mark.parametrize(
    ("operation", "expected", "maximum"),
    [
        ("add", lambda a, b: a + b, 2**256),
        ("sub", lambda a, b: a - b, 2**256),
        ("mul", lambda a, b: a * b, MAX_PRODUCT),
        ("mul_a24_add", lambda a, b: a * 121665 + b, MAX_PRODUCT),
    ],
    ids=["add", "sub", "mul", "mul_a24_add"],
)
def test_the_portable_field_keeps_the_assemblys_contracts(operation, expected, maximum):
    for pair, (result,) in zip(EDGE_VALUE_PAIRS, run_operation(operation, EDGE_VALUE_PAIRS), strict=True):
        assert (result % FIELD_PRIME, result <= maximum) == (expected(*pair) % FIELD_PRIME, True), pair


def test_field_elements_are_reduced_and_inverted_correctly():
    values = [(value,) for value in EDGE_VALUES + [2**bits for bits in range(256)]]
    assert run_operation("fully_reduced", values) == [[value % FIELD_PRIME] for (value,) in values]
    assert run_operation("inverse", values) == [
        [pow(value, -1, FIELD_PRIME) if value % FIELD_PRIME else 0] for (value,) in values
    ]


def test_scalars_are_reduced_and_multiplied_modulo_the_group_order():
    assert run_operation("from_digest", EDGE_VALUE_PAIRS) == [
        [(low + (high << 256)) % GROUP_ORDER] for low, high in EDGE_VALUE_PAIRS
    ]
    triples = [(a % GROUP_ORDER, b, (a - b) % GROUP_ORDER) for a, b in EDGE_VALUE_PAIRS]
    assert run_operation("mul_add", triples) == [[(a * b + c) % GROUP_ORDER] for a, b, c in triples]


def test_a_scalars_fraction_is_exact_on_the_whole_group_and_has_an_odd_denominator():
    values = [(value % GROUP_ORDER,) for value in EDGE_VALUES + [8 * GROUP_ORDER // n for n in range(9, 200)]]
    for (value,), (numerator, denominator, negative) in zip(
        values, run_operation("to_fraction", values), strict=True
    ):
        assert (value * denominator * (-1) ** negative - numerator) % (8 * GROUP_ORDER) == 0
        assert (denominator % 2, denominator < 2**128, numerator < 2**255) == (1, True, True)


def test_point_multiples_are_right_for_scalars_of_any_length():
    scalars = [value % 2**255 for value in EDGE_VALUES[:400]]
    rng = random.Random(2)
    cases = [[rng.choice(scalars) for _ in range(5)] for _ in range(1000)]
    combined_scalars = [((s - u * a - v * b) % GROUP_ORDER,) for s, u, v, a, b in cases]
    assert run_operation("multiscalar_mul", cases) == run_operation("mul_base_point", combined_scalars)
    edge_scalars = [0, 1, 16, 17, GROUP_ORDER - 1, GROUP_ORDER, 2**255 - 1]
    assert run_requests("portable", [("mul_base_point", scalar) for scalar in edge_scalars]) == [
        encode_point(multiply_point(s, BASE_POINT)) for s in edge_scalars
    ]
