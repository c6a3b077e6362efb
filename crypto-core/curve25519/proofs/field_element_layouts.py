"""This module describes where a field element is stored in a CPU, and how its pieces add up to its value."""

from dataclasses import dataclass
from itertools import accumulate

from .bounds import LIMB_BITS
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

    def __add__(self, other: "LimbSum") -> "LimbSum":
        return LimbSum(self.constraints, self.weighted_limbs + other.weighted_limbs)

    def __sub__(self, other: "LimbSum") -> "LimbSum":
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

    def fill_with_unknowns(self, cpu: SymbolicCpu) -> None:
        for location in self.locations:
            cpu.write(location, cpu.constraints.new_unknown(0, 2**64 - 1))
        cpu.constraints.assume_between(self.read(cpu).value, 0, self.maximum)

    def read(self, cpu: SymbolicCpu) -> LimbSum:
        return LimbSum(cpu.constraints, tuple((2 ** (64 * i), cpu.read(self.locations[i])) for i in range(4)))

    def is_within_bounds(self, cpu: SymbolicCpu) -> bool:
        return cpu.constraints.is_provably_between(self.read(cpu).value, 0, self.maximum)


@dataclass(frozen=True)
class Avx2Layout:
    """An `Avx2Layout` is the place of a field element that is stored as ten limbs (pieces) in one SIMD lane
    of five AVX2 vectors in memory, together with the largest value that each limb may have."""

    base_register: str
    simd_lane: int
    max_limbs: tuple[int, ...]

    @property
    def locations(self) -> tuple[MemoryOperand, ...]:
        return tuple(
            MemoryOperand(self.base_register, 32 * vector + 8 * self.simd_lane) for vector in range(5)
        )

    def fill_with_unknowns(self, cpu: SymbolicCpu) -> None:
        limbs = [cpu.constraints.new_unknown(0, maximum) for maximum in self.max_limbs]
        for location, even, odd in zip(self.locations, limbs[::2], limbs[1::2], strict=True):
            cpu.write(location, cpu.constraints.join_at_bit(even, odd, 32))

    def read(self, cpu: SymbolicCpu) -> LimbSum:
        limbs = (limb for word in self.locations for limb in cpu.constraints.split_at_bit(cpu.read(word), 32))
        weights = (2**position for position in accumulate(LIMB_BITS[:-1], initial=0))
        return LimbSum(cpu.constraints, tuple(zip(weights, limbs, strict=True)))

    def is_within_bounds(self, cpu: SymbolicCpu) -> bool:
        limbs = zip(self.read(cpu).weighted_limbs, self.max_limbs, strict=True)
        return all(limb.maximum <= maximum for (_, limb), maximum in limbs)


def words_in_memory(base_register: str, maximum: int, offset: int = 0) -> WordLayout:
    return WordLayout(tuple(MemoryOperand(base_register, offset + 8 * i) for i in range(4)), maximum)


def words_in_registers(prefix: str, first: int, maximum: int) -> WordLayout:
    return WordLayout(tuple(f"{prefix}{first + i}" for i in range(4)), maximum)
