"""This module models the AVX2 instructions that the assembly routines use.

A vector is modelled as four 64-bit words, and each word can be split into two 32-bit halves.
"""

from collections.abc import Callable, Iterable
from functools import partial

from .disassembly import Address, CodeConstant, Location
from .machine import InstructionModels, Machine, get_or_fail, require_modelled
from .symbolic import Constraints, SymbolicInt, constant

_BinaryOperation = Callable[[Constraints, SymbolicInt, SymbolicInt], SymbolicInt]


def _word_addresses(vector: Address) -> list[Address]:
    require_modelled(vector.offset % 32 == 0, "aligned vectors")
    return [Address(vector.base_register, vector.offset + 8 * i) for i in range(4)]


def _read_words(cpu: Machine, source: Location) -> list[SymbolicInt]:
    if isinstance(source, Address):
        return [cpu.read(address) for address in _word_addresses(source)]
    return get_or_fail(cpu.vector_registers, source)


def _write_words(cpu: Machine, target: Location, words: Iterable[SymbolicInt]) -> None:
    if isinstance(target, Address):
        for address, word in zip(_word_addresses(target), words, strict=True):
            cpu.write(address, word)
    else:
        require_modelled(target.startswith("ymm"), "whole vectors")
        cpu.vector_registers[target] = list(words)
        cpu.written_locations.add(target)


def _read_half_words(cpu: Machine, source: Location) -> list[SymbolicInt]:
    return [half for word in _read_words(cpu, source) for half in cpu.constraints.split_at_bit(word, 32)]


def _write_half_words(cpu: Machine, target: str, parts: list[SymbolicInt]) -> None:
    _write_words(cpu, target, (cpu.constraints.join_at_bit(parts[i], parts[i + 1], 32) for i in (0, 2, 4, 6)))


def _apply_to_words(operation: _BinaryOperation, cpu: Machine, target: str, a: str, b: Location) -> None:
    pairs = zip(_read_words(cpu, a), _read_words(cpu, b), strict=True)
    _write_words(cpu, target, (operation(cpu.constraints, *pair) for pair in pairs))


def _apply_to_half_words(operation: _BinaryOperation, cpu: Machine, target: str, a: str, b: Location) -> None:
    pairs = zip(_read_half_words(cpu, a), _read_half_words(cpu, b), strict=True)
    _write_half_words(cpu, target, [operation(cpu.constraints, *pair) for pair in pairs])


def _and_with_mask(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    # Either operand of VPAND may be the mask, because the assembler swaps them if that shortens the encoding.
    value, mask = (b, a) if b.constant_value is None else (a, b)
    bits = mask.maximum.bit_length()
    require_modelled(mask.constant_value == 2**bits - 1, "a known mask of low bits")
    return constraints.low_bits(value, bits)


def _multiply_low_halves(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    return constraints.multiply(constraints.split_at_bit(a, 32)[0], constraints.split_at_bit(b, 32)[0])


def _move(cpu: Machine, target: Location, source: Location) -> None:
    _write_words(cpu, target, _read_words(cpu, source))


def _duplicate_high_halves(cpu: Machine, target: str, source: Location) -> None:
    halves = _read_half_words(cpu, source)
    _write_half_words(cpu, target, [halves[i | 1] for i in range(8)])


def _broadcast(cpu: Machine, target: str, source: CodeConstant) -> None:
    _write_words(cpu, target, [constant(source.value)] * 4)


def _blend(cpu: Machine, target: str, first: str, second: Location, mask: int) -> None:
    sources = _read_half_words(cpu, first), _read_half_words(cpu, second)
    _write_half_words(cpu, target, [sources[mask >> i & 1][i] for i in range(8)])


def _shift_right(cpu: Machine, target: str, source: str, bits: int) -> None:
    _write_words(cpu, target, (cpu.constraints.split_at_bit(w, bits)[1] for w in _read_words(cpu, source)))


def _shift_left(cpu: Machine, target: str, source: str, bits: int) -> None:
    kept = (cpu.constraints.split_at_bit(word, 64 - bits)[0] for word in _read_words(cpu, source))
    _write_words(cpu, target, (cpu.constraints.join_at_bit(constant(0), part, bits) for part in kept))


def _xor_with_itself(cpu: Machine, target: str, first: str, second: Location) -> None:
    require_modelled(first == second, "vpxor of a vector with itself")
    _write_words(cpu, target, [constant(0)] * 4)


INSTRUCTION_MODELS: InstructionModels = {
    "vmovdqa": _move,
    "vmovshdup": _duplicate_high_halves,
    "vpbroadcastq": _broadcast,
    "vpblendd": _blend,
    "vpsrlq": _shift_right,
    "vpsllq": _shift_left,
    "vpxor": _xor_with_itself,
    "vpand": partial(_apply_to_half_words, _and_with_mask),
    "vpaddd": partial(_apply_to_half_words, lambda constraints, a, b: constraints.split_at_bit(a + b, 32)[0]),
    "vpaddq": partial(_apply_to_words, lambda constraints, a, b: constraints.split_at_bit(a + b, 64)[0]),
    "vpmuludq": partial(_apply_to_words, _multiply_low_halves),
}
