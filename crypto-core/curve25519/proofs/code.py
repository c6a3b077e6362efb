"""The routines' instructions, decoded from the bytes of a library or program as it was built."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import capstone  # pyright: ignore[reportMissingTypeStubs]
from elftools.elf.elffile import ELFFile

_ROUTINE = re.compile(r"core25519_(x86|adx|avx2|arm)_\w+")
_ADDRESS = re.compile(r"(qword|ymmword) ptr \[(\w+)(?: ([-+]) (\w+))?\]")
_DECODERS = {
    "EM_X86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "EM_AARCH64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}


@dataclass(frozen=True)
class Address:
    """A register and a fixed offset. No other form is understood, so no address depends on data."""

    base: str
    offset: int


@dataclass(frozen=True)
class Literal:
    """A word that the instruction reads from among the code."""

    value: int


Operand = str | int | Address | Literal
"""A name is a register or a condition, and a number is an immediate."""


@dataclass(frozen=True)
class Instruction:
    mnemonic: str
    operands: tuple[Operand, ...]
    encoding: bytes = field(default=b"", compare=False)


def routines(binary: Path) -> dict[str, list[Instruction]]:
    with binary.open("rb") as file:
        elf = cast(Any, ELFFile(file))
        text = elf.get_section_by_name(".text")
        code, start = text.data(), text["sh_addr"]
        decoder = cast(Any, capstone.Cs(*_DECODERS[elf["e_machine"]]))
        return {
            symbol.name: _decode(decoder.disasm_lite, code, symbol["st_value"] - start, symbol["st_size"])
            for symbol in elf.get_section_by_name(".symtab").iter_symbols()
            if _ROUTINE.fullmatch(symbol.name)
        }


def _decode(
    disassemble: Callable[[bytes, int], list[tuple[int, int, str, str]]], code: bytes, start: int, size: int
) -> list[Instruction]:
    found = [
        Instruction(
            mnemonic,
            tuple(_operand(text, code, at + length) for text in operands.split(", ") if text),
            code[at : at + length],
        )
        for at, length, mnemonic, operands in disassemble(code[start : start + size], start)
    ]
    assert sum(len(instruction.encoding) for instruction in found) == size, "some bytes did not decode"
    return found


def _operand(text: str, code: bytes, next_instruction: int) -> Operand:
    if match := _ADDRESS.fullmatch(text):
        width, base, sign, digits = match.groups()
        offset = int(sign + digits, 0) if sign else 0
        # A word from outside the code could change, and stays an address that no proof can read.
        if (base, width) == ("rip", "qword") and 0 <= next_instruction + offset <= len(code) - 8:
            return Literal(int.from_bytes(code[next_instruction + offset :][:8], "little"))
        return Address(base, offset)
    return int(text.lstrip("#"), 0) if re.fullmatch(r"#?\d\w*", text) else text
