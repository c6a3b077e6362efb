"""These tests run the proof of the whole x25519 function, and show that each kind of mistake makes it
fail."""

from dataclasses import replace

import pytest
from probes import routines_in_build, x86_build

from proofs.disassembly import Instruction, MemoryOperand
from proofs.prover import prove_contract
from proofs.routines import proof_obligations, prove_routine
from proofs.symbolic import UnprovenError
from proofs.x25519 import composition, conversions, frame, inverse, ladder_step
from proofs.x25519.control_flow import KINDS, inversion_calls

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", KINDS)
def test_the_contracts_of_the_ladder_make_the_rfcs_ladder(kind):
    composition.prove_ladder(kind)


def test_the_contracts_of_the_inversion_make_enough_divsteps_and_the_quotient():
    composition.prove_division()
    assert inverse.ROUNDS * inverse.ROUND_STEPS >= 590


def test_contracts_that_make_another_curves_step_are_not_proven(monkeypatch):
    monkeypatch.setattr(ladder_step, "CURVE_A24", 121666)
    for kind in KINDS:
        with pytest.raises(UnprovenError, match="law"):
            composition.prove_ladder(kind)


def test_a_contract_whose_input_an_earlier_one_does_not_bound_is_not_proven(monkeypatch):
    name, contract = conversions.ENCODE
    demanding = replace(contract, inputs={**contract.inputs, "D": frame.slot("D", 2**255)})
    monkeypatch.setattr(conversions, "ENCODE", frame.Call(name, demanding))
    with pytest.raises(UnprovenError, match="within the bounds"):
        composition.prove_division()


def test_no_routine_leaves_the_frame_that_its_caller_gives_it():
    """`src/x25519/x86_64.rs` gives 67 times 32 bytes to a shared secret, and 18 times to an inversion."""
    routines, of_inversion = routines_in_build(x86_build()), {call.name for call in inversion_calls()}
    for name, code in routines.items():
        size = 32 * (18 if name in of_inversion else 67)
        for instruction in code:
            for each in instruction.operands:
                if isinstance(each, MemoryOperand) and each.base_register == "rdi":
                    assert 0 <= each.offset + 192 <= size - 8, (name, instruction)
    assert frame.END - frame.START == 32 * 67


def replaced(old, new, count=1):
    """Returns a change of the first instructions that are equal to `old`."""

    def change(code):
        places = [i for i, each in enumerate(code) if each == old][:count]
        return [new if i in places else each for i, each in enumerate(code)]

    return change


def without(mnemonic):
    """Returns a change that has each such instruction move its target onto itself."""
    return lambda code: [
        Instruction("mov", each.operands[:1] * 2) if each.mnemonic == mnemonic else each for each in code
    ]


def words_of_the_key_exchanged(code):
    low, high = frame.slot("key").locations[1:3]
    start = next(i for i, each in enumerate(code) if each.mnemonic == "call")
    exchanged = {low: high, high: low}
    return code[:start] + [
        Instruction(i.mnemonic, tuple(exchanged.get(o, o) for o in i.operands)) for i in code[start:]
    ]


def lowest_bit_first(code):
    """Takes each swap from the lowest bit of its word, where the routine takes it from the highest."""
    take, advance = Instruction("sar", ("rax", 63)), Instruction("add", ("rcx", "rcx"))
    code = replaced(take, Instruction("and", ("rax", 1)), 4)(code)
    code = replaced(advance, Instruction("neg", ("rax",)), 4)(code)
    stores = [Instruction("mov", (word, "rcx")) for word in frame.slot("key").locations]
    return [Instruction("shr", (each.operands[0], 1)) if each in stores else each for each in code]


def counting(old, new):
    return replaced(Instruction("mov", (frame.COUNTER, old)), Instruction("mov", (frame.COUNTER, new)))


def first_with(mnemonic, operands):
    def change(code):
        old = next(each for each in code if each.mnemonic == mnemonic)
        return replaced(old, Instruction(*operands(*old.operands)))(code)

    return change


MISTAKES_OF_THE_LOOP = {
    "a swap left out": (
        replaced(Instruction("mov", (frame.SWAP, "rax")), Instruction("mov", (frame.SWAP, 0))),
        "swaps",
    ),
    "the key's words in the wrong order": (words_of_the_key_exchanged, "swaps"),
    "each word's bits in the wrong order": (lowest_bit_first, "swaps"),
    "one step short": (counting(63, 62), "and not of .*ladder_step"),
    "one step too many": (counting(63, 64), "is of .*ladder_step"),
    "bit 254 not set": (without("or"), "swaps"),
    "the low bits not cleared": (
        replaced(Instruction("and", ("r8", 2**64 - 8)), Instruction("and", ("r8", -4))),
        "swaps",
    ),
    "the peer's top bit not ignored": (first_with("and", lambda word, _: ("and", (word, -1))), "decoded"),
    "a branch on the key": (
        replaced(Instruction("dec", (frame.COUNTER,)), Instruction("dec", (frame.slot("key").locations[3],))),
        "branch",
    ),
    "a write to a slot": (
        replaced(Instruction("sar", ("rax", 63)), Instruction("mov", (MemoryOperand("rdi", 0), 0))),
        "overwrites",
    ),
}


def assert_not_proven(name, change, reason, proven_as=None):
    routines = routines_in_build(x86_build())
    mutant = change(routines[name])
    assert mutant != routines[name]
    with pytest.raises(UnprovenError, match=reason):
        prove_routine(proven_as or name, {**routines, name: mutant})


@pytest.mark.parametrize("mistake", MISTAKES_OF_THE_LOOP)
@pytest.mark.parametrize("kind", KINDS)
def test_a_mistake_in_the_loop_makes_the_proof_fail(kind, mistake):
    assert_not_proven(f"core25519_{kind}_x25519", *MISTAKES_OF_THE_LOOP[mistake])


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_that_ignores_the_swap_is_not_proven(kind):
    name = f"core25519_{kind}_ladder_step"
    no_mask = first_with("vpbroadcastq", lambda target, _: ("vpxor", (target,) * 3))
    change = no_mask if kind in ("avx2", "ifma") else without("cmovne")
    assert_not_proven(name, change, "can be wrong")
    unswapped, *_ = proof_obligations(name, change(routines_in_build(x86_build())[name]))
    prove_contract(*unswapped)


def test_an_inversion_one_round_short_is_not_proven():
    assert_not_proven(
        "core25519_x86_invert", counting(10, 9), "and not of .*round_start", "core25519_avx2_x25519"
    )


@pytest.mark.parametrize("name", ["core25519_x86_encode", "core25519_x86_inverse_start"])
def test_a_missing_final_reduction_makes_the_proof_fail(name):
    assert_not_proven(name, without("cmovb"), "out of its bounds")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (without("neg"), "no divstep"),
        (without("dec"), "no divstep"),
        (replaced(Instruction("shl", ("rax", 24)), Instruction("shl", ("rax", 44))), "packed"),
        (replaced(Instruction("add", ("r8", 2**19)), Instruction("add", ("r8", 0))), "unpacked"),
        (lambda code: code[:11] + code[26:], "20 equal steps"),
    ],
)
def test_a_mistake_in_a_batch_of_divsteps_makes_the_proof_fail(change, reason):
    assert_not_proven("core25519_x86_divsteps_1", change, reason)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        (
            "invert",
            replaced(Instruction("mov", (frame.COUNTER, 10)), Instruction("or", (frame.COUNTER, 10))),
            "undefined",
        ),
        ("x25519", lambda code: [*code[:-1], Instruction("ret", (8,))], "ret"),
        ("x25519", lambda code: [*code[:-1], Instruction("vzeroall", ()), code[-1]], "not every x86-64"),
        (
            "ladder_end",
            lambda code: [Instruction("mov", ("rax", 1)), Instruction("shr", ("rax", 64)), *code],
            "shifts by",
        ),
    ],
)
def test_an_instruction_that_is_right_only_by_luck_is_not_proven(name, change, reason):
    assert_not_proven(f"core25519_x86_{name}", change, reason)
