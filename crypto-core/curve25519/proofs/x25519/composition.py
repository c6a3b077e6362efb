"""This module proves that the routines' contracts, one after another, compute x25519.

Values are polynomials here, and no instruction is read. Each contract must find its inputs where an earlier
one has left them, and within its bounds. The ladder's loop and the inversion's rounds are followed by
induction.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..bounds import FIELD_PRIME
from ..contracts import RoutineContract
from ..field_element_layouts import Layout
from ..formulas import LADDER_INPUTS, Polynomial, expected_ladder_step, prove_equal, variables
from ..symbolic import UnprovenError
from . import conversions, inverse
from .frame import Call, slot
from .ladder_step import step_contracts


class _KnownValues:
    """`_KnownValues` holds what the contracts so far have promised of the frame and the registers."""

    def __init__(self, values: Mapping[Layout, Polynomial]) -> None:
        self.values = dict(values)

    def __getitem__(self, layout: Layout) -> Polynomial:
        for stored, value in self.values.items():
            if layout.accepts(stored):
                return value
        raise UnprovenError(f"nothing within the bounds has been left at {layout.locations[0]}")

    def apply(self, contracts: Iterable[RoutineContract]) -> "_KnownValues":
        for contract in contracts:
            named = {name: self[layout] for name, layout in contract.inputs.items()}
            self.values = {
                kept: v for kept, v in self.values.items() if contract.writable.isdisjoint(kept.locations)
            }
            for layout, formula in contract.results.items():
                value = formula(named) / 2**layout.dropped_bits if layout.dropped_bits else formula(named)
                self.values[layout] = value
                if layout in contract.intermediates:
                    named[contract.intermediates[layout]] = value
        return self

    def call(self, calls: Iterable[Call]) -> "_KnownValues":
        return self.apply(call.contract for call in calls)

    def prove(self, expected: Mapping[Layout, Polynomial]) -> None:
        prove_equal([self[layout] for layout in expected], list(expected.values()))


def prove_ladder(kind: str) -> None:
    """Proves that the steps are RFC 7748's from its first points on, and that x2 / z2 ends up as C / D."""
    x1, *points = LADDER_INPUTS.values()

    def between_steps(
        x2: Polynomial, z2: Polynomial, x3: Polynomial, z3: Polynomial
    ) -> dict[Layout, Polynomial]:
        values = {"A": x2 + z2, "B": x2 - z2, "C": x3 + z3, "D": x3 - z3, "X1": x1}
        return {
            layout: values.get(name, 1) for name, layout in step_contracts(kind, swap=False)[0].inputs.items()
        }

    _KnownValues({conversions.PUBLIC_KEY: x1}).call(conversions.calls_before_steps(kind)).prove(
        between_steps(1, 0, x1, 1)
    )
    for swap in (False, True):
        after = _KnownValues(between_steps(*points)).apply(step_contracts(kind, swap))
        after.prove(between_steps(*expected_ladder_step(swap)))
    ended = _KnownValues(between_steps(*points)).call(conversions.calls_after_steps(kind))
    ended.prove({slot("C"): 2 * points[0], slot("D"): 2 * points[1]})


def prove_division() -> None:
    """Proves that the inversion's rounds are divsteps from (1/2, p, D mod p), and that C / D is then encoded.

    Every round takes (f, g) to T·(f, g) / 2^60 and (d, e) to T·(d, e), where T is its transition matrix. So
    after n divsteps, D·(d, e) is 2^(n - 600)·(f, g) modulo p. After all 600, g is 0 and f is ±1, which makes
    ±d the inverse.
    """
    numerator, x, zeta, f, g, d, e = variables("numerator x zeta f g d e")

    def between_rounds(rounds: int, *values: Polynomial) -> dict[Layout, Polynomial]:
        layouts = inverse.ZETA, *inverse.f_and_g(rounds).values(), *inverse.D_AND_E.values(), slot("C")
        return dict(zip(layouts, (*values, numerator), strict=True))

    started = _KnownValues({slot("C"): numerator, slot("D"): x}).call([inverse.START])
    # The remainder that g holds is the exact number with which the divsteps start.
    exact_g = replace(inverse.REDUCED_G, modulus=0, maximum=None)
    started.values[exact_g] = started.values.pop(inverse.REDUCED_G)
    started.prove(between_rounds(0, -1, FIELD_PRIME, x, 0, inverse.FIRST_E))

    for rounds in range(inverse.ROUNDS):
        known = _KnownValues(between_rounds(rounds, zeta, f, g, d, e))
        next_zeta, integers, residues = zeta, [f, g], [d, e]
        for call in inverse.round_calls(rounds):
            if is_batch := "divsteps" in call.name:
                known.prove(
                    {inverse.ZETA: next_zeta, **dict(zip(inverse.LOW_WORDS.values(), integers, strict=True))}
                )
            known.call([call])
            if is_batch:
                u, v, q, r, next_zeta = (
                    known[layout] for layout in (*inverse.BATCH_MATRIX.values(), inverse.ZETA)
                )
                integers, residues = ([u * a + v * b, q * a + r * b] for a, b in (integers, residues))
        halved = (each / 2**inverse.ROUND_STEPS for each in integers)
        known.prove(between_rounds(rounds + 1, next_zeta, *halved, *residues))

    for sign in (1, -1):
        last = inverse.end(sign)
        # The last round's f has one sign or the other.
        any_f = inverse.f_and_g(inverse.ROUNDS)["f"]
        *limbs, (least, most) = any_f.ranges
        signed_f = replace(any_f, ranges=(*limbs, (0, most) if sign > 0 else (least, -1)))
        known = _KnownValues({slot("C"): numerator, signed_f: f, inverse.D_AND_E["d"]: d})
        known.call([last, conversions.ENCODE]).prove({conversions.SHARED_SECRET: numerator * d * sign})
