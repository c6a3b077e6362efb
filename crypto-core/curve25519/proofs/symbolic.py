"""This module writes the values in a routine as linear sums of unknowns, and asks the solver z3 about them.

z3 cannot reason about products of 256-bit vectors in any useful time. So a machine word is modelled as an
unbounded integer. A carry is a new unknown with `low + 2^64 · carry = sum`, and the product of two words is a
new unknown of which only the range is known. Every question that is left for z3 is then linear. z3 answers
over the real numbers, where it always ends quickly, and what holds for all reals holds for the integers too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Any, cast

import z3  # pyright: ignore[reportMissingTypeStubs]

CONSTANT_TERM = 0
"""Unknowns are numbered, and the unknown with this number always equals 1. Its coefficient is therefore the
constant term of a sum."""

TermsKey = frozenset[tuple[int, int]]
"""A `TermsKey` is a hashable copy of the terms of a `SymbolicInt`, by which equal sums are recognised."""


class UnprovenError(Exception):
    """An `UnprovenError` reports that a proof failed, and why."""


@dataclass(frozen=True, eq=False)
class SymbolicInt:
    """A `SymbolicInt` is an integer written as a linear sum of unknowns, with bounds on its value."""

    terms: Mapping[int, int]
    """This mapping takes the number of each unknown in the sum to its coefficient, which is never zero."""
    minimum: int
    maximum: int

    @cached_property
    def hashable_terms(self) -> TermsKey:
        return frozenset(self.terms.items())

    @property
    def constant_value(self) -> int | None:
        """Returns the integer's value if that depends on no unknown, and otherwise `None`."""
        return self.terms.get(CONSTANT_TERM, 0) if self.terms.keys() <= {CONSTANT_TERM} else None

    @cached_property
    def common_factor(self) -> int:
        return gcd(*self.terms.values()) or 1

    def divided_by(self, factor: int) -> "SymbolicInt":
        """The factor must divide every coefficient."""
        if factor == 1:
            return self
        return SymbolicInt(
            {u: c // factor for u, c in self.terms.items()},
            -(-self.minimum // factor),
            self.maximum // factor,
        )

    def __add__(self, other: "SymbolicInt | int") -> "SymbolicInt":
        other = constant(other) if isinstance(other, int) else other
        terms = dict(self.terms)
        for unknown, coefficient in other.terms.items():
            terms[unknown] = terms.get(unknown, 0) + coefficient
        nonzero_terms = {unknown: coefficient for unknown, coefficient in terms.items() if coefficient}
        return SymbolicInt(nonzero_terms, self.minimum + other.minimum, self.maximum + other.maximum)

    def __sub__(self, other: "SymbolicInt | int") -> "SymbolicInt":
        return self + other * -1

    def __mul__(self, factor: int) -> "SymbolicInt":
        bounds = sorted((self.minimum * factor, self.maximum * factor))
        return SymbolicInt({u: c * factor for u, c in self.terms.items() if factor}, *bounds)

    def __str__(self) -> str:
        """Formats the sum in SMT-LIB, the input language of the solver z3."""
        return "(+ 0 " + " ".join(f"(* {_smt_number(c)} u{u})" for u, c in self.terms.items()) + ")"


def constant(value: int) -> SymbolicInt:
    return SymbolicInt({CONSTANT_TERM: value} if value else {}, value, value)


def _smt_number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _smt_assert_between(term: SymbolicInt | str, minimum: int, maximum: int) -> str:
    return f"(assert (<= {_smt_number(minimum)} {term} {_smt_number(maximum)}))"


class Constraints:
    """A `Constraints` holds the unknowns of one symbolic run through a routine, and what is known of them."""

    def __init__(self, case_bits: Iterable[int] = ()) -> None:
        self.unknown_ranges = [(1, 1)]
        self.assumptions: list[tuple[SymbolicInt, int, int]] = []
        """Each assumption is a value, its minimum and its maximum."""
        self.products: dict[frozenset[TermsKey], tuple[SymbolicInt, SymbolicInt, SymbolicInt]] = {}
        """Each entry holds two factors and the unknown that stands for their product."""
        self.case_bits = list(case_bits)
        """A conditional move splits a proof into two cases. This list holds the value that the run assumes
        for each condition, in the order in which the conditions are met."""
        self._assumed_conditions: dict[TermsKey, int] = {}
        self._split_cache: dict[tuple[TermsKey, int], tuple[SymbolicInt, SymbolicInt]] = {}
        self._remainder_sources: dict[TermsKey, tuple[SymbolicInt, int]] = {}
        self._summands: dict[TermsKey, tuple[SymbolicInt, SymbolicInt]] = {}
        self._solver: Any = None
        self._counts_sent_to_solver = (1, 0)

    def new_unknown(self, minimum: int, maximum: int) -> SymbolicInt:
        self.unknown_ranges.append((minimum, maximum))
        return SymbolicInt({len(self.unknown_ranges) - 1: 1}, minimum, maximum)

    def assume_between(self, value: SymbolicInt, minimum: int, maximum: int) -> None:
        self.assumptions.append((value, minimum, maximum))

    def split_at_bit(self, value: SymbolicInt, bits: int) -> tuple[SymbolicInt, SymbolicInt]:
        """Returns the remainder and the quotient of the value divided by 2^bits."""
        if value.minimum >> bits == value.maximum >> bits:
            return value - (value.minimum >> bits << bits), constant(value.minimum >> bits)
        if (value.hashable_terms, bits) not in self._split_cache:
            high = self._new_quotient(value, bits)
            low = SymbolicInt((value - high * 2**bits).terms, 0, 2**bits - 1)
            self.assume_between(low, low.minimum, low.maximum)
            self._split_cache[value.hashable_terms, bits] = low, high
            self._remainder_sources[low.hashable_terms] = value, bits
        return self._split_cache[value.hashable_terms, bits]

    def as_signed_word(self, value: SymbolicInt) -> SymbolicInt:
        """Returns the number from -2^63 to 2^63 - 1 that equals the value modulo 2^64."""
        return self.split_at_bit(value + 2**63, 64)[0] - 2**63

    def tightened(self, value: SymbolicInt) -> SymbolicInt:
        """Narrows a value's bounds to what its unknowns' ranges allow, which helps once terms have
        cancelled."""
        ends = [sorted(c * end for end in self.unknown_ranges[u]) for u, c in value.terms.items()]
        low, high = (sum(each[side] for each in ends) for side in (0, 1))
        return SymbolicInt(value.terms, max(low, value.minimum), min(high, value.maximum))

    def distributed_sum(self, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
        """Returns a + b, and has `multiply` expand its products, as Karatsuba's method needs."""
        (total, factor), parts = _divide_out_common_factor(a + b), (a, b)
        if (
            all(part.constant_value is None and part.common_factor % factor == 0 for part in parts)
            and a.terms.keys() != b.terms.keys()
        ):
            self._summands.setdefault(total.hashable_terms, (a.divided_by(factor), b.divided_by(factor)))
        return a + b

    def low_bits(self, value: SymbolicInt, bits: int) -> SymbolicInt:
        """Returns the value modulo 2^bits.

        If the value is itself the low part of a wider value, the bits are taken from that wider value. The
        result then shares its unknowns with any other split of the wider value at the same bit.
        """
        source, kept_bits = self._remainder_sources.get(value.hashable_terms, (value, 0))
        return self.split_at_bit(source if kept_bits >= bits else value, bits)[0]

    def join_at_bit(self, low: SymbolicInt, high: SymbolicInt, bits: int) -> SymbolicInt:
        """Returns low + high · 2^bits, and records that splitting the result gives those two parts back."""
        assert 0 <= low.minimum <= low.maximum < 2**bits
        value = low + high * 2**bits
        self._split_cache[value.hashable_terms, bits] = low, high
        return value

    def multiply(self, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
        """Returns the product of two values. The same factors always give the same unknown."""
        if a.constant_value is not None:
            return b * a.constant_value
        if b.constant_value is not None:
            return a * b.constant_value
        (a, a_scale), (b, b_scale) = _divide_out_common_factor(a), _divide_out_common_factor(b)
        for factor, other in ((a, b), (b, a)):
            if parts := self._summands.get(factor.hashable_terms):
                return (self.multiply(parts[0], other) + self.multiply(parts[1], other)) * (a_scale * b_scale)
        pair = frozenset((a.hashable_terms, b.hashable_terms))
        if pair not in self.products:
            self.products[pair] = a, b, self._new_product(a, b)
        return self.products[pair][2] * (a_scale * b_scale)

    def select_by_bit(
        self, condition: SymbolicInt, if_set: SymbolicInt, if_clear: SymbolicInt
    ) -> SymbolicInt:
        """Returns one of two values, by assuming one value of the condition bit for the rest of this run.

        The prover makes another run for the other value. The solver z3 is far slower to split cases itself.
        """
        return if_set if self._assume_condition(condition) else if_clear

    def prove_constant(self, unknown: int) -> int | None:
        """Returns an unknown's minimum or maximum if the solver z3 proves that the unknown always has that
        value. Returns `None` otherwise."""
        value = SymbolicInt({unknown: 1}, *self.unknown_ranges[unknown])
        for candidate in (value.minimum, value.maximum):
            if self.is_provably_between(value, candidate, candidate):
                self.assume_between(value, candidate, candidate)
                return candidate
        return None

    def is_provably_between(self, value: SymbolicInt, minimum: int, maximum: int) -> bool:
        if value.constant_value is not None:
            return minimum <= value.constant_value <= maximum
        violations = [f"(<= {value} {_smt_number(minimum - 1)})", f"(>= {value} {_smt_number(maximum + 1)})"]
        return not any(map(self._may_be_satisfiable, violations))

    def is_contradictory(self) -> bool:
        return not self._may_be_satisfiable("true")

    def _may_be_satisfiable(self, statement: str) -> bool:
        if self._solver is None:
            self._solver = cast(Any, z3).SimpleSolver()
            self._solver.from_string("(define-fun u0 () Real 1.0)")
        sent_unknowns, sent_assumptions = self._counts_sent_to_solver
        self._counts_sent_to_solver = len(self.unknown_ranges), len(self.assumptions)
        unknowns = enumerate(self.unknown_ranges[sent_unknowns:], sent_unknowns)
        script = [f"(declare-const u{u} Real) {_smt_assert_between(f'u{u}', *ends)}" for u, ends in unknowns]
        script += [_smt_assert_between(*assumption) for assumption in self.assumptions[sent_assumptions:]]
        self._solver.from_string("".join(script))
        self._solver.push()
        self._solver.from_string(f"(assert {statement})")
        verdict = str(self._solver.check())
        self._solver.pop()
        return verdict != "unsat"

    def _new_quotient(self, value: SymbolicInt, bits: int) -> SymbolicInt:
        return self.new_unknown(value.minimum >> bits, value.maximum >> bits)

    def _new_product(self, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
        corners = [x * y for x in (a.minimum, a.maximum) for y in (b.minimum, b.maximum)]
        return self.new_unknown(min(corners), max(corners))

    def _assume_condition(self, condition: SymbolicInt) -> int:
        if condition.constant_value is not None:
            return condition.constant_value
        assumed = self._assumed_conditions
        if condition.hashable_terms not in assumed:
            if len(assumed) == len(self.case_bits):
                self.case_bits.append(0)
            bit = assumed[condition.hashable_terms] = self.case_bits[len(assumed)]
            self.assume_between(condition, bit, bit)
        return assumed[condition.hashable_terms]


def _divide_out_common_factor(value: SymbolicInt) -> tuple[SymbolicInt, int]:
    """Returns the value divided by the greatest common divisor of its coefficients, and that divisor."""
    return value.divided_by(value.common_factor), value.common_factor
