"""These tests check the proofs' model of each machine instruction against the real CPU, or against qemu.

A model runs on unknowns, as it does in a proof, while the test records a concrete value for each unknown.
Every assumption that a proof could rely on must then be true, and every result must equal the CPU's.
"""

import random
from collections import Counter
from dataclasses import replace

import pytest
from command import ROOT
from instruction_runner import (
    ARM_REGISTERS,
    FLAGS_INDEX,
    MEMORY_INDEX,
    STATE_WORDS,
    VECTORS_INDEX,
    X86_REGISTERS,
    memory_operand_of,
    run_instructions,
)
from probes import build_for, has_ifma, routines_in_build

from proofs import arm64, bit_vectors, vector, x86_64
from proofs.disassembly import CodeConstant, MemoryOperand
from proofs.machine import SymbolicCpu
from proofs.routines import ALL_ROUTINES, ARITHMETIC_ROUTINES
from proofs.symbolic import Constraints, constant

CASES_PER_MNEMONIC = 200
X86_FLAG_BITS, ARM_FLAG_BITS = {"CF": 0, "ZF": 6, "OF": 11}, {"C": 29}


class ConcreteConstraints(Constraints):
    """`ConcreteConstraints` records a concrete value for every unknown that an instruction's model creates,
    so that a test can evaluate the model's symbolic results and check its assumptions."""

    def __init__(self):
        super().__init__()
        self.values = [1]

    def unknown_with_value(self, value, maximum=2**64 - 1, minimum=0):
        self.values.append(value)
        return self.new_unknown(minimum, maximum)

    def word_with_value(self, word, is_signed):
        if is_signed:
            return self.unknown_with_value(word - (word >> 63 << 64), 2**63 - 1, -(2**63))
        return self.unknown_with_value(word)

    def evaluate(self, integer):
        value = sum(self.values[unknown] * coefficient for unknown, coefficient in integer.terms.items())
        assert integer.minimum <= value <= integer.maximum
        return value

    def _new_quotient(self, value, bits):
        self.values.append(self.evaluate(value) >> bits)
        return super()._new_quotient(value, bits)

    def _new_product(self, a, b):
        self.values.append(self.evaluate(a) * self.evaluate(b))
        return super()._new_product(a, b)

    def _assume_condition(self, bit):
        return self.evaluate(bit)

    def assert_assumptions_hold(self):
        assert all(
            minimum <= value <= maximum
            for value, (minimum, maximum) in zip(self.values, self.unknown_ranges, strict=True)
        )
        assert all(minimum <= self.evaluate(value) <= maximum for value, minimum, maximum in self.assumptions)


def slice_of(operand):
    """Returns where a vector register or a memory operand is in a CPU state."""
    start = MEMORY_INDEX if isinstance(operand, MemoryOperand) else VECTORS_INDEX + 4 * int(operand[3:])
    return slice(start, start + 4)


def known_operands(rng, instruction):
    """Returns random words of the right form for each operand that the instruction's model needs to know."""

    def mask():
        halves = 2 ** rng.randint(0, 32) - 1 | 2 ** rng.randint(0, 32) - 1 << 32
        return rng.choice([halves, 2 ** rng.randint(33, 64) - 1])

    makers = {
        "vpand": {2: mask},
        "vpshufb": {2: lambda: rng.choice(vector.SHUFFLE_WORDS)},
        "vpermd": {1: lambda: rng.randrange(0, 64, 2) * (1 + 2**32) + 2**32},
        "vpxor": dict.fromkeys((1, 2), lambda: rng.getrandbits(64)),
    }
    if instruction.operands[-1] == CodeConstant((4 | 4 << 32,) * 4):
        # This constant is no mask of low bits. It is only ever applied to the known mask of the swap.
        makers["vpand"] = {1: mask}
    operands = ((instruction.operands[i], make) for i, make in makers.get(instruction.mnemonic, {}).items())
    return {each: [make() for _ in range(4)] for each, make in operands if not isinstance(each, CodeConstant)}


def random_cpu_state(rng, flags, known):
    edges = [0, 1, 2**32 - 1, 2**32, 2**52 - 1, 2**63 - 1, 2**63, 2**64 - 2**32, 2**64 - 2, 2**64 - 1]
    state = rng.choices(edges + [rng.getrandbits(64) for _ in range(12)], k=STATE_WORDS)
    state[FLAGS_INDEX] = sum(rng.getrandbits(1) << bit for bit in flags.values())
    for operand, words in known.items():
        state[slice_of(operand)] = words
    return state


def run_model(models, instruction, state, registers, flags, known, is_signed):
    """Runs an instruction's model from a concrete CPU state. Returns the state afterwards, and the flags that
    the model claims to know."""
    constraints, memory = ConcreteConstraints(), memory_operand_of(instruction)
    cpu = SymbolicCpu(constraints, {memory and memory.base_register})
    named = " ".join(map(str, instruction.operands))
    cpu.registers = {
        name: constraints.word_with_value(word, is_signed)
        for name, word in zip(registers, state, strict=False)
        if name not in cpu.pointer_registers and (name in ("rax", "rdx") or name[1:] in named)
    }
    cpu.flags = {
        name: constraints.unknown_with_value(state[FLAGS_INDEX] >> bit & 1, 1) for name, bit in flags.items()
    }
    for operand in instruction.operands:
        if operand == memory or str(operand).startswith("ymm"):
            words = list(
                map(
                    constant if operand in known else constraints.unknown_with_value, state[slice_of(operand)]
                )
            )
            if operand == memory:
                cpu.memory = {
                    replace(memory, offset=memory.offset + 8 * i): word for i, word in enumerate(words)
                }
            else:
                cpu.vector_registers[operand] = words
    cpu.execute(models, instruction)
    constraints.assert_assumptions_hold()

    after = list(state)
    for name, value in cpu.registers.items():
        after[registers.index(name)] = constraints.evaluate(value) % 2**64
    for name, words in cpu.vector_registers.items():
        after[slice_of(name)] = map(constraints.evaluate, words)
    for address, value in cpu.memory.items():
        after[MEMORY_INDEX + (address.offset - memory.offset) // 8] = constraints.evaluate(value) % 2**64
    return after, {name: constraints.evaluate(value) for name, value in cpu.flags.items()}


def run_bit_vector_model(instruction, state):
    z3, memory = bit_vectors.z3, memory_operand_of(instruction)
    indexes = {
        each: MEMORY_INDEX if each == memory else X86_REGISTERS.index(each)
        for each in instruction.operands
        if not isinstance(each, int)
    }
    cpu = bit_vectors.BitVectorCpu({each: z3.BitVecVal(state[index], 64) for each, index in indexes.items()})
    cpu.flags = {name: z3.BoolVal(bool(state[FLAGS_INDEX] >> bit & 1)) for name, bit in X86_FLAG_BITS.items()}
    cpu.execute(instruction)
    after = list(state)
    for each, index in indexes.items():
        after[index] = z3.simplify(cpu.words[each]).as_long()
    return after, {name: int(z3.is_true(z3.simplify(flag))) for name, flag in cpu.flags.items()}


def cases_for(build, names):
    """Returns the routines' distinct instructions, each repeated so that every mnemonic has enough cases."""
    distinct = dict.fromkeys(each for name in names for each in routines_in_build(build).get(name, ()))
    counts = Counter(
        each.mnemonic for each in distinct if each.mnemonic not in ("ret", "call", "jne", "vzeroall")
    )
    return [
        each
        for each in distinct
        if each.mnemonic in counts
        for _ in range(1 + CASES_PER_MNEMONIC // counts[each.mnemonic])
    ]


def assert_cpu_agrees(instruction, modelled, real, registers, flags):
    after, modelled_flags = modelled
    assert modelled_flags == {name: real[FLAGS_INDEX] >> flags[name] & 1 for name in modelled_flags}, (
        instruction
    )
    after[FLAGS_INDEX] = real[FLAGS_INDEX]
    if memory := memory_operand_of(instruction):
        pointer = registers.index(memory.base_register)
        # The model does not know a pointer's value, unless the instruction has replaced it.
        after[pointer] = after[pointer] if memory.base_register in instruction.operands[:2] else real[pointer]
    assert after == real, instruction


@pytest.mark.parametrize(
    ("backend", "models", "registers", "flags"),
    [
        (
            "x86-64-avx2",
            {**x86_64.INSTRUCTION_MODELS, **vector.INSTRUCTION_MODELS},
            X86_REGISTERS,
            X86_FLAG_BITS,
        ),
        ("arm64-schoolbook", arm64.INSTRUCTION_MODELS, ARM_REGISTERS, ARM_FLAG_BITS),
    ],
    ids=["x86-64", "arm64"],
)
def test_every_instruction_does_what_its_model_says(tmp_path, backend, models, registers, flags):
    """On a CPU without IFMA, the model of its two instructions is compared with the macros that emulate
    them."""
    build, rng, is_arm = build_for(backend), random.Random(1), registers is ARM_REGISTERS
    cases = cases_for(build, ARITHMETIC_ROUTINES)
    assert {instruction.mnemonic for instruction in cases} == models.keys()
    knowns = [known_operands(rng, instruction) for instruction in cases]
    states = [random_cpu_state(rng, flags, known) for known in knowns]
    macros = (
        "" if is_arm or has_ifma() else (ROOT / "crypto-core/curve25519/build/emulated_ifma.s").read_text()
    )
    outcomes = run_instructions(build, is_arm, cases, states, tmp_path, macros)
    for instruction, known, before, real in zip(cases, knowns, states, outcomes, strict=True):
        # The emulation changes the flags, which no vector routine reads.
        compared = {} if instruction.mnemonic.startswith("vpmadd52") else flags
        modelled = run_model(models, instruction, before, registers, compared, known, rng.random() < 0.3)
        assert_cpu_agrees(instruction, modelled, real, registers, flags)


def test_every_instruction_does_what_its_model_on_bit_vectors_says(tmp_path):
    build, rng = build_for("x86-64-avx2"), random.Random(1)
    cases = cases_for(build, [name for name in ALL_ROUTINES if name not in ARITHMETIC_ROUTINES])
    assert {instruction.mnemonic for instruction in cases} == bit_vectors.MNEMONICS
    states = [random_cpu_state(rng, X86_FLAG_BITS, {}) for _ in cases]
    for instruction, before, real in zip(
        cases, states, run_instructions(build, False, cases, states, tmp_path), strict=True
    ):
        assert_cpu_agrees(
            instruction, run_bit_vector_model(instruction, before), real, X86_REGISTERS, X86_FLAG_BITS
        )
