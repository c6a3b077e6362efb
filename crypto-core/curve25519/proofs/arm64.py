"""This module models the Arm64 instructions that the assembly routines use, and only the carry flag."""

from functools import partial

from .disassembly import Operand
from .machine import InstructionModels, SymbolicCpu, require_modelled_form
from .symbolic import SymbolicInt, constant

_ALL_ONES = constant(2**64 - 1)


def _read_value(cpu: SymbolicCpu, operand: str | int) -> SymbolicInt:
    if isinstance(operand, int):
        return constant(operand)
    return constant(0) if operand == "xzr" else cpu.read(operand)


def _select_by_carry_flag(
    cpu: SymbolicCpu, condition: str, if_true: SymbolicInt, if_false: SymbolicInt
) -> SymbolicInt:
    require_modelled_form(condition in ("hs", "lo"), "the conditions on the carry")
    if_set, if_clear = (if_true, if_false) if condition == "hs" else (if_false, if_true)
    return cpu.constraints.select_by_bit(cpu.read_flag("C"), if_set, if_clear)


def _add_or_subtract(mnemonic: str, cpu: SymbolicCpu, target: str, first: str, second: str | int) -> None:
    """Models Arm64's additions and subtractions.

    A mnemonic whose third letter is c takes in the carry flag, and a mnemonic that ends in s sets that flag.
    A subtraction adds the inverted operand, and its carry is set unless the subtraction borrowed.
    """
    subtracts = mnemonic.startswith("s")
    addend = _ALL_ONES - _read_value(cpu, second) if subtracts else _read_value(cpu, second)
    carry_in = cpu.read_flag("C") if mnemonic[2] == "c" else subtracts
    low, carry_out = cpu.constraints.split_at_bit(_read_value(cpu, first) + addend + carry_in, 64)
    cpu.write(target, low)
    if mnemonic.endswith("s"):
        cpu.flags["C"] = carry_out


def _model_multiply(cpu: SymbolicCpu, target: str, first: str, second: str, high_half: bool) -> None:
    product = cpu.constraints.multiply(_read_value(cpu, first), _read_value(cpu, second))
    cpu.write(target, cpu.constraints.split_at_bit(product, 64)[high_half])


def _model_mov(cpu: SymbolicCpu, target: str, source: str | int) -> None:
    cpu.write(target, _read_value(cpu, source))


def _move_keeping_other_bits(cpu: SymbolicCpu, target: str, value: int, shift: Operand) -> None:
    require_modelled_form(shift == "lsl #16", "movk into bits 16 to 31")
    low, rest = cpu.constraints.split_at_bit(cpu.read(target), 16)
    cpu.write(target, low + (value << 16) + cpu.constraints.split_at_bit(rest, 16)[1] * 2**32)


def _and_with_mask(cpu: SymbolicCpu, target: str, source: str, mask: int) -> None:
    require_modelled_form(mask & (mask + 1) == 0, "a mask of low bits")
    cpu.write(target, cpu.constraints.split_at_bit(_read_value(cpu, source), mask.bit_length())[0])


def _model_extr(cpu: SymbolicCpu, target: str, high: str, low: str, bits: int) -> None:
    kept = cpu.constraints.split_at_bit(_read_value(cpu, high), bits)[0]
    cpu.write(target, cpu.constraints.split_at_bit(_read_value(cpu, low), bits)[1] + kept * 2 ** (64 - bits))


def _model_cmn(cpu: SymbolicCpu, first: str, second: str | int) -> None:
    cpu.flags["C"] = cpu.constraints.split_at_bit(_read_value(cpu, first) + _read_value(cpu, second), 64)[1]


def _conditional_select(cpu: SymbolicCpu, target: str, first: str, second: str, condition: str) -> None:
    cpu.write(
        target, _select_by_carry_flag(cpu, condition, _read_value(cpu, first), _read_value(cpu, second))
    )


def _conditional_set_mask(cpu: SymbolicCpu, target: str, condition: str) -> None:
    cpu.write(target, _select_by_carry_flag(cpu, condition, _ALL_ONES, constant(0)))


def _conditional_invert(cpu: SymbolicCpu, target: str, source: str, condition: str) -> None:
    cpu.write(
        target,
        _select_by_carry_flag(cpu, condition, _ALL_ONES - _read_value(cpu, source), _read_value(cpu, source)),
    )


INSTRUCTION_MODELS: InstructionModels = {
    **{name: partial(_add_or_subtract, name) for name in ("adds", "adcs", "adc", "subs", "sbcs", "sbc")},
    "mul": partial(_model_multiply, high_half=False),
    "umulh": partial(_model_multiply, high_half=True),
    "mov": _model_mov,
    "movk": _move_keeping_other_bits,
    "and": _and_with_mask,
    "extr": _model_extr,
    "cmn": _model_cmn,
    "csel": _conditional_select,
    "csetm": _conditional_set_mask,
    "cinv": _conditional_invert,
}
