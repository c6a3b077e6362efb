"""This module states the contracts of the routines for one step of x25519's Montgomery ladder.

The names are those of RFC 7748. A routine in 64-bit words is cut into stages of one field operation each. The
proof of a stage knows nothing of the earlier stages, except the bounds that they have promised. A vector
routine has one contract, in which each multiplication is of the factors that the routine stores.
"""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from .. import vector, x86_64
from ..bounds import MAX_PRODUCT, MAX_U256, VECTOR_LIMBS, VectorLimbs
from ..contracts import CURVE_A24, VECTOR_REGISTERS, ProofObligation, ResultFormula, RoutineContract
from ..disassembly import Instruction, Location, MemoryOperand
from ..field_element_layouts import Layout, WordLayout, simd_lane, words_in_registers
from . import frame

_REGISTER_SLOT = "R"
"""This slot name stands for the registers r8 to r11, in which one stage of the routine passes a value to the
next stage."""
_MAX_LOOSELY_REDUCED_SQUARE = 2**255 + 2**200

Stage = Mapping[str, tuple[ResultFormula, int]]
"""A `Stage` describes one field operation of the ladder step. It maps each slot that the operation writes to
the formula for the new value and to that value's maximum."""


def _multiplication_stage_spec(target: str, a: str, b: str, maximum: int = MAX_PRODUCT) -> Stage:
    return {target: (lambda v: v[a] * v[b], maximum)}


def _sum_and_diff_stage_spec(a: str, b: str, sum_slot: str, diff_slot: str) -> Stage:
    return {sum_slot: (lambda v: v[a] + v[b], MAX_U256), diff_slot: (lambda v: v[a] - v[b], MAX_U256)}


def _ladder_stage_specs(swap: bool) -> list[Stage]:
    selected_sum, selected_diff = ("C", "D") if swap else ("A", "B")
    return [
        {"AA": (lambda v: v[selected_sum], MAX_U256), "BB": (lambda v: v[selected_diff], MAX_U256)},
        _multiplication_stage_spec("C", "C", "B"),
        _multiplication_stage_spec("BB", "BB", "BB", _MAX_LOOSELY_REDUCED_SQUARE),
        {
            **_multiplication_stage_spec("AA", "AA", "AA"),
            **_multiplication_stage_spec(_REGISTER_SLOT, "AA", "AA"),
        },
        {"E": (lambda v: v[_REGISTER_SLOT] - v["BB"], MAX_U256)},
        _multiplication_stage_spec("D", "D", "A"),
        {"A": (lambda v: v["E"] * CURVE_A24 + v["AA"], MAX_U256)},
        _multiplication_stage_spec("AA", "AA", "BB"),
        _sum_and_diff_stage_spec("C", "D", "C", "D"),
        _multiplication_stage_spec("E", "E", "A"),
        _multiplication_stage_spec("D", "D", "D", MAX_U256),
        _sum_and_diff_stage_spec("AA", "E", "A", "B"),
        _multiplication_stage_spec("C", "C", "C"),
        _multiplication_stage_spec("D", "X1", "D"),
        _sum_and_diff_stage_spec("C", "D", "C", "D"),
    ]


def _slot(name: str, maximum: int) -> WordLayout:
    return words_in_registers("r", 8, maximum) if name == _REGISTER_SLOT else frame.slot(name, maximum)


def _swap_mask(swap: bool) -> dict[Location, int]:
    return {frame.SWAP: 2**64 - 1 if swap else 0}


def _stage_contracts(swap: bool) -> Iterator[RoutineContract]:
    bounds: dict[str, int] = dict.fromkeys(("A", "B", "C", "D", "X1"), MAX_U256)
    for index, stage in enumerate(_ladder_stage_specs(swap)):
        inputs = {name: _slot(name, maximum) for name, maximum in bounds.items()}
        results: dict[Layout, ResultFormula] = {_slot(name, bound): f for name, (f, bound) in stage.items()}
        yield RoutineContract(
            x86_64.INSTRUCTION_MODELS, inputs, results, frame.CLOBBERED, {} if index else _swap_mask(swap)
        )
        bounds.pop(_REGISTER_SLOT, None)
        bounds |= {name: maximum for name, (_, maximum) in stage.items()}


def _vector_contract(limbs: VectorLimbs, swap: bool) -> RoutineContract:
    a, b, c, d = map(itemgetter, "CDAB" if swap else "ABCD")

    def first(v: Mapping[str, Any], lane: int) -> Any:  # noqa: ANN401
        return v[f"a{lane}"] * v[f"b{lane}"]

    def last(v: Mapping[str, Any], lane: int) -> Any:  # noqa: ANN401
        product = v[f"f{lane}"] * v[f"g{lane}"]
        return product + v["s1"] * v["s1"] * CURVE_A24 if lane == 1 else product

    factors: dict[str, list[ResultFormula]] = {
        "a": [a, b, c, d],
        "b": [a, b, b, a],
        "s": [
            lambda v: first(v, 0),
            lambda v: first(v, 0) - first(v, 1),
            lambda v: first(v, 2) + first(v, 3),
            lambda v: first(v, 2) - first(v, 3),
        ],
        "f": [itemgetter("s0"), itemgetter("s1"), lambda v: v["s2"] * v["s2"], lambda v: v["s3"] * v["s3"]],
        "g": [lambda v: first(v, 1), lambda v: first(v, 0), itemgetter("one"), itemgetter("X1")],
    }
    results, names = dict[Layout, ResultFormula](), dict[Layout, str]()
    for index, (name, formulas) in enumerate(factors.items()):
        for lane, formula in enumerate(formulas):
            layout = simd_lane(
                "rdi", frame.FACTORS + 160 * index + 8 * lane, limbs.widths, [2**64] * len(limbs.widths)
            )
            results[layout], names[layout] = formula, f"{name}{lane}"
    lanes = frame.ladder_lanes(limbs)
    results |= {
        lanes["A"]: lambda v: last(v, 0) + last(v, 1),
        lanes["B"]: lambda v: last(v, 0) - last(v, 1),
        lanes["C"]: lambda v: last(v, 2) + last(v, 3),
        lanes["D"]: lambda v: last(v, 2) - last(v, 3),
    }
    clobbered = VECTOR_REGISTERS.union(MemoryOperand("rdi", at) for at in range(frame.SPILLS, frame.END, 8))
    return RoutineContract(vector.INSTRUCTION_MODELS, lanes, results, clobbered, _swap_mask(swap), names)


def step_contracts(kind: str, swap: bool) -> list[RoutineContract]:
    return (
        [_vector_contract(VECTOR_LIMBS[kind], swap)] if kind in VECTOR_LIMBS else list(_stage_contracts(swap))
    )


def step_obligations(kind: str, code: Sequence[Instruction]) -> Iterator[ProofObligation]:
    """Yields each contract with its instructions, which end at its last store to memory, or else with the
    routine."""
    stores = [
        i + 1
        for i, instruction in enumerate(code)
        if instruction.mnemonic == "mov" and isinstance(instruction.operands[0], MemoryOperand)
    ]
    start, contracts = 0, step_contracts(kind, swap=False)
    for contract, swapped in zip(contracts, step_contracts(kind, swap=True), strict=True):
        words = sum(isinstance(each, MemoryOperand) for each in contract.writable)
        end = len(code) if contract is contracts[-1] else stores[words - 1]
        yield contract, code[start:end]
        # A stage that is not given the mask is the same for both of its values.
        if swapped.presets:
            yield swapped, code[start:end]
        start, stores = end, stores[words:]
