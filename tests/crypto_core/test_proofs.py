"""These tests run the proofs on the compiled assembly routines, and show that the proofs can fail."""

import json
import re
from dataclasses import replace
from functools import cache

import pytest
from probes import arm64_build, native_build, routines_in_build, x86_build

from pqttlb.testbed.binaries import installed_binaries
from proofs.constant_time import find_variable_time_mnemonics
from proofs.contracts import CONTRACTS
from proofs.disassembly import Instruction, MemoryOperand, disassemble_routines
from proofs.formulas import CURVE_LAWS, prove_formula
from proofs.prover import prove_contract
from proofs.routines import ALL_ROUTINES, ARITHMETIC_ROUTINES, proof_obligations, prove_routine
from proofs.symbolic import UnprovenError, constant

pytestmark = pytest.mark.slow


def routines_beside(name):
    return routines_in_build(arm64_build() if "_arm_" in name else x86_build())


def routine_instructions(name):
    return routines_beside(name)[name]


@pytest.mark.parametrize("name", ALL_ROUTINES)
def test_each_routine_meets_its_contract_in_constant_time(name):
    prove_routine(name, routines_beside(name))


def test_every_routine_has_a_contract():
    assert {*routines_in_build(x86_build()), *routines_in_build(arm64_build())} == set(ALL_ROUTINES)


def test_the_endpoint_holds_the_routines_that_are_proven():
    assert disassemble_routines(installed_binaries().endpoint) == routines_in_build(native_build())


# These tables give, for each instruction that takes in a carry, the flag that it reads and the value of that
# flag when there is nothing to carry.
X86_CARRY_INPUTS = {"adcx": ("CF", 0), "adox": ("OF", 0), "adc": ("CF", 0), "sbb": ("CF", 0)}
ARM_CARRY_INPUTS = {"adc": ("C", 0), "adcs": ("C", 0), "sbc": ("C", 1), "sbcs": ("C", 1)}


def mutants_with_one_carry_dropped(name, contract, code):
    """Yields one faulty copy (mutant) of the code for each carry in it, with that carry dropped. Each mutant
    comes with its contract, and with a list that records during the proof whether the carry could ever have
    been set."""
    carry_inputs = ARM_CARRY_INPUTS if "_arm_" in name else X86_CARRY_INPUTS
    vector_carries = set()
    for i, instruction in enumerate(code):
        target, *sources = instruction.operands
        if instruction.mnemonic in carry_inputs:
            could_carry = []

            def drop_carry(machine, flag, neutral, could_carry=could_carry):
                could_carry.append(machine.read_flag(flag).constant_value != neutral)
                machine.flags[flag] = constant(neutral)

            instruction_models = {**contract.instruction_models, "drop": drop_carry}
            mutant = [*code[:i], Instruction("drop", carry_inputs[instruction.mnemonic]), *code[i:]]
            yield replace(contract, instruction_models=instruction_models), mutant, could_carry
        elif instruction.mnemonic == "vpaddq" and not vector_carries.isdisjoint(sources):
            # The mutant replaces the addition of a carry by a copy of the other operand, or by zero.
            kept = [source for source in sources if source not in vector_carries]
            copy = Instruction("vmovdqa", (target, *kept)) if kept else Instruction("vpxor", (target,) * 3)
            yield contract, [*code[:i], copy, *code[i + 1 :]], [True]
        vector_carries.discard(target)
        if instruction.mnemonic == "vpsrlq" and sources[-1] in (25, 26, 51):
            vector_carries.add(target)


def is_provable(contract, code):
    try:
        prove_contract(contract, code)
    except UnprovenError as error:
        assert re.search("can be wrong|out of its bounds|absolute difference", str(error))  # noqa: PT017
        return False
    return True


# These routines only move or multiply single words, or add and subtract 1, where most carries cannot occur.
WITHOUT_CARRIES = ("to_lanes", "ladder_start", "round_start", "apply_batch")


@pytest.mark.parametrize("name", [name for name in ARITHMETIC_ROUTINES if not name.endswith(WITHOUT_CARRIES)])
def test_dropping_any_one_carry_makes_the_proof_fail(name):
    dropped = 0
    for contract, code in proof_obligations(name, routine_instructions(name)):
        for mutated, mutant, could_carry in mutants_with_one_carry_dropped(name, contract, code):
            # A mutant must still be provable if its carry could never have been set. The first ADCX or ADOX
            # of a sequence is such a case, because it reads a flag that has just been cleared.
            assert is_provable(mutated, mutant) == (not any(could_carry)), mutant
            dropped += any(could_carry)
    assert dropped >= 4


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (Instruction("mov", ("rbx", "rax")), "overwrites"),
        (Instruction("mov", (MemoryOperand("rsi", 0), "rax")), "overwrites"),
        (Instruction("mov", ("rax", MemoryOperand("rsi", 32))), "undefined"),
        (Instruction("mov", ("rax", MemoryOperand("r8", 0))), "the caller's memory"),
        (Instruction("jb", (0,)), "jb"),
        (Instruction("mov", ("r8", "r9")), "can be wrong"),
    ],
)
def test_a_routine_with_a_forbidden_extra_instruction_is_not_proven(extra, reason):
    contract = CONTRACTS["core25519_adx_mul"]
    with pytest.raises(UnprovenError, match=reason):
        prove_contract(contract, [*routine_instructions("core25519_adx_mul")[:-1], extra])


def test_a_result_that_is_right_but_too_large_is_not_proven():
    contract = CONTRACTS["core25519_x86_add"]
    ((layout, formula),) = contract.results.items()
    with pytest.raises(UnprovenError, match="bounds"):
        prove_contract(
            replace(contract, results={replace(layout, maximum=2**256 - 2): formula}),
            routine_instructions("core25519_x86_add")[:-1],
        )


def test_a_division_is_not_constant_time():
    assert find_variable_time_mnemonics([Instruction("div", ("rcx",)), Instruction("ret", ())]) == {"div"}


@cache
def load_formulas():
    return {
        name: results
        for name, *results in map(json.loads, native_build().run_probe("formulas").stdout.splitlines())
    }


@pytest.mark.parametrize("name", CURVE_LAWS)
def test_each_formula_is_proven_and_fails_with_a_sign_changed(name):
    assert load_formulas().keys() == CURVE_LAWS.keys()
    prove_formula(name, load_formulas()[name])
    first, *rest = load_formulas()[name]
    with pytest.raises(UnprovenError, match="law"):
        prove_formula(name, [["sub", 0, first], *rest])


def test_a_formula_that_leaves_out_its_carry_is_not_proven():
    def remove_carries(expression):
        if not isinstance(expression, list):
            return expression
        return (
            remove_carries(expression[1])
            if expression[0] == "carry"
            else list(map(remove_carries, expression))
        )

    with pytest.raises(UnprovenError, match="too large"):
        prove_formula("simd double", remove_carries(load_formulas()["simd double"]))
