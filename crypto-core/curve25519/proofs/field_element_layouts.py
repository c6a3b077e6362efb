"""This module describes where a number is stored in a CPU, and how its pieces add up to its value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from .bounds import FIELD_PRIME
from .disassembly import Location, MemoryOperand
from .machine import SymbolicCpu
from .symbolic import Constraints, SymbolicInt, constant


@dataclass(frozen=True)
class LimbSum:
    """A `LimbSum` is a large number written as a sum of limbs (pieces), each times its place value.

    The class has the operators +, - and *, so that a routine's contract can simply say `a * b`.
    """

    constraints: Constraints
    weighted_limbs: tuple[tuple[int, SymbolicInt], ...]

    @property
    def value(self) -> SymbolicInt:
        return sum((limb * weight for weight, limb in self.weighted_limbs), constant(0))

    def __add__(self, other: "LimbSum | int") -> "LimbSum":
        added = ((other, constant(1)),) if isinstance(other, int) else other.weighted_limbs
        return LimbSum(self.constraints, self.weighted_limbs + added)

    def __sub__(self, other: "LimbSum | int") -> "LimbSum":
        return self + other * -1

    def __mul__(self, other: "LimbSum | int") -> "LimbSum":
        factors = ((other, constant(1)),) if isinstance(other, int) else other.weighted_limbs
        terms = ((v * w, self.constraints.multiply(a, b)) for v, a in self.weighted_limbs for w, b in factors)
        return LimbSum(self.constraints, tuple(terms))


@dataclass(frozen=True)
class WordLayout:
    """A `WordLayout` is the place of a field element that is stored as four 64-bit words, in registers or in
    memory, together with the largest value that the element may have."""

    locations: tuple[Location, ...]
    maximum: int
    modulus: int = FIELD_PRIME
    dropped_bits: int = 0

    def accepts(self, other: "Layout") -> bool:
        """Tells whether whatever has the other layout has this one too."""
        return (
            isinstance(other, WordLayout)
            and replace(other, maximum=self.maximum) == self
            and other.maximum <= self.maximum
        )

    def fill_with_unknowns(self, cpu: SymbolicCpu) -> None:
        for location in self.locations:
            cpu.write(location, cpu.constraints.new_unknown(0, 2**64 - 1))
        cpu.constraints.assume_between(self.read(cpu).value, 0, self.maximum)

    def read(self, cpu: SymbolicCpu) -> LimbSum:
        return LimbSum(cpu.constraints, tuple((2 ** (64 * i), cpu.read(self.locations[i])) for i in range(4)))

    def is_within_bounds(self, cpu: SymbolicCpu) -> bool:
        return cpu.constraints.is_provably_between(self.read(cpu).value, 0, self.maximum)


@dataclass(frozen=True)
class LimbLayout:
    """A `LimbLayout` is the place of a number that is stored as limbs (pieces), each within a range of its
    own. If there are twice as many limbs as locations, each word holds two."""

    locations: tuple[Location, ...]
    widths: tuple[int, ...]
    ranges: tuple[tuple[int, int], ...]
    modulus: int = FIELD_PRIME
    """The stored number need only be right modulo this. With 0 it must be exact."""
    dropped_bits: int = 0
    """An exact result is its formula divided by 2 to this power, and rounded down."""
    maximum: int | None = None
    """The whole number is at most this, where that says more than the limbs' ranges do."""

    def accepts(self, other: "Layout") -> bool:
        return (
            isinstance(other, LimbLayout)
            and replace(other, ranges=self.ranges, dropped_bits=self.dropped_bits) == self
            and self._contains(other.ranges)
        )

    def fill_with_unknowns(self, cpu: SymbolicCpu) -> None:
        words = [
            constant(low) if low == high else cpu.constraints.new_unknown(low, high)
            for low, high in self.ranges
        ]
        if len(words) > len(self.locations):
            words = [
                cpu.constraints.join_at_bit(*pair, 32) for pair in zip(words[::2], words[1::2], strict=True)
            ]
        for location, word in zip(self.locations, words, strict=True):
            cpu.write(location, word)

    def read(self, cpu: SymbolicCpu) -> LimbSum:
        if len(self.widths) > len(self.locations):
            limbs = [
                limb for word in self.locations for limb in cpu.constraints.split_at_bit(cpu.read(word), 32)
            ]
        else:
            limbs = [
                cpu.constraints.as_signed_word(cpu.read_residue(word)) if low < 0 else cpu.read(word)
                for word, (low, _) in zip(self.locations, self.ranges, strict=True)
            ]
        weights = (2**position for position in accumulate(self.widths[:-1], initial=0))
        return LimbSum(cpu.constraints, tuple(zip(weights, limbs, strict=True)))

    def is_within_bounds(self, cpu: SymbolicCpu) -> bool:
        number = self.read(cpu)
        return self._contains([(limb.minimum, limb.maximum) for _, limb in number.weighted_limbs]) and (
            self.maximum is None or cpu.constraints.is_provably_between(number.value, 0, self.maximum)
        )

    def _contains(self, ranges: Sequence[tuple[int, int]]) -> bool:
        return all(low <= a and b <= high for (low, high), (a, b) in zip(self.ranges, ranges, strict=True))


Layout = WordLayout | LimbLayout


def simd_lane(
    base_register: str, offset: int, widths: tuple[int, ...], max_limbs: Sequence[int]
) -> LimbLayout:
    """Returns the layout of one of the four field elements in five vectors. Its first word is at the
    offset."""
    locations = tuple(MemoryOperand(base_register, offset + 32 * vector) for vector in range(5))
    return LimbLayout(locations, widths, tuple((0, maximum) for maximum in max_limbs))


def words_in_memory(base_register: str, maximum: int, offset: int = 0) -> WordLayout:
    return WordLayout(tuple(MemoryOperand(base_register, offset + 8 * i) for i in range(4)), maximum)


def words_in_registers(prefix: str, first: int, maximum: int) -> WordLayout:
    return WordLayout(tuple(f"{prefix}{first + i}" for i in range(4)), maximum)
