"""A processor's state, over symbolic integers. Reading whatever has not been set ends the proof."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .code import Address, Instruction
from .integers import Facts, Integer, UnprovenError

K = TypeVar("K")
V = TypeVar("V")

Semantics = Mapping[str, Callable[..., None]]
"""What each mnemonic does, given the machine and its operands."""


def _get(state: Mapping[K, V], key: K) -> V:
    if key not in state:
        raise UnprovenError(f"it uses {key}, which holds nothing that the proof knows")
    return state[key]


@dataclass
class Machine:
    facts: Facts
    pointers: set[str] = field(default_factory=set[str])
    """The registers that still point where the caller set them. No two point to the same memory."""
    registers: dict[str, Integer] = field(default_factory=dict[str, Integer])
    vectors: dict[str, list[Integer]] = field(default_factory=dict[str, list[Integer]])
    flags: dict[str, Integer] = field(default_factory=dict[str, Integer])
    memory: dict[Address, Integer] = field(default_factory=dict[Address, Integer])
    changed: set[str | Address] = field(default_factory=set[str | Address])

    def execute(self, semantics: Semantics, instruction: Instruction) -> None:
        _get(semantics, instruction.mnemonic)(self, *instruction.operands)

    def read(self, place: str | Address) -> Integer:
        return (
            _get(self.memory, self._word(place))
            if isinstance(place, Address)
            else _get(self.registers, place)
        )

    def write(self, place: str | Address, value: Integer) -> None:
        assert 0 <= value.least <= value.most < 2**64
        self.changed.add(place)
        if isinstance(place, Address):
            self.memory[self._word(place)] = value
        else:
            self.registers[place] = value
            self.pointers.discard(place)

    def vector(self, name: str) -> list[Integer]:
        return _get(self.vectors, name)

    def flag(self, name: str) -> Integer:
        return _get(self.flags, name)

    def _word(self, address: Address) -> Address:
        if address.base not in self.pointers or address.offset % 8:
            raise UnprovenError(f"{address} is no word of the caller's")
        return address


def require(condition: Any, form: str) -> None:  # noqa: ANN401
    if not condition:
        raise UnprovenError(f"the model has only {form}")
