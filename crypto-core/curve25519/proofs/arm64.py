"""What the Arm64 instructions in the routines do. Of the flags, the model has only the carry."""

from collections.abc import Callable

from .code import Operand
from .integers import Integer, constant
from .machine import Machine, Semantics, require

_ONES = constant(2**64 - 1)
_ZERO = constant(0)


def _read(m: Machine, operand: str | int) -> Integer:
    if isinstance(operand, int):
        return constant(operand)
    return _ZERO if operand == "xzr" else m.read(operand)


def _if(m: Machine, condition: str, holds: Integer, otherwise: Integer) -> Integer:
    require(condition in ("hs", "lo"), "the conditions on the carry")
    return m.facts.choose(m.flag("C"), *((holds, otherwise) if condition == "hs" else (otherwise, holds)))


def _sum(*, subtracts: bool, takes_carry: bool, sets_carry: bool) -> Callable[..., None]:
    """A subtraction adds the complement, and its carry is set unless it borrowed."""

    def instruction(m: Machine, target: str, first: str, second: str | int) -> None:
        addend = _ONES - _read(m, second) if subtracts else _read(m, second)
        low, carry = m.facts.split(_read(m, first) + addend + (m.flag("C") if takes_carry else subtracts), 64)
        m.write(target, low)
        if sets_carry:
            m.flags["C"] = carry

    return instruction


def _half_of_product(half: int) -> Callable[..., None]:
    def instruction(m: Machine, target: str, first: str, second: str) -> None:
        m.write(target, m.facts.split(m.facts.multiply(_read(m, first), _read(m, second)), 64)[half])

    return instruction


def _mov(m: Machine, target: str, source: str | int) -> None:
    m.write(target, _read(m, source))


def _movk(m: Machine, target: str, value: int, shift: Operand) -> None:
    require(shift == "lsl #16", "movk into the second quarter")
    low, rest = m.facts.split(m.read(target), 16)
    m.write(target, low + (value << 16) + m.facts.split(rest, 16)[1] * 2**32)


def _and(m: Machine, target: str, source: str, mask: int) -> None:
    require(mask & (mask + 1) == 0, "a mask of low bits")
    m.write(target, m.facts.split(_read(m, source), mask.bit_length())[0])


def _extr(m: Machine, target: str, high: str, low: str, bits: int) -> None:
    kept = m.facts.split(_read(m, high), bits)[0]
    m.write(target, m.facts.split(_read(m, low), bits)[1] + kept * 2 ** (64 - bits))


def _cmn(m: Machine, first: str, second: str | int) -> None:
    m.flags["C"] = m.facts.split(_read(m, first) + _read(m, second), 64)[1]


def _csel(m: Machine, target: str, first: str, second: str, condition: str) -> None:
    m.write(target, _if(m, condition, _read(m, first), _read(m, second)))


def _csetm(m: Machine, target: str, condition: str) -> None:
    m.write(target, _if(m, condition, _ONES, _ZERO))


def _cinv(m: Machine, target: str, source: str, condition: str) -> None:
    m.write(target, _if(m, condition, _ONES - _read(m, source), _read(m, source)))


SEMANTICS: Semantics = {
    "adds": _sum(subtracts=False, takes_carry=False, sets_carry=True),
    "adcs": _sum(subtracts=False, takes_carry=True, sets_carry=True),
    "adc": _sum(subtracts=False, takes_carry=True, sets_carry=False),
    "subs": _sum(subtracts=True, takes_carry=False, sets_carry=True),
    "sbcs": _sum(subtracts=True, takes_carry=True, sets_carry=True),
    "sbc": _sum(subtracts=True, takes_carry=True, sets_carry=False),
    "mul": _half_of_product(0),
    "umulh": _half_of_product(1),
    "mov": _mov,
    "movk": _movk,
    "and": _and,
    "extr": _extr,
    "cmn": _cmn,
    "csel": _csel,
    "csetm": _csetm,
    "cinv": _cinv,
}
