"""This module models the AVX2 and IFMA instructions that the assembly routines use.

A vector is modelled as four 64-bit words, and each word can be split into two 32-bit halves.
"""

from collections.abc import Callable, Iterable
from functools import partial

from .disassembly import CodeConstant, Location, MemoryOperand
from .machine import InstructionModels, SymbolicCpu, look_up_or_fail_proof, require_modelled_form
from .symbolic import Constraints, SymbolicInt, constant

_Source = Location | CodeConstant
_BinaryOperation = Callable[[Constraints, SymbolicInt, SymbolicInt], SymbolicInt]
SHUFFLE_WORDS: tuple[int, ...] = (0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x8080808080808080)


def _word_addresses(vector: MemoryOperand) -> list[MemoryOperand]:
    require_modelled_form(vector.offset % 32 == 0, "aligned vectors")
    return [MemoryOperand(vector.base_register, vector.offset + 8 * i) for i in range(4)]


def _read_words(cpu: SymbolicCpu, source: _Source) -> list[SymbolicInt]:
    if isinstance(source, CodeConstant):
        return list(map(constant, source.words))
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


def _read_half_words(cpu: SymbolicCpu, source: _Source) -> list[SymbolicInt]:
    return [half for word in _read_words(cpu, source) for half in cpu.constraints.split_at_bit(word, 32)]


def _write_half_words(cpu: SymbolicCpu, target: str, parts: list[SymbolicInt]) -> None:
    _write_words(cpu, target, (cpu.constraints.join_at_bit(parts[i], parts[i + 1], 32) for i in (0, 2, 4, 6)))


def _apply_to_words(operation: _BinaryOperation, cpu: SymbolicCpu, target: str, a: str, b: _Source) -> None:
    pairs = zip(_read_words(cpu, a), _read_words(cpu, b), strict=True)
    _write_words(cpu, target, (operation(cpu.constraints, *pair) for pair in pairs))


def _apply_to_half_words(
    operation: _BinaryOperation, cpu: SymbolicCpu, target: str, a: str, b: _Source
) -> None:
    pairs = zip(_read_half_words(cpu, a), _read_half_words(cpu, b), strict=True)
    _write_half_words(cpu, target, [operation(cpu.constraints, *pair) for pair in pairs])


def _known_half_words(cpu: SymbolicCpu, source: _Source) -> list[int]:
    halves = _read_half_words(cpu, source)
    require_modelled_form(all(half.constant_value is not None for half in halves), "a known operand there")
    return [half.maximum for half in halves]


def _and_with_mask(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    """The mask may keep the low bits of the word, or those of each half. It may be either operand."""
    value, mask = (b, a) if b.constant_value is None else (a, b)
    require_modelled_form(mask.constant_value is not None, "a known mask")
    if value.constant_value is not None:
        return constant(value.maximum & mask.maximum)
    if mask.maximum >> 32 and mask.maximum & (mask.maximum + 1) == 0:
        return constraints.split_at_bit(value, mask.maximum.bit_length())[0]
    kept: list[SymbolicInt] = []
    for half, half_mask in zip(
        constraints.split_at_bit(value, 32), (mask.maximum % 2**32, mask.maximum >> 32), strict=True
    ):
        require_modelled_form(half_mask & (half_mask + 1) == 0, "masks of low bits")
        kept.append(constraints.low_bits(half, half_mask.bit_length()) if half_mask else constant(0))
    return constraints.join_at_bit(kept[0], kept[1], 32)


def _multiply_low_halves(constraints: Constraints, a: SymbolicInt, b: SymbolicInt) -> SymbolicInt:
    return constraints.multiply(constraints.split_at_bit(a, 32)[0], constraints.split_at_bit(b, 32)[0])


def _multiply_add_52_bits(cpu: SymbolicCpu, target: str, a: str, b: _Source, high_half: bool) -> None:
    split, words = (
        cpu.constraints.split_at_bit,
        zip(*(_read_words(cpu, each) for each in (target, a, b)), strict=True),
    )
    products = [(total, cpu.constraints.multiply(split(x, 52)[0], split(y, 52)[0])) for total, x, y in words]
    _write_words(
        cpu, target, (split(total + split(product, 52)[high_half], 64)[0] for total, product in products)
    )


def _model_vector_move(cpu: SymbolicCpu, target: Location, source: _Source) -> None:
    _write_words(cpu, target, _read_words(cpu, source))


def _model_broadcast(cpu: SymbolicCpu, target: str, source: MemoryOperand) -> None:
    _write_words(cpu, target, [cpu.read(source)] * 4)


def _permute(cpu: SymbolicCpu, target: str, order: str, source: _Source) -> None:
    words, indexes = _read_words(cpu, source), [index % 8 for index in _known_half_words(cpu, order)]
    require_modelled_form(
        all(a % 2 == 0 and b == a + 1 for a, b in zip(indexes[::2], indexes[1::2], strict=True)),
        "whole words",
    )
    _write_words(cpu, target, (words[index // 2] for index in indexes[::2]))


def _shuffle_bytes(cpu: SymbolicCpu, target: str, source: str, order: _Source) -> None:
    """Each word becomes zero, or one of the two words in its half of the vector."""
    words, shuffled = _read_words(cpu, source), list[SymbolicInt]()
    for i, bytes_to_take in enumerate(_read_words(cpu, order)):
        choices = dict(zip(SHUFFLE_WORDS, (words[i & 2], words[i | 1], constant(0)), strict=True))
        require_modelled_form(bytes_to_take.constant_value in choices, "whole words")
        shuffled.append(choices[bytes_to_take.maximum])
    _write_words(cpu, target, shuffled)


def _model_blend(cpu: SymbolicCpu, target: str, first: str, second: _Source, mask: int) -> None:
    blended: list[SymbolicInt] = []
    for i, words in enumerate(zip(_read_words(cpu, first), _read_words(cpu, second), strict=True)):
        low, high = (words[mask >> (2 * i + half) & 1] for half in (0, 1))
        split = cpu.constraints.split_at_bit
        blended.append(
            low if low is high else cpu.constraints.join_at_bit(split(low, 32)[0], split(high, 32)[1], 32)
        )
    _write_words(cpu, target, blended)


def _shift_right(cpu: SymbolicCpu, target: str, source: str, bits: int) -> None:
    _write_words(cpu, target, (cpu.constraints.split_at_bit(w, bits)[1] for w in _read_words(cpu, source)))


def _shift_left(cpu: SymbolicCpu, target: str, source: str, bits: int) -> None:
    kept = (cpu.constraints.split_at_bit(word, 64 - bits)[0] for word in _read_words(cpu, source))
    _write_words(cpu, target, (cpu.constraints.join_at_bit(constant(0), part, bits) for part in kept))


def _xor(cpu: SymbolicCpu, target: str, first: str, second: _Source) -> None:
    """The operands must be the same register, or both known."""
    halves = [[0] * 8] * 2 if first == second else [_known_half_words(cpu, each) for each in (first, second)]
    _write_half_words(cpu, target, [constant(a ^ b) for a, b in zip(*halves, strict=True)])


INSTRUCTION_MODELS: InstructionModels = {
    "vmovdqa": _model_vector_move,
    "vpbroadcastq": _model_broadcast,
    "vpblendd": _model_blend,
    "vpermd": _permute,
    "vpshufb": _shuffle_bytes,
    "vpsrlq": _shift_right,
    "vpsllq": _shift_left,
    "vpxor": _xor,
    "vpand": partial(_apply_to_words, _and_with_mask),
    "vpaddd": partial(_apply_to_half_words, lambda c, a, b: c.split_at_bit(c.distributed_sum(a, b), 32)[0]),
    "vpsubd": partial(_apply_to_half_words, lambda c, a, b: c.split_at_bit(a - b, 32)[0]),
    "vpaddq": partial(_apply_to_words, lambda c, a, b: c.split_at_bit(a + b, 64)[0]),
    "vpsubq": partial(_apply_to_words, lambda c, a, b: c.split_at_bit(c.tightened(a - b), 64)[0]),
    "vpmuludq": partial(_apply_to_words, _multiply_low_halves),
    "vpmadd52luq": partial(_multiply_add_52_bits, high_half=False),
    "vpmadd52huq": partial(_multiply_add_52_bits, high_half=True),
}
