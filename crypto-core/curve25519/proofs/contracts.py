"""This module states the contract that the prover checks for each assembly routine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import arm64, avx2, x86_64
from .bounds import MAX_CARRIED_LIMBS, MAX_OPERAND_GROWTH, MAX_PRODUCT, MAX_PRODUCT_LIMBS, MAX_U256
from .disassembly import Instruction, Location, MemoryOperand
from .field_element_layouts import Avx2Layout, WordLayout, words_in_memory, words_in_registers
from .machine import InstructionModels

Layout = WordLayout | Avx2Layout
ResultFormula = Callable[[Mapping[str, Any]], Any]
"""A `ResultFormula` computes what a routine must return, from a mapping of the routine's inputs by name. The
formula may use sums, differences and products."""

CURVE_A24 = 121665
"""RFC 7748 calls this constant of the x25519 curve a24."""


@dataclass(frozen=True)
class RoutineContract:
    """A `RoutineContract` is what an assembly routine promises: given inputs within their bounds, each result
    equals its formula modulo the field's prime and is within its bounds, and only the listed locations
    change."""

    instruction_models: InstructionModels
    inputs: Mapping[str, Layout]
    results: Mapping[Layout, ResultFormula]
    clobbered: frozenset[Location]
    """The routine may overwrite these registers and addresses, besides its results. The calls in src/field
    declare the same registers to the compiler."""
    preset_registers: Mapping[str, int] = field(default_factory=dict[str, int])
    """The proof starts with these registers set to the given constants."""


ProofObligation = tuple[RoutineContract, Sequence[Instruction]]
"""A `ProofObligation` is a contract together with the instructions that must be proven to meet it."""

_FORMULAS_AND_BOUNDS: dict[str, tuple[ResultFormula, int]] = {
    "add": (lambda v: v["a"] + v["b"], MAX_U256),
    "sub": (lambda v: v["a"] - v["b"], MAX_U256),
    "mul": (lambda v: v["a"] * v["b"], MAX_PRODUCT),
    "square": (lambda v: v["a"] * v["a"], MAX_PRODUCT),
    "mul_a24_add": (lambda v: v["a"] * CURVE_A24 + v["b"], MAX_PRODUCT),
}
X86_CLOBBERED = frozenset(["rax", "rcx", "rdx", *(f"r{n}" for n in range(8, 16))])


def _x86_contract(operation: str) -> RoutineContract:
    formula, maximum = _FORMULAS_AND_BOUNDS[operation]
    inputs = {"a": words_in_memory("rsi", MAX_U256), "b": words_in_memory("rdi", MAX_U256)}
    result = words_in_registers("r", 8, maximum)
    return RoutineContract(x86_64.INSTRUCTION_MODELS, inputs, {result: formula}, X86_CLOBBERED | {"rdi"})


def _x86_sum_and_diff_contract() -> RoutineContract:
    inputs = {"a": words_in_memory("rsi", MAX_PRODUCT), "b": words_in_memory("rdi", MAX_PRODUCT)}
    results: dict[Layout, ResultFormula] = {
        words_in_registers("r", 12, MAX_U256): _FORMULAS_AND_BOUNDS["add"][0],
        words_in_registers("r", 8, MAX_U256): _FORMULAS_AND_BOUNDS["sub"][0],
    }
    return RoutineContract(x86_64.INSTRUCTION_MODELS, inputs, results, X86_CLOBBERED)


def _arm64_contract(operation: str) -> RoutineContract:
    formula, maximum = _FORMULAS_AND_BOUNDS[operation]
    inputs = {"a": words_in_registers("x", 0, MAX_U256), "b": words_in_registers("x", 4, MAX_U256)}
    result, clobbered = words_in_registers("x", 0, maximum), frozenset(f"x{n}" for n in range(18))
    return RoutineContract(arm64.INSTRUCTION_MODELS, inputs, {result: formula}, clobbered)


def _avx2_contract(b_pointer: str) -> RoutineContract:
    """Returns the contract of an AVX2 routine that makes four field multiplications at once. The register
    rsi points to the first factors, and the register named by `b_pointer` points to the second factors."""
    max_limbs = tuple(MAX_OPERAND_GROWTH * maximum for maximum in MAX_CARRIED_LIMBS)
    inputs = {f"{base}{i}": Avx2Layout(base, i, max_limbs) for base in ("rsi", b_pointer) for i in range(4)}
    results: dict[Layout, ResultFormula] = {
        Avx2Layout("rdi", i, MAX_PRODUCT_LIMBS): lambda v, i=i: v[f"rsi{i}"] * v[f"{b_pointer}{i}"]
        for i in range(4)
    }
    clobbered = frozenset(
        [*(f"ymm{n}" for n in range(16)), *(MemoryOperand("rcx", 8 * n) for n in range(20))]
    )
    return RoutineContract(avx2.INSTRUCTION_MODELS, inputs, results, clobbered)


CONTRACTS: dict[str, RoutineContract] = {
    **{f"core25519_x86_{name}": _x86_contract(name) for name in _FORMULAS_AND_BOUNDS},
    "core25519_x86_sum_and_diff": _x86_sum_and_diff_contract(),
    "core25519_adx_mul": _x86_contract("mul"),
    "core25519_adx_square": _x86_contract("square"),
    "core25519_avx2_mul": _avx2_contract("rdx"),
    "core25519_avx2_square": _avx2_contract("rsi"),
    **{f"core25519_arm_{name}": _arm64_contract(name) for name in _FORMULAS_AND_BOUNDS if name != "mul"},
    "core25519_arm_schoolbook_mul": _arm64_contract("mul"),
    "core25519_arm_karatsuba_mul": _arm64_contract("mul"),
}
