"""The proofs' model of each instruction, against the processor or qemu.

The model runs as it does in a proof, on unknowns. Each unknown is given its value on the side, and then
every fact that a proof could lean on must be true, and every result must be the processor's.
"""

import random
from collections import Counter

import pytest
from harness import ARM_REGISTERS, FLAGS, MEMORY, POINTER, VECTORS, WORDS, X86_REGISTERS, base_of, run
from probes import build_with

from proofs import arm64, avx2, x86_64
from proofs.code import Address, routines
from proofs.integers import Facts, constant
from proofs.machine import Machine

CASES_A_MNEMONIC = 200
X86_FLAGS, ARM_FLAGS = {"CF": 0, "ZF": 6, "OF": 11}, {"C": 29}


class Witnessed(Facts):
    def __init__(self):
        super().__init__()
        self.values = [1]

    def given(self, value, most=2**64 - 1):
        self.values.append(value)
        return self.unknown(0, most)

    def evaluate(self, integer):
        value = sum(self.values[unknown] * coefficient for unknown, coefficient in integer.terms.items())
        assert integer.least <= value <= integer.most
        return value

    def _quotient(self, value, bits):
        self.values.append(self.evaluate(value) >> bits)
        return super()._quotient(value, bits)

    def _product(self, a, b):
        self.values.append(self.evaluate(a) * self.evaluate(b))
        return super()._product(a, b)

    def _decide(self, bit):
        return self.evaluate(bit)

    def check(self):
        assert all(
            least <= value <= most for value, (least, most) in zip(self.values, self.ranges, strict=True)
        )
        assert all(least <= self.evaluate(value) <= most for value, least, most in self.bounded)


def vector_words(name):
    start = VECTORS + 4 * int(name[3:])
    return slice(start, start + 4)


def draw_state(draws, instruction, flags):
    edges = [0, 1, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2**32, 2**64 - 2, 2**64 - 1]
    state = draws.choices(edges + [draws.getrandbits(64) for _ in range(12)], k=WORDS)
    state[FLAGS] = sum(draws.getrandbits(1) << bit for bit in flags.values())
    if instruction.mnemonic == "vpand":
        masks = [2 ** draws.randint(0, 32) - 1 for _ in range(8)]
        state[vector_words(instruction.operands[2])] = [
            a | b << 32 for a, b in zip(masks, masks[4:], strict=False)
        ]
    return state


def modelled(semantics, instruction, state, registers, flags):
    """The state after the instruction, and the flags that the model claims to know."""
    facts, base = Witnessed(), base_of(instruction)
    m = Machine(facts, pointers={base})
    m.registers = {
        name: facts.given(word) for name, word in zip(registers, state, strict=False) if name != base
    }
    m.flags = {name: facts.given(state[FLAGS] >> bit & 1, 1) for name, bit in flags.items()}
    for operand in instruction.operands:
        if isinstance(operand, Address):
            for offset in range(operand.offset, min(operand.offset + 32, 8 * (WORDS - POINTER)), 8):
                m.memory[Address(base, offset)] = facts.given(state[POINTER + offset // 8])
        elif str(operand).startswith("ymm"):
            is_mask = instruction.mnemonic == "vpand" and operand == instruction.operands[2]
            m.vectors[operand] = list(map(constant if is_mask else facts.given, state[vector_words(operand)]))
    m.execute(semantics, instruction)
    facts.check()

    after = list(state)
    for name, value in m.registers.items():
        after[registers.index(name)] = facts.evaluate(value)
    for name, words in m.vectors.items():
        after[vector_words(name)] = map(facts.evaluate, words)
    for address, value in m.memory.items():
        assert POINTER + address.offset // 8 >= MEMORY
        after[POINTER + address.offset // 8] = facts.evaluate(value)
    return after, {name: facts.evaluate(value) for name, value in m.flags.items()}, m.pointers - {None}


@pytest.mark.parametrize(
    ("backend", "semantics", "registers", "flags"),
    [
        ("x86-64-avx2", {**x86_64.SEMANTICS, **avx2.SEMANTICS}, X86_REGISTERS, X86_FLAGS),
        ("arm64-schoolbook", arm64.SEMANTICS, ARM_REGISTERS, ARM_FLAGS),
    ],
    ids=["x86-64", "arm64"],
)
def test_every_instruction_does_what_its_model_says(tmp_path, backend, semantics, registers, flags):
    build = build_with(backend)
    distinct = list(dict.fromkeys(each for code in routines(build.library).values() for each in code[:-1]))
    forms = Counter(instruction.mnemonic for instruction in distinct)
    assert forms.keys() == semantics.keys()
    cases = [each for each in distinct for _ in range(2 + CASES_A_MNEMONIC // forms[each.mnemonic])]
    draws = random.Random(1)
    states = [draw_state(draws, instruction, flags) for instruction in cases]

    outcomes = run(build, registers is ARM_REGISTERS, cases, states, tmp_path)
    for instruction, before, real in zip(cases, states, outcomes, strict=True):
        after, known, pointers = modelled(semantics, instruction, before, registers, flags)
        assert known == {name: real[FLAGS] >> flags[name] & 1 for name in known}, instruction
        for unknowable in (FLAGS, *map(registers.index, pointers)):
            after[unknowable] = real[unknowable]
        assert after == real, instruction
