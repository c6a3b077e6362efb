"""This module models the x86-64 instructions that the assembly routines use.

An instruction's model forgets each flag that it does not compute, so a proof cannot rely on a stale flag.
"""

import re
from collections.abc import Callable
from functools import partial

from .disassembly import CodeConstant, Location, Operand
from .machine import InstructionModels, SymbolicCpu, require_modelled_form
from .symbolic import SymbolicInt, constant


def enclosing_64_bit_register(register: str) -> str:
    """Returns the name of the 64-bit register that contains a 32-bit one, such as rax for eax."""
    return re.sub(r"^e(\w\w)$|^r(\d+)d$", r"r\1\2", register)


def _residue(cpu: SymbolicCpu, operand: Operand) -> SymbolicInt:
    if isinstance(operand, int):
        return constant(operand)
    return constant(operand.words[0]) if isinstance(operand, CodeConstant) else cpu.read_residue(operand)


def _read_operand(cpu: SymbolicCpu, operand: Operand) -> SymbolicInt:
    return cpu.constraints.split_at_bit(_residue(cpu, operand), 64)[0]


def _read_signed(cpu: SymbolicCpu, operand: Operand) -> SymbolicInt:
    return cpu.constraints.as_signed_word(_residue(cpu, operand))


def _model_mov(cpu: SymbolicCpu, target: Location, source: Operand) -> None:
    # Writing an immediate value to a 32-bit register also clears the upper half of the 64-bit register.
    location = (
        enclosing_64_bit_register(target) if isinstance(target, str) and isinstance(source, int) else target
    )
    cpu.write(location, _residue(cpu, source))


def _xor_with_itself(cpu: SymbolicCpu, target: str, source: Operand) -> None:
    require_modelled_form(target == source, "xor of a register with itself")
    cpu.write(enclosing_64_bit_register(target), constant(0))
    cpu.flags = {"CF": constant(0), "OF": constant(0)}


def _test_for_zero(cpu: SymbolicCpu, first: str, second: Operand) -> None:
    require_modelled_form(
        first == second != enclosing_64_bit_register(first), "test of a 32-bit register with itself"
    )
    value = cpu.constraints.low_bits(cpu.read(enclosing_64_bit_register(first)), 32)
    cpu.flags = {"ZF": constant(1) - cpu.constraints.split_at_bit(value + (2**32 - 1), 32)[1]}


def _add_with_carry_flag(
    cpu: SymbolicCpu, target: Location, source: Operand, flag: str, sign: int = 1
) -> None:
    """Adds the source and a carry flag to the target, or subtracts both if `sign` is -1. The same flag
    receives the new carry or borrow, and the other flags are left alone."""
    operand = _read_operand(cpu, source) + cpu.read_flag(flag)
    low, high = cpu.constraints.split_at_bit(cpu.read(target) + operand * sign, 64)
    cpu.write(target, low)
    cpu.flags[flag] = high * sign


def _add_or_subtract(
    cpu: SymbolicCpu, target: Location, source: Operand, sign: int, uses_carry: bool
) -> None:
    """The carry out of a sum of signed numbers is of no use, and is not computed."""
    cpu.flags = {"CF": cpu.read_flag("CF") if uses_carry else constant(0)}
    first, second = cpu.read_residue(target), _residue(cpu, source)
    if min(first.minimum, second.minimum) < 0:
        cpu.write(target, first + (second + cpu.flags.pop("CF")) * sign)
    else:
        if first.maximum < 2**32 and second.common_factor % 2**32 == 0:
            # If the sum packs two limbs into a word, they must be found again when it is split.
            cpu.constraints.join_at_bit(first, second.divided_by(2**32), 32)
        _add_with_carry_flag(cpu, target, source, "CF", sign)


def _multiply_wide(cpu: SymbolicCpu, high: str, low: str, source: Operand, factor: str = "rdx") -> None:
    product = cpu.constraints.multiply(cpu.read(factor), _read_operand(cpu, source))
    for target, half in zip((low, high), cpu.constraints.split_at_bit(product, 64), strict=True):
        cpu.write(target, half)


def _multiply_rax(cpu: SymbolicCpu, source: Operand) -> None:
    _multiply_wide(cpu, "rdx", "rax", source, factor="rax")
    cpu.flags = {}


def _multiply_signed(cpu: SymbolicCpu, *operands: Location) -> None:
    """With one operand, IMUL puts its whole product with rax into rdx:rax. With more it keeps the low
    word."""
    a, b = (_read_signed(cpu, operand) for operand in ("rax", *operands)[-2:])
    product = cpu.constraints.multiply(a, b)
    if len(operands) == 1:
        for target, half in zip(("rax", "rdx"), cpu.constraints.split_at_bit(product, 64), strict=True):
            cpu.write(target, half)
    else:
        cpu.write(operands[0], product)
    cpu.flags = {}


def _forgetting_flags(result: Callable[..., SymbolicInt]) -> Callable[..., None]:
    def model(cpu: SymbolicCpu, target: str, *operands: Operand) -> None:
        require_modelled_form(result is _masked or operands[-1] in range(1, 64), "shifts by 1 to 63 bits")
        cpu.write(target, result(cpu, target, *operands))
        cpu.flags = {}

    return model


def _masked(cpu: SymbolicCpu, target: str, mask: Operand) -> SymbolicInt:
    bits = _read_operand(cpu, mask).maximum.bit_length()
    require_modelled_form(_read_operand(cpu, mask).constant_value == 2**bits - 1, "a known mask of low bits")
    return cpu.constraints.split_at_bit(cpu.read_residue(target), bits)[0]


def _shifted_left(cpu: SymbolicCpu, target: str, bits: int) -> SymbolicInt:
    return cpu.constraints.split_at_bit(cpu.read(target), 64 - bits)[0] * 2**bits


def _shifted_right(cpu: SymbolicCpu, target: str, bits: int) -> SymbolicInt:
    return cpu.constraints.split_at_bit(cpu.read(target), bits)[1]


def _shifted_right_signed(cpu: SymbolicCpu, target: str, bits: int) -> SymbolicInt:
    return cpu.constraints.split_at_bit(_read_signed(cpu, target), bits)[1]


def _shifted_right_double(cpu: SymbolicCpu, target: str, high: str, bits: int) -> SymbolicInt:
    entering = cpu.constraints.split_at_bit(_read_signed(cpu, high), bits)[0]
    return _shifted_right(cpu, target, bits) + entering * 2 ** (64 - bits)


def _bit_test_and_reset(cpu: SymbolicCpu, target: str, bit: Operand) -> None:
    require_modelled_form(bit == 63, "btr of the top bit")
    low, high = cpu.constraints.split_at_bit(cpu.read(target), 63)
    cpu.write(target, low)
    cpu.flags = {"CF": high}


def _conditional_move(cpu: SymbolicCpu, target: str, source: Operand, flag: str, moves_if_set: bool) -> None:
    new, old = _read_operand(cpu, source), cpu.read(target)
    if_set, if_clear = (new, old) if moves_if_set else (old, new)
    cpu.write(target, cpu.constraints.select_by_bit(cpu.read_flag(flag), if_set, if_clear))


INSTRUCTION_MODELS: InstructionModels = {
    "mov": _model_mov,
    "xor": _xor_with_itself,
    "test": _test_for_zero,
    "add": partial(_add_or_subtract, sign=1, uses_carry=False),
    "adc": partial(_add_or_subtract, sign=1, uses_carry=True),
    "sub": partial(_add_or_subtract, sign=-1, uses_carry=False),
    "sbb": partial(_add_or_subtract, sign=-1, uses_carry=True),
    "adcx": partial(_add_with_carry_flag, flag="CF"),
    "adox": partial(_add_with_carry_flag, flag="OF"),
    "mulx": _multiply_wide,
    "mul": _multiply_rax,
    "imul": _multiply_signed,
    "and": _forgetting_flags(_masked),
    "shl": _forgetting_flags(_shifted_left),
    "shr": _forgetting_flags(_shifted_right),
    "sar": _forgetting_flags(_shifted_right_signed),
    "shrd": _forgetting_flags(_shifted_right_double),
    "btr": _bit_test_and_reset,
    "cmovb": partial(_conditional_move, flag="CF", moves_if_set=True),
    "cmovne": partial(_conditional_move, flag="ZF", moves_if_set=False),
}
