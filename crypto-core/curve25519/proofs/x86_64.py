"""What the x86-64 instructions in the routines do. A flag that the model does not compute is forgotten."""

import re
from collections.abc import Callable

from .code import Address, Literal, Operand
from .integers import Integer, constant
from .machine import Machine, Semantics, require

Place = str | Address


def whole(register: str) -> str:
    """The 64-bit register that a 32-bit one is the low half of."""
    return re.sub(r"^e(\w\w)$|^r(\d+)d$", r"r\1\2", register)


def _read(m: Machine, operand: Operand) -> Integer:
    if isinstance(operand, int):
        return constant(operand)
    return constant(operand.value) if isinstance(operand, Literal) else m.read(operand)


def _mov(m: Machine, target: Place, source: Operand) -> None:
    # Writing an immediate to the low half clears the high half.
    place = whole(target) if isinstance(target, str) and isinstance(source, int) else target
    m.write(place, _read(m, source))


def _xor(m: Machine, target: str, source: Operand) -> None:
    require(target == source, "xor of a register with itself")
    m.write(whole(target), constant(0))
    m.flags = {"CF": constant(0), "OF": constant(0)}


def _test(m: Machine, first: str, second: Operand) -> None:
    require(first == second != whole(first), "test of a 32-bit register with itself")
    value = m.facts.low_bits(m.read(whole(first)), 32)
    m.flags = {"ZF": constant(1) - m.facts.split(value + (2**32 - 1), 32)[1]}


def _sum(sign: int, takes: str | None, gives: str, *, alone: bool = False) -> Callable[..., None]:
    """Adds or subtracts, taking in one flag and giving one. If `alone`, the other flags stay."""

    def instruction(m: Machine, target: str, source: Operand) -> None:
        operand = _read(m, source) + (m.flag(takes) if takes else 0)
        low, high = m.facts.split(m.read(target) + operand * sign, 64)
        m.write(target, low)
        m.flags = (m.flags if alone else {}) | {gives: high * sign}

    return instruction


def _mulx(m: Machine, high_half: str, low_half: str, source: Operand) -> None:
    low, high = m.facts.split(m.facts.multiply(m.read("rdx"), _read(m, source)), 64)
    m.write(low_half, low)
    m.write(high_half, high)


def _mul(m: Machine, source: Operand) -> None:
    low, high = m.facts.split(m.facts.multiply(m.read("rax"), _read(m, source)), 64)
    m.write("rax", low)
    m.write("rdx", high)
    m.flags = {}


def _imul(m: Machine, target: str, source: str, factor: int) -> None:
    m.write(target, m.facts.split(m.read(source) * factor, 64)[0])
    m.flags = {}


def _btr(m: Machine, target: str, bit: Operand) -> None:
    require(bit == 63, "btr of the top bit")
    low, high = m.facts.split(m.read(target), 63)
    m.write(target, low)
    m.flags = {"CF": high}


def _cmovb(m: Machine, target: str, source: Operand) -> None:
    m.write(target, m.facts.choose(m.flag("CF"), _read(m, source), m.read(target)))


def _cmovne(m: Machine, target: str, source: Operand) -> None:
    m.write(target, m.facts.choose(m.flag("ZF"), m.read(target), _read(m, source)))


SEMANTICS: Semantics = {
    "mov": _mov,
    "xor": _xor,
    "test": _test,
    "add": _sum(1, None, "CF"),
    "adc": _sum(1, "CF", "CF"),
    "sub": _sum(-1, None, "CF"),
    "sbb": _sum(-1, "CF", "CF"),
    "adcx": _sum(1, "CF", "CF", alone=True),
    "adox": _sum(1, "OF", "OF", alone=True),
    "mulx": _mulx,
    "mul": _mul,
    "imul": _imul,
    "btr": _btr,
    "cmovb": _cmovb,
    "cmovne": _cmovne,
}
