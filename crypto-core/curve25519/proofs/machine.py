"""This module models a CPU whose registers, flags and memory hold symbolic integers in place of numbers."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .disassembly import Instruction, Location, MemoryOperand
from .symbolic import Constraints, SymbolicInt, UnprovenError

Value = TypeVar("Value")

InstructionModels = Mapping[str, Callable[..., None]]
"""`InstructionModels` maps each mnemonic to a function that applies the instruction's effect. The function
takes the `SymbolicCpu` and then the instruction's operands."""


def look_up_or_fail_proof(state: Mapping[Any, Value], key: Location) -> Value:
    if key not in state:
        raise UnprovenError(f"the routine uses {key}, which is undefined in the proof")
    return state[key]


class SymbolicCpu:
    """A `SymbolicCpu` is a CPU's state during a proof. Reading anything never set fails the proof."""

    def __init__(self, constraints: Constraints, pointer_registers: set[str]) -> None:
        self.constraints = constraints
        self.pointer_registers = pointer_registers
        """These registers still hold the pointers that the routine's caller put in them. The proof assumes
        that no two of those pointers lead to the same memory."""
        self.registers: dict[str, SymbolicInt] = {}
        self.vector_registers: dict[str, list[SymbolicInt]] = {}
        self.flags: dict[str, SymbolicInt] = {}
        self.memory: dict[MemoryOperand, SymbolicInt] = {}
        self.written_locations: set[Location] = set()

    def execute(self, models: InstructionModels, instruction: Instruction) -> None:
        look_up_or_fail_proof(models, instruction.mnemonic)(self, *instruction.operands)

    def read(self, location: Location) -> SymbolicInt:
        """Returns a word as an unsigned number."""
        return self.constraints.split_at_bit(self.read_residue(location), 64)[0]

    def read_residue(self, location: Location) -> SymbolicInt:
        """Returns a word as it was written, which is any number that equals it modulo 2^64.

        Signed arithmetic is followed on such numbers, so that it adds no unknown for a wrap round.
        """
        if isinstance(location, MemoryOperand):
            return look_up_or_fail_proof(self.memory, self._validate_address(location))
        return look_up_or_fail_proof(self.registers, location)

    def write(self, location: Location, value: SymbolicInt) -> None:
        self.written_locations.add(location)
        if isinstance(location, MemoryOperand):
            self.memory[self._validate_address(location)] = value
        else:
            self.registers[location] = value
            self.pointer_registers.discard(location)

    def read_flag(self, name: str) -> SymbolicInt:
        return look_up_or_fail_proof(self.flags, name)

    def _validate_address(self, address: MemoryOperand) -> MemoryOperand:
        if address.base_register not in self.pointer_registers or address.offset % 8:
            raise UnprovenError(f"{address} is not an aligned word of the caller's memory")
        return address


def require_modelled_form(condition: bool, modelled_form: str) -> None:
    """Fails the proof unless an instruction is used in the one form that its model covers."""
    if not condition:
        raise UnprovenError(f"the model has only {modelled_form}")
