"""This module models the AVX2 instructions that the assembly routines use.

A vector is modelled as four 64-bit words, and each word can be split into two 32-bit halves.
"""

from collections.abc import Callable, Iterable
from functools import partial

from .disassembly import CodeConstant, Location, MemoryOperand
from .machine import InstructionModels, SymbolicCpu, look_up_or_fail_proof, require_modelled_form
from .symbolic import Constraints, SymbolicInt, constant

_BinaryOperation = Callable[[Constraints, SymbolicInt, SymbolicInt], SymbolicInt]


def _word_addresses(vector: MemoryOperand) -> list[MemoryOperand]:
    require_modelled_form(vector.offset % 32 == 0, "aligned vectors")
    return [MemoryOperand(vector.base_register, vector.offset + 8 * i) for i in range(4)]


def _read_words(cpu: SymbolicCpu, source: Location) -> list[SymbolicInt]:
    if isinstance(source, MemoryOperand):
        return [cpu.read(address) for address in _word_addresses(source)]
    return look_up_or_fail_proof(cpu.vector_registers, source)


def _write_words(cpu: SymbolicCpu, target: Location, words: Iterable[SymbolicInt]) -> None:
    if isinstance(target, MemoryOperand):
        for address, word in zip(_word_addresses(target), words, strict=True):
            cpu.write(address, word)
    else:
        require_modelled_form(target.startswith("ymm"), "whole vectors")
        cpu.vector_registers[target] = list(words)
        cpu.written_locations.add(target)


def _read_half_words(cpu: SymbolicCpu, source: Location) -> list[SymbolicInt]:
    return [half for word in _read_words(cpu, source) for half in cpu.constraints.split_at_bit(word, 32)]


def _write_half_words(cpu: SymbolicCpu, target: str, parts: list[SymbolicInt]) -> None:
    _write_words(cpu, target, (cpu.constraints.join_at_bit(parts[i], parts[i + 1], 32) for i in (0, 2, 4, 6)))


def _apply_to_words(operation: _BinaryOperation, cpu: SymbolicCpu, target: str, a: str, b: Location) -> None:
    pairs = zip(_read_words(cpu, a), _read_words(cpu, b), strict=True)
    _write_words(cpu, target, (operation(cpu.constraints, *pair) for pair in pairs))


def _apply_to_half_words(
    operation: _BinaryOperation, cpu: SymbolicCpu, target: str, a: str, b: Location
) -> None:
    pairs = zip(_read_half_words(cpu, a), _read_half_words(cpu, b), strict=True)
    _write_half_words(cpu, target, [operation(cpu.constraints, *pair) for pair in pairs])


def _and_with_mask(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    # Either operand of VPAND may be the mask, because the assembler swaps them if that shortens the encoding.
    value, mask = (b, a) if b.constant_value is None else (a, b)
    bits = mask.maximum.bit_length()
    require_modelled_form(mask.constant_value == 2**bits - 1, "a known mask of low bits")
    return constraints.low_bits(value, bits)


def _multiply_low_halves(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    return constraints.multiply(constraints.split_at_bit(a, 32)[0], constraints.split_at_bit(b, 32)[0])


def _model_vector_move(cpu: SymbolicCpu, target: Location, source: Location) -> None:
    _write_words(cpu, target, _read_words(cpu, source))


def _duplicate_high_halves(cpu: SymbolicCpu, target: str, source: Location) -> None:
    halves = _read_half_words(cpu, source)
    _write_half_words(cpu, target, [halves[i | 1] for i in range(8)])


def _model_broadcast(cpu: SymbolicCpu, target: str, source: CodeConstant) -> None:
    _write_words(cpu, target, [constant(source.value)] * 4)


def _model_blend(cpu: SymbolicCpu, target: str, first: str, second: Location, mask: int) -> None:
    sources = _read_half_words(cpu, first), _read_half_words(cpu, second)
    _write_half_words(cpu, target, [sources[mask >> i & 1][i] for i in range(8)])


def _shift_right(cpu: SymbolicCpu, target: str, source: str, bits: int) -> None:
    _write_words(cpu, target, (cpu.constraints.split_at_bit(w, bits)[1] for w in _read_words(cpu, source)))


def _shift_left(cpu: SymbolicCpu, target: str, source: str, bits: int) -> None:
    kept = (cpu.constraints.split_at_bit(word, 64 - bits)[0] for word in _read_words(cpu, source))
    _write_words(cpu, target, (cpu.constraints.join_at_bit(constant(0), part, bits) for part in kept))


def _xor_with_itself(cpu: SymbolicCpu, target: str, first: str, second: Location) -> None:
    require_modelled_form(first == second, "vpxor of a vector with itself")
    _write_words(cpu, target, [constant(0)] * 4)


INSTRUCTION_MODELS: InstructionModels = {
    "vmovdqa": _model_vector_move,
    "vmovshdup": _duplicate_high_halves,
    "vpbroadcastq": _model_broadcast,
    "vpblendd": _model_blend,
    "vpsrlq": _shift_right,
    "vpsllq": _shift_left,
    "vpxor": _xor_with_itself,
    "vpand": partial(_apply_to_half_words, _and_with_mask),
    "vpaddd": partial(_apply_to_half_words, lambda constraints, a, b: constraints.split_at_bit(a + b, 32)[0]),
    "vpaddq": partial(_apply_to_words, lambda constraints, a, b: constraints.split_at_bit(a + b, 64)[0]),
    "vpmuludq": partial(_apply_to_words, _multiply_low_halves),
}
