"""This module proves that the crate's formulas for adding and doubling points are the curve's published laws.

probe/src/symbolic_formulas.rs runs the crate's own code on symbolic variables, and prints what it computes.
Each proof is an identity of polynomials with integer coefficients, so it also holds modulo the field's prime.
The laws are Montgomery's formulas for x25519, and the twisted Edwards addition law for Ed25519.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import z3  # pyright: ignore[reportMissingTypeStubs]

from .bounds import MAX_GROWTH_BEFORE_CARRIES, MAX_OPERAND_GROWTH
from .symbolic import UnprovenError

Expression = int | str | list[Any]
"""An `Expression` is a computation as the probe program prints it: a number, a variable's name, or a list of
an operation and its operands."""
Polynomial = Any
"""A `Polynomial` is an arithmetic term of the solver z3, which has no type annotations."""

_untyped_z3 = cast(Any, z3)
_CURVE_COEFFICIENT_A = 486662
LADDER_INPUTS = {name: _untyped_z3.Real(name) for name in ("x1", "x2", "z2", "x3", "z3")}
_COMPLETED_POINT_INPUTS = ("e", "f", "g", "h")
"""The probe program gives these names to the four values of a `CompletedPoint` that is a formula's input."""


@dataclass(frozen=True)
class FormulaSpec:
    """A `FormulaSpec` states what a point formula of the crate must compute, and how large that may be."""

    inputs: Mapping[str, Polynomial]
    results: Sequence[Polynomial]
    runs_on_vectors: bool = False
    """If this is true, the proof also checks that no limb (piece of a field element) outgrows what the vector
    routines accept."""
    max_result_growth: int | None = 1
    """The formula's results may be this many times as large as the result of a field multiplication, so that
    the next formula can accept them. `None` sets no limit."""


def _montgomery_double(x: Polynomial, z: Polynomial) -> list[Polynomial]:
    return [(x * x - z * z) * (x * x - z * z), 4 * x * z * (x * x + _CURVE_COEFFICIENT_A * x * z + z * z)]


def expected_ladder_step(swap: bool) -> list[Polynomial]:
    x1, x2, z2, x3, z3 = LADDER_INPUTS.values()
    doubled = _montgomery_double(x3, z3) if swap else _montgomery_double(x2, z2)
    top, bottom = x2 * x3 - z2 * z3, x2 * z3 - z2 * x3
    return [*doubled, 4 * top * top, 4 * x1 * bottom * bottom]


def _completed_to_extended(completed: Sequence[Polynomial]) -> list[Polynomial]:
    e, f, g, h = completed
    return [e * f, g * h, f * g, e * h]


def _extended_coordinates(x: Polynomial, y: Polynomial, z: Polynomial) -> list[Polynomial]:
    return [x * z, y * z, z, x * y * z]


def _edwards_formula_specs() -> dict[str, FormulaSpec]:
    # The formulas' two input points are (x, y) and (2p, 2q). A precomputed point stores halves of its
    # coordinates, and the factors of two keep those halves whole. The curve's coefficient is d, and the
    # variables f, g, z and w are arbitrary denominators.
    d, f, g, x, y, z, p, q, w = _untyped_z3.Reals("d f g x y z p q w")
    inputs = {"d": d, "e": x * g, "f": f, "g": g, "h": y * f}
    inputs |= {"y-x": q - p, "y+x": q + p, "dxy": 4 * d * p * q}
    inputs |= zip(("X1", "Y1", "Z1", "T1"), _extended_coordinates(x, y, z), strict=True)
    inputs |= zip(("X2", "Y2", "Z2", "T2"), _extended_coordinates(2 * p, 2 * q, w), strict=True)

    def expected_sum(sign: int, scale: Polynomial) -> list[Polynomial]:
        """Returns the first input point plus `sign` times the second, by the Edwards addition law. The result
        is x's numerator, y's denominator, x's denominator and y's numerator, each times `scale`."""
        x2, y2 = sign * 2 * p, 2 * q
        dxxyy = d * x * x2 * y * y2
        return [scale * term for term in (x * y2 + y * x2, 1 - dxxyy, 1 + dxxyy, y * y2 + x * x2)]

    def expected_double(scale: Polynomial) -> list[Polynomial]:
        """Returns the first input point added to itself, in the form that `expected_sum` returns.

        The curve's equation gives the addition law's term d·x²·y² as y² - x² - 1. The crate's doubling
        negates both the numerator and the denominator of x, which leaves x as it is.
        """
        dxxyy = y * y - x * x - 1
        return [scale * term for term in (-2 * x * y, 1 - dxxyy, -(1 + dxxyy), y * y + x * x)]

    law, vector_law = partial(FormulaSpec, inputs), partial(FormulaSpec, inputs, runs_on_vectors=True)
    return {
        "double": law(expected_double(f * f * g * g), max_result_growth=None),
        "add": law(expected_sum(1, 2 * f * g * w), max_result_growth=None),
        "subtract": law(expected_sum(-1, 2 * f * g * w), max_result_growth=None),
        "add precomputed": vector_law(expected_sum(1, f * g), max_result_growth=MAX_OPERAND_GROWTH),
        "from precomputed": vector_law([2 * p, 1, 1, 2 * q], max_result_growth=MAX_OPERAND_GROWTH),
        "from extended": law([2 * p * w, w, w, 2 * q * w]),
        "to extended": vector_law(_extended_coordinates(x, y, f * g)),
        "negate": law(_extended_coordinates(-2 * p, 2 * q, w), max_result_growth=None),
        "simd double": vector_law(_completed_to_extended(expected_double(z * z))),
        "simd add": vector_law(_completed_to_extended(expected_sum(1, 2 * z * w))),
        "simd subtract": vector_law(_completed_to_extended(expected_sum(-1, 2 * z * w))),
    }


CURVE_LAWS = {
    "ladder step": FormulaSpec(LADDER_INPUTS, expected_ladder_step(swap=False)),
    "swapped ladder step": FormulaSpec(LADDER_INPUTS, expected_ladder_step(swap=True)),
    "montgomery double": FormulaSpec(LADDER_INPUTS, expected_ladder_step(swap=False)[:2]),
    **_edwards_formula_specs(),
}


def prove_formula(name: str, results: Sequence[Expression]) -> None:
    law = CURVE_LAWS[name]
    prove_equal([_to_polynomial(result, law.inputs) for result in results], law.results)
    growth = max(_limb_growth(result, law.runs_on_vectors) for result in results)
    if law.max_result_growth and growth > law.max_result_growth:
        raise UnprovenError("a result can be too large")


def variables(names: str) -> list[Polynomial]:
    return _untyped_z3.Reals(names)


def prove_equal(actual: Sequence[Polynomial], expected: Sequence[Polynomial]) -> None:
    zero = _untyped_z3.RealVal(0)
    mismatches = [
        _untyped_z3.simplify(zero + a - b, som=True) != 0 for a, b in zip(actual, expected, strict=True)
    ]
    solver = _untyped_z3.SolverFor("QF_NRA")
    solver.add(_untyped_z3.Or(mismatches))
    if str(solver.check()) != "unsat":
        raise UnprovenError("the formula is not the law that it should be")


def _to_polynomial(expression: Expression, inputs: Mapping[str, Polynomial]) -> Polynomial:
    if not isinstance(expression, list):
        return inputs[expression] if isinstance(expression, str) else _untyped_z3.RealVal(expression)
    a, b = (_to_polynomial(operand, inputs) for operand in (expression[1], expression[-1]))
    return {"add": a + b, "sub": a - b, "mul": a * b, "tight": a, "carry": a}[expression[0]]


def _limb_growth(expression: Expression, runs_on_vectors: bool) -> int:
    """Returns how many times as large as the result of a field multiplication the expression's limbs (pieces)
    can be. Raises `UnprovenError` if any operation in the expression can get an operand that is too large."""
    if not isinstance(expression, list):
        return MAX_OPERAND_GROWTH if expression in _COMPLETED_POINT_INPUTS else int(expression != 0)
    operation = expression[0]
    a, b = (_limb_growth(operand, runs_on_vectors) for operand in (expression[1], expression[-1]))
    # A vector subtraction first adds a multiple of the prime, which is only enough to subtract a value as
    # small as a product. "tight" marks an operand of
    # `sum_and_diff`, which must be as small as a product on every back end.
    growth, operands_fit = {
        "add": (a + b, True),
        "sub": (a + 2, b <= 1),
        "mul": (1, max(a, b) <= MAX_OPERAND_GROWTH),
        "carry": (1, a <= MAX_GROWTH_BEFORE_CARRIES),
        "tight": (a, a <= 1),
    }[operation]
    if not operands_fit and (runs_on_vectors or operation == "tight"):
        raise UnprovenError(f"an operand of {operation} can be too large")
    return growth
