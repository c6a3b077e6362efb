"""The ladder's step in assembly, as a row of pieces, each with a contract on the frame in memory.

A piece knows nothing of the one before it but what that one has promised about the frame.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import x86_64
from .bounds import ANY, TIGHT
from .code import Address, Instruction
from .contracts import A24, X86_SCRATCH, Contract, Formula, Place
from .places import Words, in_memory, in_registers

NAME = "core25519_adx_ladder_step"
_FRAME = ("A", "B", "C", "D", "X1", "AA", "BB", "E")
_REGISTERS = "R"
"""r8 to r11, which one piece hands on to the next."""
_ALMOST_TIGHT = 2**255 + 2**200

Piece = Mapping[str, tuple[Formula, int]]
"""For each slot that it writes, the new value and its bound."""


def _product(out: str, a: str, b: str, most: int = TIGHT) -> Piece:
    return {out: (lambda v: v[a] * v[b], most)}


def _butterfly(a: str, b: str, plus: str, minus: str) -> Piece:
    return {plus: (lambda v: v[a] + v[b], ANY), minus: (lambda v: v[a] - v[b], ANY)}


def _pieces(swap: bool) -> list[Piece]:
    return [
        {"AA": (lambda v: v["C" if swap else "A"], ANY), "BB": (lambda v: v["D" if swap else "B"], ANY)},
        _product("C", "C", "B"),
        _product("BB", "BB", "BB", _ALMOST_TIGHT),
        {**_product("AA", "AA", "AA"), **_product(_REGISTERS, "AA", "AA")},
        {"E": (lambda v: v[_REGISTERS] - v["BB"], ANY)},
        _product("D", "D", "A"),
        {"A": (lambda v: v["E"] * A24 + v["AA"], ANY)},
        _product("AA", "AA", "BB"),
        _butterfly("C", "D", "C", "D"),
        _product("E", "E", "A"),
        _product("D", "D", "D", ANY),
        _butterfly("AA", "E", "A", "B"),
        _product("C", "C", "C"),
        _product("D", "X1", "D"),
        _butterfly("C", "D", "C", "D"),
    ]


def _slot(name: str, most: int) -> Words:
    if name == _REGISTERS:
        return in_registers("r", 8, most)
    return in_memory("rdi", most, 32 * _FRAME.index(name) - 128)


def parts(code: Sequence[Instruction], swap: bool) -> Iterator[tuple[Contract, Sequence[Instruction]]]:
    """Each piece's contract and instructions. It ends with its last store; the last, with the code."""
    stores = [i + 1 for i, instruction in enumerate(code) if isinstance(instruction.operands[0], Address)]
    bounds: dict[str, int] = dict.fromkeys(_FRAME[:5], ANY)
    pieces, start = _pieces(swap), 0
    for piece in pieces:
        words = 4 * len(piece.keys() - {_REGISTERS})
        end = len(code) if piece is pieces[-1] else stores[words - 1]
        inputs = {name: _slot(name, most) for name, most in bounds.items()}
        results: dict[Place, Formula] = {
            _slot(name, most): formula for name, (formula, most) in piece.items()
        }
        given = {} if start else {"rsi": 2**64 - 1 if swap else 0}
        yield Contract(x86_64.SEMANTICS, inputs, results, X86_SCRATCH | {"rsi"}, given), code[start:end]
        bounds.pop(_REGISTERS, None)
        bounds |= {name: most for name, (_, most) in piece.items()}
        start, stores = end, stores[words:]


def effect(frame: Mapping[str, Any], swap: bool) -> dict[str, Any]:
    """What the contracts say of the whole step."""
    values = dict(frame)
    for piece in _pieces(swap):
        values |= {name: formula(values) for name, (formula, _) in piece.items()}
    return values
