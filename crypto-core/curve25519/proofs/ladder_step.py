"""This module cuts the assembly routine for one step of x25519's Montgomery ladder into stages to be proven.

The routine works on a frame of eight field elements in memory, whose slots are named as in RFC 7748. Each
stage is one field operation, with a contract of its own. The proof of a stage knows nothing of the earlier
stages, except the bounds that they have promised for the slots.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .bounds import MAX_PRODUCT, MAX_U256
from .contracts import CURVE_A24, X86_CLOBBERED, Layout, ProofObligation, ResultFormula, RoutineContract
from .disassembly import Instruction, MemoryOperand
from .field_element_layouts import WordLayout, words_in_memory, words_in_registers
from .x86_64 import INSTRUCTION_MODELS

ROUTINE_NAME = "core25519_adx_ladder_step"
_FRAME_SLOTS = ("A", "B", "C", "D", "X1", "AA", "BB", "E")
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


def _frame_slot_layout(slot: str, maximum: int) -> WordLayout:
    if slot == _REGISTER_SLOT:
        return words_in_registers("r", 8, maximum)
    return words_in_memory("rdi", maximum, 32 * _FRAME_SLOTS.index(slot) - 128)


def split_into_stages(code: Sequence[Instruction], swap: bool) -> Iterator[ProofObligation]:
    """Yields the contract and the instructions of each stage of the ladder step.

    A stage ends at its last store to memory. The final stage takes all the instructions that remain.
    """
    stores = [
        i + 1 for i, instruction in enumerate(code) if isinstance(instruction.operands[0], MemoryOperand)
    ]
    bounds: dict[str, int] = dict.fromkeys(_FRAME_SLOTS[:5], MAX_U256)
    stages, start = _ladder_stage_specs(swap), 0
    for stage in stages:
        words = 4 * len(stage.keys() - {_REGISTER_SLOT})
        end = len(code) if stage is stages[-1] else stores[words - 1]
        inputs = {slot: _frame_slot_layout(slot, maximum) for slot, maximum in bounds.items()}
        results: dict[Layout, ResultFormula] = {
            _frame_slot_layout(s, bound): f for s, (f, bound) in stage.items()
        }
        preset = {} if start else {"rsi": 2**64 - 1 if swap else 0}
        yield (
            RoutineContract(INSTRUCTION_MODELS, inputs, results, X86_CLOBBERED | {"rsi"}, preset),
            code[start:end],
        )
        bounds.pop(_REGISTER_SLOT, None)
        bounds |= {slot: maximum for slot, (_, maximum) in stage.items()}
        start, stores = end, stores[words:]


def apply_stages(frame: Mapping[str, Any], swap: bool) -> dict[str, Any]:
    """Returns the values in the frame after a whole ladder step, according to the stages' contracts."""
    values = dict(frame)
    for stage in _ladder_stage_specs(swap):
        values |= {slot: formula(values) for slot, (formula, _) in stage.items()}
    return values
