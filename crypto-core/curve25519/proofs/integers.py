"""Unbounded integers, as sums of unknowns, and what is known of them.

z3 cannot multiply 256-bit vectors in any useful time. Here a word is an integer, a carry is an unknown
with `low + 2^64 · carry = sum`, and the product of two words is an unknown with only its range. All that
is left for z3 is then linear. It works over the reals, where it always ends quickly: what holds of all reals
holds of the integers among them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import gcd
from typing import Any, cast

import z3  # pyright: ignore[reportMissingTypeStubs]

ONE = 0
"""The unknown that stands for the constant 1."""

Key = frozenset[tuple[int, int]]


class UnprovenError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Integer:
    terms: Mapping[int, int]
    """Each unknown's coefficient, none of them zero."""
    least: int
    most: int

    @property
    def key(self) -> Key:
        return frozenset(self.terms.items())

    @property
    def known(self) -> int | None:
        return self.terms.get(ONE, 0) if self.terms.keys() <= {ONE} else None

    def __add__(self, other: "Integer | int") -> "Integer":
        other = constant(other) if isinstance(other, int) else other
        terms = dict(self.terms)
        for unknown, coefficient in other.terms.items():
            terms[unknown] = terms.get(unknown, 0) + coefficient
        return Integer(
            {u: c for u, c in terms.items() if c}, self.least + other.least, self.most + other.most
        )

    def __sub__(self, other: "Integer | int") -> "Integer":
        return self + other * -1

    def __mul__(self, factor: int) -> "Integer":
        ends = (self.least * factor, self.most * factor)
        return Integer({u: c * factor for u, c in self.terms.items() if factor}, min(ends), max(ends))

    def __str__(self) -> str:
        return "(+ 0 " + " ".join(f"(* {_number(c)} u{u})" for u, c in self.terms.items()) + ")"


def constant(value: int) -> Integer:
    return Integer({ONE: value} if value else {}, value, value)


def total(parts: Iterable[Integer]) -> Integer:
    return sum(parts, constant(0))


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Facts:
    """The unknowns of one run through a routine, and the linear facts that hold of them."""

    def __init__(self, decisions: Iterable[int] = ()) -> None:
        self.ranges = [(1, 1)]
        self.bounded: list[tuple[Integer, int, int]] = []
        self.products: dict[frozenset[Key], tuple[Integer, Integer, Integer]] = {}
        """The two factors and their product."""
        self.decisions = list(decisions)
        """The value of each bit that the run has had to split cases on."""
        self._decided: dict[Key, int] = {}
        self._splits: dict[tuple[Key, int], tuple[Integer, Integer]] = {}
        self._cut_from: dict[Key, tuple[Integer, int]] = {}
        self._solver: Any = None
        self._told = (1, 0)

    def unknown(self, least: int, most: int) -> Integer:
        self.ranges.append((least, most))
        return Integer({len(self.ranges) - 1: 1}, least, most)

    def assume(self, value: Integer, least: int, most: int) -> None:
        self.bounded.append((value, least, most))

    def split(self, value: Integer, bits: int) -> tuple[Integer, Integer]:
        """The remainder and the quotient by 2^bits."""
        if value.least >> bits == value.most >> bits:
            return value - (value.least >> bits << bits), constant(value.least >> bits)
        if (value.key, bits) not in self._splits:
            high = self._quotient(value, bits)
            low = Integer((value - high * 2**bits).terms, 0, 2**bits - 1)
            self.assume(low, low.least, low.most)
            self._splits[value.key, bits] = low, high
            self._cut_from[low.key] = value, bits
        return self._splits[value.key, bits]

    def low_bits(self, value: Integer, bits: int) -> Integer:
        """The low bits of a value's low bits are its own."""
        whole, kept = self._cut_from.get(value.key, (value, 0))
        return self.split(whole if kept >= bits else value, bits)[0]

    def join(self, low: Integer, high: Integer, bits: int) -> Integer:
        assert 0 <= low.least <= low.most < 2**bits
        value = low + high * 2**bits
        self._splits[value.key, bits] = low, high
        return value

    def multiply(self, a: Integer, b: Integer) -> Integer:
        """Neither is negative."""
        if a.known is not None:
            return b * a.known
        if b.known is not None:
            return a * b.known
        (a, times_a), (b, times_b) = _primitive(a), _primitive(b)
        pair = frozenset((a.key, b.key))
        if pair not in self.products:
            self.products[pair] = a, b, self._product(a, b)
        return self.products[pair][2] * (times_a * times_b)

    def choose(self, bit: Integer, if_set: Integer, if_clear: Integer) -> Integer:
        """Goes on with one case of the bit. z3 is far slower to split the cases itself."""
        return if_set if self._decide(bit) else if_clear

    def value_of(self, value: Integer) -> int | None:
        """Its least or its greatest value, if z3 proves that it has no other."""
        for candidate in (value.least, value.most):
            if self.always_within(value, candidate, candidate):
                self.assume(value, candidate, candidate)
                return candidate
        return None

    def always_within(self, value: Integer, least: int, most: int) -> bool:
        """Whether z3 proves it."""
        if value.known is not None:
            return least <= value.known <= most
        escapes = [f"(<= {value} {_number(least - 1)})", f"(>= {value} {_number(most + 1)})"]
        return not any(map(self._possible, escapes))

    def _possible(self, statement: str) -> bool:
        if self._solver is None:
            self._solver = cast(Any, z3).SimpleSolver()
            self._solver.from_string("(define-fun u0 () Real 1.0)")
        unknowns, facts = self._told
        self._told = len(self.ranges), len(self.bounded)
        self._solver.from_string(
            "".join(
                f"(declare-const u{u} Real) (assert (<= {_number(least)} u{u} {_number(most)}))"
                for u, (least, most) in enumerate(self.ranges[unknowns:], unknowns)
            )
            + "".join(
                f"(assert (<= {_number(least)} {value} {_number(most)}))"
                for value, least, most in self.bounded[facts:]
            )
        )
        self._solver.push()
        self._solver.from_string(f"(assert {statement})")
        verdict = str(self._solver.check())
        self._solver.pop()
        return verdict != "unsat"

    def _quotient(self, value: Integer, bits: int) -> Integer:
        return self.unknown(value.least >> bits, value.most >> bits)

    def _product(self, a: Integer, b: Integer) -> Integer:
        return self.unknown(0, a.most * b.most)

    def _decide(self, bit: Integer) -> int:
        if bit.known is not None:
            return bit.known
        if bit.key not in self._decided:
            if len(self._decided) == len(self.decisions):
                self.decisions.append(0)
            value = self._decided[bit.key] = self.decisions[len(self._decided)]
            self.assume(bit, value, value)
        return self._decided[bit.key]


def _primitive(value: Integer) -> tuple[Integer, int]:
    """Without the factor that all its coefficients share, and that factor."""
    factor = gcd(*value.terms.values())
    return Integer({u: c // factor for u, c in value.terms.items()}, 0, value.most // factor), factor
