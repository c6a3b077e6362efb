"""Proves that a routine's instructions meet its contract, for all inputs."""

from collections.abc import Iterator, Mapping, Sequence

from . import ladder_step
from .bounds import P
from .code import Address, Instruction
from .contracts import CONTRACTS, Contract
from .integers import ONE, Facts, Integer, UnprovenError, constant
from .machine import Machine
from .places import Number


def obligations(name: str, code: Sequence[Instruction]) -> Iterator[tuple[Contract, Sequence[Instruction]]]:
    """What there is to prove of a routine. The models have no branch, so the return is its only one."""
    if code[-1] != Instruction("ret", ()):
        raise UnprovenError("it does not end in a return")
    if name == ladder_step.NAME:
        yield next(ladder_step.parts(code[:-1], swap=True))
        yield from ladder_step.parts(code[:-1], swap=False)
    else:
        yield CONTRACTS[name], code[:-1]


def prove(contract: Contract, code: Sequence[Instruction]) -> None:
    """Raises `UnprovenError` if it does not hold. It goes through every case that the code tells apart."""
    cases: list[list[int]] = [[]]
    while cases:
        case = cases.pop()
        facts = Facts(case)
        _prove_case(contract, code, facts)
        cases += [[*facts.decisions[:i], 1] for i in range(len(case), len(facts.decisions))]


def _prove_case(contract: Contract, code: Sequence[Instruction], facts: Facts) -> None:
    allowed = contract.scratch.union(*(place.cells for place in contract.results))
    cells = allowed.union(*(place.cells for place in contract.inputs.values()))
    machine = Machine(facts, pointers={cell.base for cell in cells if isinstance(cell, Address)})
    machine.registers |= {name: constant(value) for name, value in contract.given.items()}
    for place in contract.inputs.values():
        place.fill(machine)
    inputs = {name: place.read(machine) for name, place in contract.inputs.items()}
    machine.changed.clear()

    for instruction in code:
        machine.execute(contract.semantics, instruction)

    if forbidden := machine.changed - allowed:
        raise UnprovenError(f"it changes {forbidden}")
    lemma = _karatsuba_lemma(facts, inputs)
    for place, formula in contract.results.items():
        error = place.read(machine).value - formula(inputs).value
        # Adding a multiple of the lemma adds zero, and takes its products out.
        error -= lemma * error.terms.get(next(iter(lemma.terms), ONE), 0)
        if not _is_multiple_of_p(facts, error):
            raise UnprovenError("a result can be wrong modulo p")
        if not place.fits(machine):
            raise UnprovenError("a result can be out of its bounds")


def _is_multiple_of_p(facts: Facts, error: Integer) -> bool:
    """Each carry that is passed on cancels out of the error, or leaves a multiple of p in it.

    What remains are the carries that the code drops. z3 must show each to be constant, in their order.
    """
    remainder = 0
    for unknown, coefficient in sorted(error.terms.items()):
        if coefficient % P:
            value = facts.value_of(Integer({unknown: 1}, *facts.ranges[unknown]))
            if value is None:
                return False
            remainder += coefficient * value
    return remainder % P == 0


def _karatsuba_lemma(facts: Facts, inputs: Mapping[str, Number]) -> Integer:
    """A sum that is zero, which ties products of words that are no inputs to products of inputs.

    z3 first shows those words to be ±(a0 - a1) and ±(b0 - b1), of the inputs' halves. Equal factors have
    equal products: that step is the one that is not linear.
    """
    given = {limb.key for number in inputs.values() for _, limb in number.limbs}
    derived = [(a, b) for a, b, _ in facts.products.values() if not {a.key, b.key} <= given]
    if not derived:
        return constant(0)
    computed, meant = list[Number](), list[Number]()
    for words, whole in zip(zip(*derived[:2], strict=True), inputs.values(), strict=True):
        low, high = (Number(facts, ((1, whole.limbs[i][1]), (2**64, whole.limbs[i + 1][1]))) for i in (0, 2))
        factor = Number(facts, tuple(zip((1, 2**64), words, strict=True)))
        # The two sides are less than 2^130 apart, so they are equal if they are modulo p.
        equal = [d for d in (low - high, high - low) if _is_multiple_of_p(facts, (factor - d).value)]
        if not equal:
            raise UnprovenError("a factor is not the distance between two halves")
        computed.append(factor)
        meant.append(equal[0])
    lemma = (computed[0] * computed[1] - meant[0] * meant[1]).value
    facts.assume(lemma, 0, 0)
    return lemma
