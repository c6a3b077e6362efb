"""This module runs x86-64 instructions on z3's 64-bit vectors, for the code that works on bits and never
multiplies.

As in `x86_64.py`, a model forgets each flag that it does not compute.
"""

from collections.abc import Callable, Iterable
from typing import Any, cast

import z3 as typed_z3  # pyright: ignore[reportMissingTypeStubs]

from .disassembly import Instruction, Location, MemoryOperand, Operand
from .machine import look_up_or_fail_proof, require_modelled_form
from .symbolic import UnprovenError

z3 = cast(Any, typed_z3)
Term = Any
"""A `Term` is an expression of the solver z3, which has no type annotations."""

_UNARY: dict[str, Callable[[Term], Term]] = {"neg": lambda a: -a, "dec": lambda a: a - 1}
_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "and": lambda a, b: a & b,
    "test": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "sub": lambda a, b: a - b,
    "shl": lambda a, b: a << b,
    "sar": lambda a, b: a >> b,
    "shr": z3.LShR,
}
MNEMONICS = frozenset(["mov", "cmove", "cmovne", "add", "adc", *_UNARY, *_BINARY])
_REGISTERS = frozenset(["rax", "rcx", "rdx", "rsi", *(f"r{n}" for n in range(8, 16))])


class BitVectorCpu:
    """A `BitVectorCpu` has the flags CF and ZF, the memory at rdi, and the registers that a routine may
    change."""

    def __init__(self, words: dict[Location, Term]) -> None:
        self.words = words
        self.flags: dict[str, Term] = {}
        self.written_locations: set[Location] = set()

    def read(self, operand: Operand) -> Term:
        if isinstance(operand, int):
            return z3.BitVecVal(operand, 64)
        return look_up_or_fail_proof(self.words, cast(Location, operand))

    def flag(self, name: str) -> Term:
        return look_up_or_fail_proof(self.flags, name)

    def run(self, code: Iterable[Instruction]) -> "BitVectorCpu":
        for instruction in code:
            self.execute(instruction)
        return self

    def execute(self, instruction: Instruction) -> None:
        mnemonic, operands = instruction.mnemonic, instruction.operands
        require_modelled_form(mnemonic in MNEMONICS, f"other instructions than {mnemonic}")
        if mnemonic == "mov":
            result = self.read(operands[1])
        elif mnemonic.startswith("cmov"):
            old, new = map(self.read, operands)
            result = z3.If(self.flag("ZF") == (mnemonic == "cmove"), new, old)
        else:
            result = self._calculate(mnemonic, operands)
        if mnemonic != "test":
            target = operands[0]
            is_in_frame = (
                isinstance(target, MemoryOperand) and target.base_register == "rdi" and target.offset % 8 == 0
            )
            require_modelled_form(is_in_frame or target in _REGISTERS, "whole words")
            self.words[cast(Location, target)] = z3.simplify(result) if mnemonic == "dec" else result
            self.written_locations.add(cast(Location, target))

    def _calculate(self, mnemonic: str, operands: tuple[Operand, ...]) -> Term:
        values = list(map(self.read, operands))
        if mnemonic in ("add", "adc"):
            a, b = (z3.ZeroExt(1, value) for value in values)
            total = a + b + (z3.If(self.flag("CF"), z3.BitVecVal(1, 65), 0) if mnemonic == "adc" else 0)
            self.flags = {"CF": z3.Extract(64, 64, total) == 1}
            return z3.Extract(63, 0, total)
        if mnemonic in ("shl", "sar", "shr"):
            require_modelled_form(operands[1] in range(1, 64), "shifts by a fixed count")
        result = (
            _UNARY[mnemonic](values[0]) if mnemonic in _UNARY else _BINARY[mnemonic](values[0], values[1])
        )
        self.flags = {"ZF": result == 0}
        return result


def prove(claim: Term, failure: str, given: Iterable[Term] = ()) -> None:
    solver = z3.Solver()
    solver.add(*given, z3.Not(claim))
    if str(solver.check()) != "unsat":
        raise UnprovenError(failure)
