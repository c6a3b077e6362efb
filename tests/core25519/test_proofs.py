"""Runs the proofs on the routines as they were built, and shows that the proofs can fail."""

import json
from dataclasses import replace
from functools import cache

import pytest
from probes import arm, native, x86

from pqttlb.testbed.binaries import installed_binaries
from proofs import ladder_step
from proofs.code import Address, Instruction, routines
from proofs.constant_time import variable_time
from proofs.contracts import CONTRACTS
from proofs.formulas import LAWS, prove_assembly_step, prove_formula
from proofs.integers import UnprovenError, constant
from proofs.prover import obligations, prove

NAMES = [*CONTRACTS, ladder_step.NAME]


@cache
def routines_of(build):
    return routines(build.library)


def code_of(name):
    return routines_of(arm() if "_arm_" in name else x86())[name]


@pytest.mark.parametrize("name", NAMES)
def test_each_routine_meets_its_contract_in_constant_time(name):
    for contract, code in obligations(name, code_of(name)):
        prove(contract, code)
    assert variable_time(code_of(name)) == set()


def test_no_routine_is_without_a_contract():
    assert routines_of(x86()).keys() | routines_of(arm()).keys() == set(NAMES)


def test_the_endpoint_holds_the_routines_that_are_proven():
    assert routines(installed_binaries().endpoint) == routines_of(native())


# The flag that each instruction takes in, and its value when there is nothing to carry.
TAKES = {"adcx": ("CF", 0), "adox": ("OF", 0), "adc": ("CF", 0), "sbb": ("CF", 0)}
ARM_TAKES = {"adc": ("C", 0), "adcs": ("C", 0), "sbc": ("C", 1), "sbcs": ("C", 1)}


def without_each_carry(name, contract, code):
    """Each mutant, with the list that tells afterwards whether its carry could ever have been set."""
    takes = ARM_TAKES if "_arm_" in name else TAKES
    for i, instruction in enumerate(code):
        if instruction.mnemonic in takes:
            mattered = []

            def drop(machine, flag, neutral, mattered=mattered):
                mattered.append(machine.flag(flag).known != neutral)
                machine.flags[flag] = constant(neutral)

            semantics = {**contract.semantics, "drop": drop}
            mutant = [*code[:i], Instruction("drop", takes[instruction.mnemonic]), *code[i:]]
            yield replace(contract, semantics=semantics), mutant, mattered
        elif instruction.mnemonic.startswith("vpadd") and "ymm13" in instruction.operands[1:]:
            # ymm13 holds the carry: this passes on the other operand, or nothing.
            target, *sources = instruction.operands
            kept = [source for source in sources if source != "ymm13"]
            instead = Instruction("vmovdqa", (target, *kept)) if kept else Instruction("vpxor", (target,) * 3)
            yield contract, [*code[:i], instead, *code[i + 1 :]], [True]


def holds(contract, code):
    try:
        prove(contract, code)
    except UnprovenError as error:
        assert "wrong modulo p" in str(error) or "distance" in str(error)  # noqa: PT017
        return False
    return True


@pytest.mark.parametrize("name", NAMES)
def test_dropping_any_one_carry_makes_the_proof_fail(name):
    dropped = 0
    for contract, code in obligations(name, code_of(name)):
        for mutated, mutant, mattered in without_each_carry(name, contract, code):
            # The first link of an ADCX or ADOX chain takes a flag that has just been cleared.
            assert holds(mutated, mutant) == (not any(mattered)), mutant
            dropped += any(mattered)
    assert dropped >= 6


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (Instruction("mov", ("rbx", "rax")), "it changes"),
        (Instruction("mov", (Address("rsi", 0), "rax")), "it changes"),
        (Instruction("mov", ("rax", Address("rsi", 32))), "holds nothing"),
        (Instruction("mov", ("rax", Address("r8", 0))), "no word of the caller's"),
        (Instruction("jb", (0,)), "jb"),
        (Instruction("mov", ("r8", "r9")), "wrong modulo p"),
    ],
)
def test_a_routine_that_strays_is_not_proven(extra, reason):
    contract = CONTRACTS["core25519_adx_mul"]
    with pytest.raises(UnprovenError, match=reason):
        prove(contract, [*code_of("core25519_adx_mul")[:-1], extra])


def test_a_result_that_is_right_but_too_large_is_not_proven():
    contract = CONTRACTS["core25519_x86_add"]
    ((place, formula),) = contract.results.items()
    with pytest.raises(UnprovenError, match="bounds"):
        prove(
            replace(contract, results={replace(place, most=2**256 - 2): formula}),
            code_of("core25519_x86_add")[:-1],
        )


def test_a_division_is_not_constant_time():
    assert variable_time([Instruction("div", ("rcx",)), Instruction("ret", ())]) == {"div"}


@cache
def formulas():
    return {
        name: results for name, *results in map(json.loads, native().probe("formulas").stdout.splitlines())
    }


@pytest.mark.parametrize("name", LAWS)
def test_each_formula_is_the_curves_law_and_is_not_with_a_sign_changed(name):
    assert formulas().keys() == LAWS.keys()
    prove_formula(name, formulas()[name])
    first, *rest = formulas()[name]
    with pytest.raises(UnprovenError, match="law"):
        prove_formula(name, [["sub", 0, first], *rest])


def test_a_formula_that_leaves_out_its_carry_is_not_proven():
    def stripped(expression):
        if not isinstance(expression, list):
            return expression
        return stripped(expression[1]) if expression[0] == "carry" else list(map(stripped, expression))

    with pytest.raises(UnprovenError, match="too large"):
        prove_formula("lanes double", stripped(formulas()["lanes double"]))


@pytest.mark.parametrize("swap", [False, True])
def test_the_pieces_of_the_assembly_step_make_a_ladder_step(swap):
    prove_assembly_step(swap)
