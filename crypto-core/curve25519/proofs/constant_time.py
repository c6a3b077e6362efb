"""The instructions that a routine may hold: those whose time is taken not to depend on their data.

They move, add, shift by a fixed count, mask, select or multiply. None branches or divides. That a
processor runs them so is an assumption.
"""

from collections.abc import Iterable

from .code import Instruction

_X86_64 = "mov xor test add adc sub sbb adcx adox mul mulx imul btr cmovb cmovne"
_AVX2 = "vmovdqa vmovshdup vpbroadcastq vpblendd vpsrlq vpsllq vpxor vpand vpaddd vpaddq vpmuludq"
_ARM64 = "mov movk and extr adds adc adcs subs sbc sbcs cmn csel csetm cinv mul umulh"
_ALLOWED = frozenset(f"{_X86_64} {_AVX2} {_ARM64} ret".split())


def variable_time(code: Iterable[Instruction]) -> set[str]:
    return {instruction.mnemonic for instruction in code} - _ALLOWED
