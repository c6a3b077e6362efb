"""What each assembly routine promises: its results modulo p, their bounds, and all that it may change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import arm64, avx2, x86_64
from .bounds import ANY, LOOSE, PRODUCT_LIMBS, TIGHT, TIGHT_LIMBS
from .code import Address
from .machine import Semantics
from .places import Lane, Words, in_memory, in_registers

Place = Words | Lane
Formula = Callable[[Mapping[str, Any]], Any]
"""From the inputs by name, with sums, differences and products."""

A24 = 121665


@dataclass(frozen=True)
class Contract:
    semantics: Semantics
    inputs: Mapping[str, Place]
    results: Mapping[Place, Formula]
    scratch: frozenset[str | Address]
    """What else it may change. The calls in src/field list the same registers."""
    given: Mapping[str, int] = field(default_factory=dict[str, int])
    """Registers of known value."""


_FORMULAS: dict[str, tuple[Formula, int]] = {
    "add": (lambda v: v["a"] + v["b"], ANY),
    "sub": (lambda v: v["a"] - v["b"], ANY),
    "mul": (lambda v: v["a"] * v["b"], TIGHT),
    "square": (lambda v: v["a"] * v["a"], TIGHT),
    "times_a24_plus": (lambda v: v["a"] * A24 + v["b"], TIGHT),
}
X86_SCRATCH = frozenset(["rax", "rcx", "rdx", *(f"r{n}" for n in range(8, 16))])


def _x86(operation: str) -> Contract:
    formula, most = _FORMULAS[operation]
    inputs = {"a": in_memory("rsi", ANY), "b": in_memory("rdi", ANY)}
    return Contract(x86_64.SEMANTICS, inputs, {in_registers("r", 8, most): formula}, X86_SCRATCH | {"rdi"})


def _x86_butterfly() -> Contract:
    inputs = {"a": in_memory("rsi", TIGHT), "b": in_memory("rdi", TIGHT)}
    results: dict[Place, Formula] = {
        in_registers("r", 12, ANY): _FORMULAS["add"][0],
        in_registers("r", 8, ANY): _FORMULAS["sub"][0],
    }
    return Contract(x86_64.SEMANTICS, inputs, results, X86_SCRATCH)


def _arm(operation: str) -> Contract:
    formula, most = _FORMULAS[operation]
    inputs = {"a": in_registers("x", 0, ANY), "b": in_registers("x", 4, ANY)}
    scratch = frozenset(f"x{n}" for n in range(18))
    return Contract(arm64.SEMANTICS, inputs, {in_registers("x", 0, most): formula}, scratch)


def _avx2(second: str) -> Contract:
    """`second` points to the second factor."""
    loose = tuple(LOOSE * most for most in TIGHT_LIMBS)
    inputs = {f"{base}{lane}": Lane(base, lane, loose) for base in ("rsi", second) for lane in range(4)}
    results: dict[Place, Formula] = {
        Lane("rdi", lane, PRODUCT_LIMBS): lambda v, lane=lane: v[f"rsi{lane}"] * v[f"{second}{lane}"]
        for lane in range(4)
    }
    scratch = frozenset([*(f"ymm{n}" for n in range(16)), *(Address("rcx", 8 * word) for word in range(20))])
    return Contract(avx2.SEMANTICS, inputs, results, scratch)


CONTRACTS: dict[str, Contract] = {
    **{f"core25519_x86_{operation}": _x86(operation) for operation in _FORMULAS},
    "core25519_x86_butterfly": _x86_butterfly(),
    "core25519_adx_mul": _x86("mul"),
    "core25519_adx_square": _x86("square"),
    "core25519_avx2_mul": _avx2("rdx"),
    "core25519_avx2_square": _avx2("rsi"),
    **{f"core25519_arm_{operation}": _arm(operation) for operation in _FORMULAS if operation != "mul"},
    "core25519_arm_schoolbook_mul": _arm("mul"),
    "core25519_arm_karatsuba_mul": _arm("mul"),
}
