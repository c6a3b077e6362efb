"""This module states the contract that the prover checks for each routine of field arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from . import arm64, vector, x86_64
from .bounds import MAX_OPERAND_GROWTH, MAX_PRODUCT, MAX_U256, VECTOR_LIMBS, VectorLimbs
from .disassembly import Instruction, Location, MemoryOperand
from .field_element_layouts import Layout, simd_lane, words_in_memory, words_in_registers
from .machine import InstructionModels

ResultFormula = Callable[[Mapping[str, Any]], Any]
"""A `ResultFormula` computes what a routine must return, from a mapping of the routine's inputs by name. The
formula may use sums, differences and products."""

CURVE_A24 = 121665
"""RFC 7748 calls this constant of the x25519 curve a24."""


@dataclass(frozen=True)
class RoutineContract:
    """A `RoutineContract` is what an assembly routine promises: given inputs within their bounds, each result
    equals its formula modulo its layout's modulus and is within its bounds, and only the listed locations
    change."""

    instruction_models: InstructionModels
    inputs: Mapping[str, Layout]
    results: Mapping[Layout, ResultFormula]
    clobbered: frozenset[Location]
    """The routine may overwrite these registers and addresses, besides its results. The calls in src/field
    declare the same registers to the compiler."""
    presets: Mapping[Location, int] = field(default_factory=dict[Location, int])
    """The proof starts with these locations set to the given constants."""
    intermediates: Mapping[Layout, str] = field(default_factory=dict[Layout, str])
    """The formulas of later results may use these results, under these names. One may take an input's
    name."""

    @property
    def writable(self) -> frozenset[Location]:
        return self.clobbered.union(*(layout.locations for layout in self.results))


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
VECTOR_REGISTERS = frozenset(f"ymm{n}" for n in range(16))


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


def _vector_contract(limbs: VectorLimbs, b_pointer: str) -> RoutineContract:
    """Returns the contract of a routine that makes four field multiplications at once. The register rsi
    points to the first factors, and the register named by `b_pointer` points to the second factors."""
    max_limbs = [MAX_OPERAND_GROWTH * maximum for maximum in limbs.max_carried]
    inputs = {
        f"{base}{i}": simd_lane(base, 8 * i, limbs.widths, max_limbs)
        for base in ("rsi", b_pointer)
        for i in range(4)
    }
    results, names = dict[Layout, ResultFormula](), dict[Layout, str]()
    if limbs.carries_factors:
        for index, name in enumerate(inputs):
            layout = simd_lane("rcx", 160 * (index // 4) + 8 * (index % 4), limbs.widths, max_limbs)
            results[layout], names[layout] = itemgetter(name), name
    for i in range(4):
        product = simd_lane("rdi", 8 * i, limbs.widths, limbs.max_carried)
        results[product] = lambda v, i=i: v[f"rsi{i}"] * v[f"{b_pointer}{i}"]
    clobbered = VECTOR_REGISTERS.union(MemoryOperand("rcx", 8 * n) for n in range(60))
    return RoutineContract(vector.INSTRUCTION_MODELS, inputs, results, clobbered, intermediates=names)


CONTRACTS: dict[str, RoutineContract] = {
    **{f"core25519_x86_{name}": _x86_contract(name) for name in ("add", "sub", "mul", "square")},
    "core25519_x86_sum_and_diff": _x86_sum_and_diff_contract(),
    "core25519_adx_mul": _x86_contract("mul"),
    "core25519_adx_square": _x86_contract("square"),
    **{f"core25519_{kind}_mul": _vector_contract(limbs, "rdx") for kind, limbs in VECTOR_LIMBS.items()},
    **{f"core25519_{kind}_square": _vector_contract(limbs, "rsi") for kind, limbs in VECTOR_LIMBS.items()},
    **{f"core25519_arm_{name}": _arm64_contract(name) for name in _FORMULAS_AND_BOUNDS if name != "mul"},
    "core25519_arm_schoolbook_mul": _arm64_contract("mul"),
    "core25519_arm_karatsuba_mul": _arm64_contract("mul"),
}
