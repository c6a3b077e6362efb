"""This module proves that the instructions of an assembly routine meet its contract, for all inputs."""

from collections.abc import Mapping, Sequence

from .bounds import FIELD_PRIME
from .contracts import RoutineContract
from .disassembly import Instruction, MemoryOperand
from .field_element_layouts import Layout, LimbSum
from .machine import SymbolicCpu
from .symbolic import CONSTANT_TERM, Constraints, SymbolicInt, UnprovenError, constant


def without_return(code: Sequence[Instruction]) -> Sequence[Instruction]:
    """No branch instruction has a model, so the final return is the only branch that a routine can have."""
    if code[-1] != Instruction("ret", ()):
        raise UnprovenError("the routine does not end in a return")
    return code[:-1]


def prove_contract(contract: RoutineContract, code: Sequence[Instruction]) -> None:
    """Raises `UnprovenError` unless the instructions meet the contract.

    The instructions are run symbolically once for each combination of outcomes of their conditional moves.
    """
    cases: list[list[int]] = [[]]
    while cases:
        case = cases.pop()
        constraints = Constraints(case)
        try:
            _prove_contract_under_assumptions(contract, code, constraints)
        except UnprovenError:
            # Some combinations cannot occur, such as a carry out of a sum that is too small for one.
            if not (constraints.case_bits and constraints.is_contradictory()):
                raise
        cases += [[*constraints.case_bits[:i], 1] for i in range(len(case), len(constraints.case_bits))]


def _prove_contract_under_assumptions(
    contract: RoutineContract, code: Sequence[Instruction], constraints: Constraints
) -> None:
    locations = contract.writable.union(*(layout.locations for layout in contract.inputs.values()))
    cpu = SymbolicCpu(
        constraints, {each.base_register for each in locations if isinstance(each, MemoryOperand)}
    )
    for location, value in contract.presets.items():
        cpu.write(location, constant(value))
    for layout in contract.inputs.values():
        layout.fill_with_unknowns(cpu)
    inputs = {name: layout.read(cpu) for name, layout in contract.inputs.items()}
    cpu.written_locations.clear()

    for instruction in code:
        cpu.execute(contract.instruction_models, instruction)

    if forbidden := cpu.written_locations - contract.writable:
        raise UnprovenError(f"the routine overwrites {forbidden}")
    is_arm64 = "umulh" in contract.instruction_models
    lemma = _prove_karatsuba_lemma(constraints, inputs) if is_arm64 else constant(0)
    for layout, formula in contract.results.items():
        error = (layout.read(cpu) * -(2**layout.dropped_bits) + formula(inputs)).value
        # The Karatsuba lemma is a sum that equals zero, so subtracting a multiple of it keeps the error's
        # value. The subtraction cancels the error's products of words that are not inputs.
        error -= lemma * error.terms.get(next(iter(lemma.terms), CONSTANT_TERM), 0)
        if not _is_right(constraints, layout, error):
            raise UnprovenError("a result can be wrong")
        if not layout.is_within_bounds(cpu):
            raise UnprovenError("a result can be out of its bounds")
        if layout in contract.intermediates:
            inputs[contract.intermediates[layout]] = layout.read(cpu)


def _is_right(constraints: Constraints, layout: Layout, error: SymbolicInt) -> bool:
    if layout.modulus:
        return _is_multiple(constraints, error, layout.modulus)
    return constraints.is_provably_between(error, 0, 2**layout.dropped_bits - 1)


def _is_multiple(constraints: Constraints, error: SymbolicInt, modulus: int = FIELD_PRIME) -> bool:
    """Returns whether a computed value minus its expected value is always a multiple of the modulus.

    Each carry that the code passes on cancels out of that difference, or leaves such a multiple in
    it. The unknowns that remain are the carries that the code drops. The solver z3 must prove each of those
    to be constant, in the order in which they arose.
    """
    remainder = 0
    for unknown, coefficient in sorted(error.terms.items()):
        if coefficient % modulus:
            value = constraints.prove_constant(unknown)
            if value is None:
                return False
            remainder += coefficient * value
    return remainder % modulus == 0


def _prove_karatsuba_lemma(constraints: Constraints, inputs: Mapping[str, LimbSum]) -> SymbolicInt:
    """Returns a sum that equals zero, and that relates the middle product of Arm64's Karatsuba to products of
    input words.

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
        equal = [d for d in (low - high, high - low) if _is_multiple(constraints, (factor - d).value)]
        if not equal:
            raise UnprovenError("a factor is not the absolute difference of two halves")
        computed.append(factor)
        expected.append(equal[0])
    lemma = (computed[0] * computed[1] - expected[0] * expected[1]).value
    constraints.assume_between(lemma, 0, 0)
    return lemma
