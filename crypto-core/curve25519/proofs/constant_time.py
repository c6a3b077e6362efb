"""This module lists the instructions that an assembly routine may contain, so that timing reveals no secret.

The listed instructions move, add, shift by a fixed count, mask, select, shuffle or multiply. None of them
branches or divides. The proofs assume, and cannot show, that a CPU runs them in the same time whatever their
data.
"""

from collections.abc import Iterable

from .disassembly import Instruction

_X86_64_MNEMONICS = """mov and or xor test neg dec add adc sub sbb adcx adox mul mulx imul btr
    shl shr sar shrd cmovb cmove cmovne"""
_VECTOR_MNEMONICS = """vmovdqa vzeroall vpbroadcastq vpblendd vpermd vpshufb vpsrlq vpsllq vpxor vpand
    vpaddd vpaddq vpsubd vpsubq vpmuludq vpmadd52luq vpmadd52huq"""
_ARM64_MNEMONICS = "mov movk and extr adds adc adcs subs sbc sbcs cmn csel csetm cinv mul umulh"
_ALLOWED_MNEMONICS = frozenset(f"{_X86_64_MNEMONICS} {_VECTOR_MNEMONICS} {_ARM64_MNEMONICS} ret".split())


def find_variable_time_mnemonics(code: Iterable[Instruction]) -> set[str]:
    return {instruction.mnemonic for instruction in code} - _ALLOWED_MNEMONICS
