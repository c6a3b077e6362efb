"""What the AVX2 instructions in the routines do. A vector is four words, and a word is two halves."""

from collections.abc import Callable, Iterable

from .code import Address, Literal
from .integers import Integer, constant
from .machine import Machine, Semantics, require

Place = str | Address


def _words(address: Address) -> list[Address]:
    require(address.offset % 32 == 0, "aligned vectors")
    return [Address(address.base, address.offset + 8 * lane) for lane in range(4)]


def _read(m: Machine, source: Place) -> list[Integer]:
    return [m.read(word) for word in _words(source)] if isinstance(source, Address) else m.vector(source)


def _write(m: Machine, target: Place, words: Iterable[Integer]) -> None:
    if isinstance(target, Address):
        for address, word in zip(_words(target), words, strict=True):
            m.write(address, word)
    else:
        require(target.startswith("ymm"), "whole vectors")
        m.vectors[target] = list(words)
        m.changed.add(target)


def _halves(m: Machine, source: Place) -> list[Integer]:
    return [half for word in _read(m, source) for half in m.facts.split(word, 32)]


def _write_halves(m: Machine, target: str, halves: list[Integer]) -> None:
    _write(
        m, target, (m.facts.join(low, high, 32) for low, high in zip(halves[::2], halves[1::2], strict=True))
    )


def _by_words(combine: Callable[[Machine, Integer, Integer], Integer]) -> Callable[..., None]:
    def instruction(m: Machine, target: str, first: str, second: Place) -> None:
        _write(m, target, (combine(m, a, b) for a, b in zip(_read(m, first), _read(m, second), strict=True)))

    return instruction


def _by_halves(combine: Callable[[Machine, Integer, Integer], Integer]) -> Callable[..., None]:
    def instruction(m: Machine, target: str, first: str, second: Place) -> None:
        pairs = zip(_halves(m, first), _halves(m, second), strict=True)
        _write_halves(m, target, [combine(m, a, b) for a, b in pairs])

    return instruction


def _and(m: Machine, a: Integer, b: Integer) -> Integer:
    # The assembler exchanges the two where that is shorter.
    value, mask = (b, a) if b.known is None else (a, b)
    bits = mask.most.bit_length()
    require(mask.known == 2**bits - 1, "a known mask of low bits")
    return m.facts.low_bits(value, bits)


def _move(m: Machine, target: Place, source: Place) -> None:
    _write(m, target, _read(m, source))


def _duplicate_high(m: Machine, target: str, source: Place) -> None:
    halves = _halves(m, source)
    _write_halves(m, target, [halves[i | 1] for i in range(8)])


def _broadcast(m: Machine, target: str, source: Literal) -> None:
    _write(m, target, [constant(source.value)] * 4)


def _blend(m: Machine, target: str, first: str, second: Place, which: int) -> None:
    sources = _halves(m, first), _halves(m, second)
    _write_halves(m, target, [sources[which >> i & 1][i] for i in range(8)])


def _shift_right(m: Machine, target: str, source: str, bits: int) -> None:
    _write(m, target, (m.facts.split(word, bits)[1] for word in _read(m, source)))


def _shift_left(m: Machine, target: str, source: str, bits: int) -> None:
    _write(
        m, target, (m.facts.join(constant(0), m.facts.split(w, 64 - bits)[0], bits) for w in _read(m, source))
    )


def _xor(m: Machine, target: str, first: str, second: Place) -> None:
    require(first == second, "vpxor of a vector with itself")
    _write(m, target, [constant(0)] * 4)


SEMANTICS: Semantics = {
    "vmovdqa": _move,
    "vmovshdup": _duplicate_high,
    "vpbroadcastq": _broadcast,
    "vpblendd": _blend,
    "vpsrlq": _shift_right,
    "vpsllq": _shift_left,
    "vpxor": _xor,
    "vpand": _by_halves(_and),
    "vpaddd": _by_halves(lambda m, a, b: m.facts.split(a + b, 32)[0]),
    "vpaddq": _by_words(lambda m, a, b: m.facts.split(a + b, 64)[0]),
    "vpmuludq": _by_words(lambda m, a, b: m.facts.multiply(m.facts.split(a, 32)[0], m.facts.split(b, 32)[0])),
}
