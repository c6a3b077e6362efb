"""These tests check the proofs' model of each machine instruction against the real CPU, or against qemu.

A model runs on unknowns, as it does in a proof, while the test records a concrete value for each unknown.
Every assumption that a proof could rely on must then be true, and every result must equal the CPU's.
"""

import random
from collections import Counter

import pytest
from instruction_runner import (
    ARM_REGISTERS,
    FLAGS_INDEX,
    MEMORY_INDEX,
    POINTER_INDEX,
    STATE_WORDS,
    VECTORS_INDEX,
    X86_REGISTERS,
    base_register_of,
    run_instructions,
)
from probes import build_for

from proofs import arm64, avx2, x86_64
from proofs.disassembly import MemoryOperand, disassemble_routines
from proofs.machine import SymbolicCpu
from proofs.symbolic import Constraints, constant

CASES_PER_MNEMONIC = 200
X86_FLAG_BITS, ARM_FLAG_BITS = {"CF": 0, "ZF": 6, "OF": 11}, {"C": 29}


class ConcreteConstraints(Constraints):
    """`ConcreteConstraints` records a concrete value for every unknown that an instruction's model creates,
    so that a test can evaluate the model's symbolic results and check its assumptions."""

    def __init__(self):
        super().__init__()
        self.values = [1]

    def unknown_with_value(self, value, maximum=2**64 - 1):
        self.values.append(value)
        return self.new_unknown(0, maximum)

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


def vector_register_slice(name):
    start = VECTORS_INDEX + 4 * int(name[3:])
    return slice(start, start + 4)


def random_cpu_state(rng, instruction, flags):
    edges = [0, 1, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2**32, 2**64 - 2, 2**64 - 1]
    state = rng.choices(edges + [rng.getrandbits(64) for _ in range(12)], k=STATE_WORDS)
    state[FLAGS_INDEX] = sum(rng.getrandbits(1) << bit for bit in flags.values())
    if instruction.mnemonic == "vpand":
        masks = [2 ** rng.randint(0, 32) - 1 for _ in range(8)]
        state[vector_register_slice(instruction.operands[2])] = [
            a | b << 32 for a, b in zip(masks, masks[4:], strict=False)
        ]
    return state


def run_model(models, instruction, state, registers, flags):
    """Runs an instruction's model from a concrete CPU state. Returns the state afterwards, the flags that the
    model claims to know, and the registers that hold pointers, whose values the model does not know."""
    constraints, base = ConcreteConstraints(), base_register_of(instruction)
    cpu = SymbolicCpu(constraints, {base})
    cpu.registers = {
        name: constraints.unknown_with_value(word)
        for name, word in zip(registers, state, strict=False)
        if name != base
    }
    cpu.flags = {
        name: constraints.unknown_with_value(state[FLAGS_INDEX] >> bit & 1, 1) for name, bit in flags.items()
    }
    for operand in instruction.operands:
        if isinstance(operand, MemoryOperand):
            for offset in range(
                operand.offset, min(operand.offset + 32, 8 * (STATE_WORDS - POINTER_INDEX)), 8
            ):
                cpu.memory[MemoryOperand(base, offset)] = constraints.unknown_with_value(
                    state[POINTER_INDEX + offset // 8]
                )
        elif str(operand).startswith("ymm"):
            is_mask = instruction.mnemonic == "vpand" and operand == instruction.operands[2]
            cpu.vector_registers[operand] = list(
                map(
                    constant if is_mask else constraints.unknown_with_value,
                    state[vector_register_slice(operand)],
                )
            )
    cpu.execute(models, instruction)
    constraints.assert_assumptions_hold()

    after = list(state)
    for name, value in cpu.registers.items():
        after[registers.index(name)] = constraints.evaluate(value)
    for name, words in cpu.vector_registers.items():
        after[vector_register_slice(name)] = map(constraints.evaluate, words)
    for address, value in cpu.memory.items():
        assert POINTER_INDEX + address.offset // 8 >= MEMORY_INDEX
        after[POINTER_INDEX + address.offset // 8] = constraints.evaluate(value)
    return (
        after,
        {name: constraints.evaluate(value) for name, value in cpu.flags.items()},
        cpu.pointer_registers - {None},
    )


@pytest.mark.parametrize(
    ("backend", "models", "registers", "flags"),
    [
        (
            "x86-64-avx2",
            {**x86_64.INSTRUCTION_MODELS, **avx2.INSTRUCTION_MODELS},
            X86_REGISTERS,
            X86_FLAG_BITS,
        ),
        ("arm64-schoolbook", arm64.INSTRUCTION_MODELS, ARM_REGISTERS, ARM_FLAG_BITS),
    ],
    ids=["x86-64", "arm64"],
)
def test_every_instruction_does_what_its_model_says(tmp_path, backend, models, registers, flags):
    build = build_for(backend)
    distinct = list(
        dict.fromkeys(each for code in disassemble_routines(build.library).values() for each in code[:-1])
    )
    mnemonic_counts = Counter(instruction.mnemonic for instruction in distinct)
    assert mnemonic_counts.keys() == models.keys()
    cases = [
        each for each in distinct for _ in range(2 + CASES_PER_MNEMONIC // mnemonic_counts[each.mnemonic])
    ]
    rng = random.Random(1)
    states = [random_cpu_state(rng, instruction, flags) for instruction in cases]

    outcomes = run_instructions(build, registers is ARM_REGISTERS, cases, states, tmp_path)
    for instruction, before, real in zip(cases, states, outcomes, strict=True):
        after, modelled_flags, pointers = run_model(models, instruction, before, registers, flags)
        assert modelled_flags == {name: real[FLAGS_INDEX] >> flags[name] & 1 for name in modelled_flags}, (
            instruction
        )
        for unmodelled in (FLAGS_INDEX, *map(registers.index, pointers)):
            after[unmodelled] = real[unmodelled]
        assert after == real, instruction
