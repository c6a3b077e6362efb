"""This module states the contracts of the routines that make up the inversion modulo the prime."""

from math import ceil
from operator import itemgetter

from ..bounds import FIELD_PRIME
from ..contracts import ResultFormula
from ..disassembly import Location, MemoryOperand
from ..field_element_layouts import Layout, LimbLayout
from ..formulas import variables
from . import frame
from .frame import Call, slot, x86_call

ENOUGH_DIVSTEPS = 590
"""After this many, g is zero for all 0 ≤ g ≤ f < 2^256 (Wuille, github.com/sipa/safegcd-bounds)."""
BATCH_STEPS, BATCHES = 20, 3
ROUND_STEPS = BATCH_STEPS * BATCHES
ROUNDS = ceil(ENOUGH_DIVSTEPS / ROUND_STEPS)
FIRST_E = pow(2, -ROUNDS * ROUND_STEPS, FIELD_PRIME)
_WORD = (-(2**63), 2**63 - 1)
_ENTRIES = ("u", "v", "q", "r")


def _word(location: Location, ends: tuple[int, int] = _WORD, modulus: int = 0) -> LimbLayout:
    return LimbLayout((location,), (64,), (ends,), modulus)


def _five_words(offset: int) -> tuple[Location, ...]:
    return tuple(MemoryOperand("rdi", offset + 8 * i) for i in range(5))


def _integer(offset: int, top_limb: tuple[int, int], dropped_bits: int = 0) -> LimbLayout:
    return LimbLayout(_five_words(offset), (60,) * 5, ((0, 2**60 - 1),) * 4 + (top_limb,), 0, dropped_bits)


def f_and_g(rounds: int, dropped_bits: int = 0) -> dict[str, LimbLayout]:
    """Neither number ever exceeds the prime, but the proof needs only the looser bound that it can see."""
    top = 2 ** (16 + 4 * rounds)
    return {name: _integer(at, (-top, top), dropped_bits) for name, at in (("f", frame.F), ("g", frame.G))}


def _matrix(batches: int) -> dict[str, LimbLayout]:
    """Returns the product of a round's first batches, of which each can grow an entry by 21 bits."""
    most = 2 ** (21 * batches) // 2
    ranges = [(-most, most)] * 4 if batches else [(1, 1), (0, 0), (0, 0), (1, 1)]
    return {f"m{i}": _word(MemoryOperand("rdi", frame.MATRIX + 8 * i), ends) for i, ends in enumerate(ranges)}


_RESIDUE_RANGES = ((0, 2**56), (-(2**20), 2**51 + 2**20)) + ((0, 2**51 - 1),) * 3
D_AND_E = {
    name: LimbLayout(_five_words(at), (51,) * 5, _RESIDUE_RANGES)
    for name, at in (("d", frame.D), ("e", frame.E))
}
ZETA = _word("r15")
LOW_WORDS = {"f": _word("r12", modulus=2**ROUND_STEPS), "g": _word("r13", modulus=2**ROUND_STEPS)}
BATCH_MATRIX = {
    name: _word(f"r{8 + i}", (-(2**BATCH_STEPS), 2**BATCH_STEPS)) for i, name in enumerate(_ENTRIES)
}


def _matrix_times(
    entries: tuple[str, ...], top: str, bottom: str, *targets: Layout
) -> dict[Layout, ResultFormula]:
    u, v, q, r = entries
    return {
        targets[0]: lambda x: x[u] * x[top] + x[v] * x[bottom],
        targets[1]: lambda x: x[q] * x[top] + x[r] * x[bottom],
    }


REDUCED_G = LimbLayout(
    _five_words(frame.G), (60,) * 5, _integer(frame.G, (0, 2**16)).ranges, maximum=FIELD_PRIME - 1
)
START = x86_call(
    "x86_inverse_start",
    {"x": slot("D")},
    {
        f_and_g(0)["f"]: lambda _: FIELD_PRIME,
        REDUCED_G: lambda v: v["x"],
        D_AND_E["d"]: lambda _: 0,
        D_AND_E["e"]: lambda _: FIRST_E,
        ZETA: lambda _: -1,
    },
)


def round_start(rounds: int) -> Call:
    results: dict[Layout, ResultFormula] = {word: itemgetter(name) for name, word in LOW_WORDS.items()}
    for entry, value in zip(_matrix(0).values(), (1, 0, 0, 1), strict=True):
        results[entry] = lambda _, value=value: value
    return x86_call("x86_round_start", f_and_g(rounds), results, kept="r15")


def divsteps(batch: int) -> Call:
    """The results are named only. `divsteps.py` proves that they are the batch's matrix and the next zeta."""
    layouts, names = (
        [*BATCH_MATRIX.values(), ZETA],
        " ".join(f"{name}{batch}" for name in (*_ENTRIES, "zeta")),
    )
    results: dict[Layout, ResultFormula] = {
        layout: lambda _, name=name: name for layout, name in zip(layouts, variables(names), strict=True)
    }
    return x86_call(f"x86_divsteps_{batch}", {**LOW_WORDS, "zeta": ZETA}, results, kept="r12 r13")


def apply_batch(batch: int) -> Call:
    m0, m1, m2, m3 = _matrix(batch + 1).values()
    results = _matrix_times(_ENTRIES, "f", "g", *LOW_WORDS.values())
    results |= _matrix_times(_ENTRIES, "m0", "m2", m0, m2) | _matrix_times(_ENTRIES, "m1", "m3", m1, m3)
    return x86_call("x86_apply_batch", BATCH_MATRIX | LOW_WORDS | _matrix(batch), results, kept="r15")


def round_end(rounds: int) -> list[Call]:
    matrix = _matrix(BATCHES)
    integers = _matrix_times(tuple(matrix), "f", "g", *f_and_g(rounds + 1, ROUND_STEPS).values())
    residues = _matrix_times(tuple(matrix), "d", "e", *D_AND_E.values())
    return [
        x86_call("x86_update_f_and_g", matrix | f_and_g(rounds), integers, kept="r15"),
        x86_call("x86_update_d_and_e", matrix | D_AND_E, residues, kept="r15"),
    ]


def round_calls(rounds: int) -> list[Call]:
    batches = [call for batch in range(BATCHES) for call in (divsteps(batch), apply_batch(batch))]
    return [round_start(rounds), *batches, *round_end(rounds)]


def end(sign_of_f: int) -> Call:
    f = _integer(frame.F, (-(2**62), -1) if sign_of_f < 0 else (0, 2**62))
    return x86_call("x86_inverse_end", {"f": f, "d": D_AND_E["d"]}, {slot("D"): lambda v: v["d"] * sign_of_f})
