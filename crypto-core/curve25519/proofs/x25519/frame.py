"""This module names the places in the memory of the x25519 routines, which `src/x25519/frame.s` lays out."""

from collections.abc import Mapping
from typing import NamedTuple

from ..bounds import MAX_U256, VectorLimbs
from ..contracts import X86_CLOBBERED, ResultFormula, RoutineContract
from ..disassembly import MemoryOperand
from ..field_element_layouts import Layout, LimbLayout, WordLayout, simd_lane, words_in_memory
from ..x86_64 import INSTRUCTION_MODELS

SLOTS = ("key", "u", "A", "B", "C", "D", "X1", "AA", "BB", "E")
SWAP, COUNTER = MemoryOperand("rdi", 128), MemoryOperand("rdi", 136)
START, POINTS, ONE_AND_X1, FACTORS, SPILLS, END = -192, 192, 352, 512, 1312, 1952
F, G, D, E, MATRIX, END_OF_INVERSION = 192, 232, 272, 312, 352, 384
CLOBBERED = X86_CLOBBERED | {"rsi"}


class Call(NamedTuple):
    """A `Call` is a routine's name, and the contract on which its caller relies there."""

    name: str
    contract: RoutineContract


def slot(name: str, maximum: int = MAX_U256) -> WordLayout:
    return words_in_memory("rdi", maximum, START + 32 * SLOTS.index(name))


def ladder_lanes(limbs: VectorLimbs) -> dict[str, LimbLayout]:
    """Returns what a vector ladder keeps between its steps. The three lanes before X1 hold 1."""
    vectors = {POINTS: ("A", "B", "C", "D"), ONE_AND_X1: ("unused", "also unused", "one", "X1")}
    return {
        name: simd_lane("rdi", offset + 8 * lane, limbs.widths, limbs.max_in_ladder)
        for offset, names in vectors.items()
        for lane, name in enumerate(names)
    }


def x86_call(
    name: str, inputs: Mapping[str, Layout], results: Mapping[Layout, ResultFormula], kept: str = ""
) -> Call:
    """Returns the call of a routine that may change every general register but rdi and those that are
    `kept`."""
    contract = RoutineContract(INSTRUCTION_MODELS, inputs, results, CLOBBERED - set(kept.split()))
    return Call(f"core25519_{name}", contract)
