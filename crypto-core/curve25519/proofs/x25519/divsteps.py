"""This module proves that a routine returns the transition matrix of 20 divsteps, and the delta after them.

The routine packs the low 20 bits of f with one row of the matrix into a word, and those of g with the other
row. It runs the divsteps on those two words, and takes the rows out again. The proof has a part for the
packing, for one step's instructions, and for the unpacking. A lemma about integers shows that the words'
steps are those of f and g.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

from ..bit_vectors import BitVectorCpu, Term, prove, z3
from ..disassembly import Instruction, Location
from ..symbolic import UnprovenError
from . import inverse

_STEPS = inverse.BATCH_STEPS
_FIRST_PLACE, _SECOND_PLACE = 20, 42
_MAX_LOW = 2 ** (_STEPS - 1)
_PACKING_LENGTH, _UNPACKING_LENGTH = 11, 14
_STEP_CONSTANTS: dict[Location, Term] = {"r10": z3.BitVecVal(-2, 64)}


def _divstep(is_positive: bool, is_odd: bool, f: Term, g: Term) -> tuple[Term, Term]:
    """Returns the next f, and twice the next g. Bernstein and Yang's delta is positive where zeta is
    negative."""
    if not is_odd:
        return f, g
    return (g, g - f) if is_positive else (f, g + f)


def _packed(low: Term, row: Sequence[Term], steps: int) -> Term:
    return low + (row[0] * 2**_FIRST_PLACE + row[1] * 2**_SECOND_PLACE) * 2 ** (_STEPS - steps)


def _is_within(value: Term, most: int) -> Term:
    return z3.And(-most <= value, value <= most)


def _is_low_part(value: Term) -> Term:
    return z3.And(value >= -_MAX_LOW, value < _MAX_LOW)


def prove_divsteps(batch: int, code: Sequence[Instruction]) -> None:
    steps = code[_PACKING_LENGTH:-_UNPACKING_LENGTH]
    step = steps[: len(steps) // _STEPS]
    if list(steps) != list(step) * _STEPS:
        raise UnprovenError(f"the routine does not have {_STEPS} equal steps")
    written = (
        _prove_packing(batch, code[:_PACKING_LENGTH])
        | _prove_step(step)
        | _prove_unpacking(code[-_UNPACKING_LENGTH:])
    )
    if forbidden := written - inverse.divsteps(batch).contract.writable:
        raise UnprovenError(f"the routine overwrites {forbidden}")
    _prove_lemma()


def _prove_packing(batch: int, code: Sequence[Instruction]) -> set[Location]:
    f, g, zeta = z3.BitVecs("f g zeta", 64)
    cpu = BitVectorCpu({"r12": f, "r13": g, "r15": zeta}).run(code)
    f, g = (
        z3.SignExt(64 - _STEPS, z3.Extract(_STEPS * (batch + 1) - 1, _STEPS * batch, each)) for each in (f, g)
    )
    expected = {"rax": _packed(f, (1, 0), 0), "rcx": _packed(g, (0, 1), 0), "r15": zeta, **_STEP_CONSTANTS}
    prove(
        z3.And([cpu.read(place) == value for place, value in expected.items()]),
        "the words are packed wrongly",
    )
    return cpu.written_locations


def _prove_step(code: Sequence[Instruction]) -> set[Location]:
    """The lemma shows that no sum of the two words overflows, so their 64-bit divstep is that of integers.

    z3 is given each sign of zeta and each parity of g by itself, because it cannot split those cases in
    useful time.
    """
    written = set[Location]()
    for is_positive, is_odd in product((False, True), repeat=2):
        f, g = z3.BitVec("f", 64), z3.Concat(z3.BitVec("g", 63), z3.BitVecVal(int(is_odd), 1))
        zeta = z3.Concat(z3.BitVecVal(int(is_positive), 1), z3.BitVec("zeta", 63))
        cpu = BitVectorCpu({"rax": f, "rcx": g, "r15": zeta, **_STEP_CONSTANTS}).run(code)
        next_f, twice_g = _divstep(is_positive, is_odd, f, g)
        next_zeta = -zeta - 2 if is_positive and is_odd else zeta - 1
        for place, value in {"rax": next_f, "rcx": twice_g >> 1, "r15": next_zeta, **_STEP_CONSTANTS}.items():
            prove(z3.simplify(cpu.read(place) == value), "a step is no divstep")
        written |= cpu.written_locations
    return written


def _prove_unpacking(code: Sequence[Instruction]) -> set[Location]:
    f, g, zeta, *matrix = z3.BitVecs("f g zeta u v q r", 64)
    cpu = BitVectorCpu(
        {"rax": _packed(f, matrix[:2], _STEPS), "rcx": _packed(g, matrix[2:], _STEPS), "r15": zeta}
    ).run(code)
    given = [_is_low_part(f), _is_low_part(g), *(_is_within(entry, 2**_STEPS) for entry in matrix)]
    for layout, value in zip([*inverse.BATCH_MATRIX.values(), inverse.ZETA], [*matrix, zeta], strict=True):
        prove(cpu.read(layout.locations[0]) == value, "the matrix is unpacked wrongly", given)
    return cpu.written_locations


@cache
def _prove_lemma() -> None:
    """Proves by induction that the divsteps of the packed words build the transition matrix of the whole f
    and g.

    After i steps, each word is its number's low part packed with its row, and the whole number differs from
    that low part by a multiple of 2^(20 - i). Both then take the same branch, which is what defines the
    matrix.
    """
    half_f, half_g, f_high, g_high, u, v, q, r = z3.Ints("half_f half_g f_high g_high u v q r")
    low_parts = z3.Ints("f g")
    prove(
        _invariant(0, *low_parts, *map(z3.IntVal, (1, 0, 0, 1))),
        "the lemma has no base",
        map(_is_low_part, low_parts),
    )
    for steps, is_positive, is_odd in product(range(_STEPS), (False, True), (False, True)):
        step, f, g = partial(_divstep, is_positive, is_odd), 2 * half_f + 1, 2 * half_g + int(is_odd)
        f2, g2 = step(f, g)[0], step(f, g)[1] / 2
        # The first row is doubled where g is halved, and so is f's high part, whose weight halves.
        (u2, q2), (v2, r2), (f_high2, g_high2) = (
            (2 * a, b) for a, b in (step(u, q), step(v, r), step(f_high, g_high))
        )
        words = _packed(f, (u, v), steps), _packed(g, (q, r), steps)
        words2 = _packed(f2, (u2, v2), steps + 1), _packed(g2, (q2, r2), steps + 1)
        weight = 2 ** (_STEPS - steps - 1)
        wholes, wholes2 = (
            (f + 2 * weight * f_high, g + 2 * weight * g_high),
            (f2 + weight * f_high2, g2 + weight * g_high2),
        )
        claims = [
            _invariant(steps + 1, f2, g2, u2, v2, q2, r2),
            f2 % 2 == 1,
            _is_within(2 * words2[1], 2**63 - 1),
        ]
        for before, after in ((words, words2), (wholes, wholes2)):
            claims += [
                before[1] % 2 == int(is_odd),
                after[0] == step(*before)[0],
                2 * after[1] == step(*before)[1],
            ]
        prove(
            z3.simplify(z3.And(claims)),
            "the lemma about packed words fails",
            [_invariant(steps, f, g, u, v, q, r)],
        )


def _invariant(steps: int, f: Term, g: Term, *matrix: Term) -> Term:
    """The second column never reaches its bound in both rows, which keeps the sum of the words below 2^63."""
    _, v, _, r = matrix
    column = (_is_within(each, 2 ** (steps + 1) - 1) for each in (v + r, v - r))
    return z3.And(_is_low_part(f), _is_low_part(g), *column, *(_is_within(each, 2**steps) for each in matrix))
