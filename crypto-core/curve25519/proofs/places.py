"""Where a field element lies in a machine, and how its limbs make up its value."""

from dataclasses import dataclass
from itertools import accumulate

from .bounds import LIMB_BITS
from .code import Address
from .integers import Facts, Integer, constant, total
from .machine import Machine


@dataclass(frozen=True)
class Number:
    """A weighted sum of limbs. It has arithmetic, so that a contract can say `a * b`."""

    facts: Facts
    limbs: tuple[tuple[int, Integer], ...]

    @property
    def value(self) -> Integer:
        return total(limb * weight for weight, limb in self.limbs)

    def __add__(self, other: "Number") -> "Number":
        return Number(self.facts, self.limbs + other.limbs)

    def __sub__(self, other: "Number") -> "Number":
        return self + other * -1

    def __mul__(self, other: "Number | int") -> "Number":
        factors = ((other, constant(1)),) if isinstance(other, int) else other.limbs
        return Number(
            self.facts, tuple((v * w, self.facts.multiply(a, b)) for v, a in self.limbs for w, b in factors)
        )


@dataclass(frozen=True)
class Words:
    """Four words, and the most that they come to."""

    cells: tuple[str | Address, ...]
    most: int

    def fill(self, m: Machine) -> None:
        for cell in self.cells:
            m.write(cell, m.facts.unknown(0, 2**64 - 1))
        m.facts.assume(self.read(m).value, 0, self.most)

    def read(self, m: Machine) -> Number:
        return Number(m.facts, tuple((2 ** (64 * i), m.read(cell)) for i, cell in enumerate(self.cells)))

    def fits(self, m: Machine) -> bool:
        return m.facts.always_within(self.read(m).value, 0, self.most)


@dataclass(frozen=True)
class Lane:
    """Ten limbs in one lane of five vectors, and the most that each is."""

    base: str
    lane: int
    most: tuple[int, ...]

    @property
    def cells(self) -> tuple[Address, ...]:
        return tuple(Address(self.base, 32 * vector + 8 * self.lane) for vector in range(5))

    def fill(self, m: Machine) -> None:
        for cell, even, odd in zip(self.cells, self.most[::2], self.most[1::2], strict=True):
            m.write(cell, m.facts.join(m.facts.unknown(0, even), m.facts.unknown(0, odd), 32))

    def read(self, m: Machine) -> Number:
        limbs = (limb for cell in self.cells for limb in m.facts.split(m.read(cell), 32))
        weights = (2**position for position in accumulate(LIMB_BITS[:-1], initial=0))
        return Number(m.facts, tuple(zip(weights, limbs, strict=True)))

    def fits(self, m: Machine) -> bool:
        return all(limb.most <= most for (_, limb), most in zip(self.read(m).limbs, self.most, strict=True))


def in_memory(base: str, most: int, offset: int = 0) -> Words:
    return Words(tuple(Address(base, offset + 8 * i) for i in range(4)), most)


def in_registers(prefix: str, first: int, most: int) -> Words:
    return Words(tuple(f"{prefix}{first + i}" for i in range(4)), most)
