"""This module decodes the assembly routines from the bytes of a compiled library or program."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import capstone  # pyright: ignore[reportMissingTypeStubs]
from elftools.elf.elffile import ELFFile

_ROUTINE_SYMBOL = re.compile(r"core25519_(x86|adx|avx2|ifma|arm)_\w+")
_MEMORY_OPERAND = re.compile(r"(qword|ymmword) ptr \[(\w+)(?: ([-+]) (\w+))?\]")
_CAPSTONE_MODES = {
    "EM_X86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "EM_AARCH64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}


@dataclass(frozen=True)
class MemoryOperand:
    """A `MemoryOperand` is a memory operand that consists of a base register and a fixed offset.

    The proofs understand no other addressing mode, so a proven routine has no address that depends on data.
    """

    base_register: str
    offset: int


@dataclass(frozen=True)
class CodeConstant:
    """A `CodeConstant` is the 64-bit word, or the four of a vector, that an instruction reads from the
    read-only code section."""

    words: tuple[int, ...]


Location = str | MemoryOperand
"""A `Location` is where a value is stored: the name of a register, or an address in memory."""
Operand = Location | int | CodeConstant
"""An `Operand` is an instruction's argument. A string names a register, a condition or a called routine. An
integer is an immediate value, or the index of the instruction to which a jump goes."""


@dataclass(frozen=True)
class Instruction:
    """An `Instruction` is one decoded machine instruction."""

    mnemonic: str
    operands: tuple[Operand, ...]
    encoding: bytes = field(default=b"", compare=False)


def disassemble_routines(binary: Path) -> dict[str, list[Instruction]]:
    """Returns the instructions of each of the core's assembly routines in an ELF file, by symbol name."""
    with binary.open("rb") as file:
        elf = cast(Any, ELFFile(file))
        text = elf.get_section_by_name(".text")
        code, start = text.data(), text["sh_addr"]
        decoder = capstone.Cs(*_CAPSTONE_MODES[elf["e_machine"]])
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        routines = [symbol for symbol in symbols if _ROUTINE_SYMBOL.fullmatch(symbol.name)]
        names = {symbol["st_value"] - start: symbol.name for symbol in routines}
        return {
            symbol.name: _disassemble(decoder, code, symbol["st_value"] - start, symbol["st_size"], names)
            for symbol in routines
        }


def _disassemble(
    decoder: Any,  # noqa: ANN401
    code: bytes,
    start: int,
    size: int,
    names: Mapping[int, str],
) -> list[Instruction]:
    decoded = list(decoder.disasm_lite(code[start : start + size], start))
    targets = {"call": names, "jne": {offset: index for index, (offset, *_) in enumerate(decoded)}}
    routine: list[Instruction] = []
    for offset, length, mnemonic, texts in decoded:
        operands = tuple(_parse_operand(text, code, offset + length) for text in texts.split(", ") if text)
        if mnemonic in targets:
            operands = (targets[mnemonic][int(texts, 0)],)
        routine.append(
            Instruction(mnemonic.replace("movabs", "mov"), operands, code[offset : offset + length])
        )
    assert sum(len(instruction.encoding) for instruction in routine) == size, "some bytes did not decode"
    return routine


def _parse_operand(text: str, code: bytes, next_instruction: int) -> Operand:
    if match := _MEMORY_OPERAND.fullmatch(text):
        width, base, sign, digits = match.groups()
        offset = int(sign + digits, 0) if sign else 0
        # Only a word inside the code section counts as a constant. A word elsewhere could change at run time,
        # so that operand stays a `MemoryOperand`, and a proof that reads it fails.
        words = 1 if width == "qword" else 4
        if base == "rip" and 0 <= next_instruction + offset <= len(code) - 8 * words:
            return CodeConstant(struct.unpack_from(f"<{words}Q", code, next_instruction + offset))
        return MemoryOperand(base, offset)
    return int(text.lstrip("#"), 0) if re.fullmatch(r"#?-?\d\w*", text) else text
