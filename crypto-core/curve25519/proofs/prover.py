"""This module proves that the instructions of an assembly routine meet its contract, for all inputs."""

from collections.abc import Iterator, Mapping, Sequence

from . import ladder_step
from .bounds import FIELD_PRIME
from .contracts import CONTRACTS, ProofObligation, RoutineContract
from .disassembly import Instruction, MemoryOperand
from .field_element_layouts import LimbSum
from .machine import SymbolicCpu
from .symbolic import CONSTANT_TERM, Constraints, SymbolicInt, UnprovenError, constant


def proof_obligations(name: str, code: Sequence[Instruction]) -> Iterator[ProofObligation]:
    """Yields each contract that the named routine must meet, with the instructions that must meet it.

    No branch instruction has a model, so the final return is the only branch that a proven routine can have.
    """
    if code[-1] != Instruction("ret", ()):
        raise UnprovenError("the routine does not end in a return")
    if name == ladder_step.ROUTINE_NAME:
        # Only the first stage of the ladder step reads the swap flag, so only that stage is proven twice.
        yield next(ladder_step.split_into_stages(code[:-1], swap=True))
        yield from ladder_step.split_into_stages(code[:-1], swap=False)
    else:
        yield CONTRACTS[name], code[:-1]


def prove_contract(contract: RoutineContract, code: Sequence[Instruction]) -> None:
    """Raises `UnprovenError` unless the instructions meet the contract.

    The instructions are run symbolically once for each combination of outcomes of their conditional moves.
    """
    cases: list[list[int]] = [[]]
    while cases:
        case = cases.pop()
        constraints = Constraints(case)
        _prove_contract_under_assumptions(contract, code, constraints)
        cases += [[*constraints.case_bits[:i], 1] for i in range(len(case), len(constraints.case_bits))]


def _prove_contract_under_assumptions(
    contract: RoutineContract, code: Sequence[Instruction], constraints: Constraints
) -> None:
    writable = contract.clobbered.union(*(layout.locations for layout in contract.results))
    locations = writable.union(*(layout.locations for layout in contract.inputs.values()))
    cpu = SymbolicCpu(
        constraints, {each.base_register for each in locations if isinstance(each, MemoryOperand)}
    )
    cpu.registers |= {name: constant(value) for name, value in contract.preset_registers.items()}
    for layout in contract.inputs.values():
        layout.fill_with_unknowns(cpu)
    inputs = {name: layout.read(cpu) for name, layout in contract.inputs.items()}
    cpu.written_locations.clear()

    for instruction in code:
        cpu.execute(contract.instruction_models, instruction)

    if forbidden := cpu.written_locations - writable:
        raise UnprovenError(f"the routine overwrites {forbidden}")
    lemma = _prove_karatsuba_lemma(constraints, inputs)
    for layout, formula in contract.results.items():
        error = layout.read(cpu).value - formula(inputs).value
        # The Karatsuba lemma is a sum that equals zero, so subtracting a multiple of it keeps the error's
        # value. The subtraction cancels the error's products of words that are not inputs.
        error -= lemma * error.terms.get(next(iter(lemma.terms), CONSTANT_TERM), 0)
        if not _is_zero_mod_prime(constraints, error):
            raise UnprovenError("a result can be wrong modulo p")
        if not layout.is_within_bounds(cpu):
            raise UnprovenError("a result can be out of its bounds")


def _is_zero_mod_prime(constraints: Constraints, error: SymbolicInt) -> bool:
    """Returns whether a computed value minus its expected value is always zero modulo the field's prime.

    Each carry that the code passes on cancels out of that difference, or leaves a multiple of the prime in
    it. The unknowns that remain are the carries that the code drops. The solver z3 must prove each of those
    to be constant, in the order in which they arose.
    """
    remainder = 0
    for unknown, coefficient in sorted(error.terms.items()):
        if coefficient % FIELD_PRIME:
            value = constraints.prove_constant(unknown)
            if value is None:
                return False
            remainder += coefficient * value
    return remainder % FIELD_PRIME == 0


def _prove_karatsuba_lemma(constraints: Constraints, inputs: Mapping[str, LimbSum]) -> SymbolicInt:
    """Returns a sum that equals zero, and that relates Karatsuba's middle product to products of input words.

    Karatsuba's method multiplies |a0 - a1| by |b0 - b1|, where a0, a1, b0 and b1 are the inputs' halves. The
    solver z3 first proves that the routine's two factors are those differences. Equal factors have equal
    products, and that is the proof's only step that is not linear. A routine that multiplies only input words
    needs no lemma, and gets the constant zero.
    """
    input_keys = {limb.hashable_terms for number in inputs.values() for _, limb in number.weighted_limbs}
    derived = [
        (a, b)
        for a, b, _ in constraints.products.values()
        if {a.hashable_terms, b.hashable_terms} - input_keys
    ]
    if not derived:
        return constant(0)
    computed, expected = list[LimbSum](), list[LimbSum]()
    for factor_words, operand in zip(zip(*derived[:2], strict=True), inputs.values(), strict=True):
        words = [*(limb for _, limb in operand.weighted_limbs), *factor_words]
        low, high, factor = (LimbSum(constraints, ((1, words[i]), (2**64, words[i + 1]))) for i in (0, 2, 4))
        # The factor and the difference of the halves are less than 2^130 apart, so they are equal if they are
        # equal modulo the field's prime.
        equal = [d for d in (low - high, high - low) if _is_zero_mod_prime(constraints, (factor - d).value)]
        if not equal:
            raise UnprovenError("a factor is not the absolute difference of two halves")
        computed.append(factor)
        expected.append(equal[0])
    lemma = (computed[0] * computed[1] - expected[0] * expected[1]).value
    constraints.assume_between(lemma, 0, 0)
    return lemma
