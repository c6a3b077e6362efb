"""This module proves that an x25519 routine makes the calls that `composition` is about, and nothing else.

The routine is run on a key and a public key whose bits are unknown. Every branch must then have a known
outcome, so the one run stands for all inputs, and the order of the instructions depends on no secret.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from ..bit_vectors import BitVectorCpu, Term, prove, z3
from ..disassembly import Instruction, Location
from ..symbolic import UnprovenError
from . import conversions, frame, inverse
from .ladder_step import step_contracts

Routines = Mapping[str, Sequence[Instruction]]
KINDS = ("x86", "adx", "avx2", "ifma")
INVERT = "core25519_x86_invert"
_BITS = 255
# No contract passes a value in these places, so a routine may use them between its calls.
_OWN_PLACES = frozenset(["rax", "rcx", frame.SWAP, frame.COUNTER, *frame.slot("key").locations])


def inversion_calls(sign_of_f: int = 1) -> list[frame.Call]:
    rounds = (call for rounds in range(inverse.ROUNDS) for call in inverse.round_calls(rounds))
    return [inverse.START, *rounds, inverse.end(sign_of_f)]


def _expected_calls(kind: str) -> list[tuple[str, frozenset[Location]]]:
    """Returns the name of each routine that is called, with the places that it may change."""
    in_step = frozenset[Location]().union(
        *(contract.writable for contract in step_contracts(kind, swap=False))
    )
    after = [*conversions.calls_after_steps(kind), *inversion_calls(), conversions.ENCODE]
    first, last = (
        [(c.name, c.contract.writable) for c in calls]
        for calls in (conversions.calls_before_steps(kind), after)
    )
    return [*first, *[(f"core25519_{kind}_ladder_step", in_step)] * _BITS, *last]


def _calls_made(routines: Routines, name: str, cpu: BitVectorCpu) -> Iterator[str]:
    """Runs a routine, and stops at each call of one that has a contract."""
    index = 0
    while (instruction := routines[name][index]) != Instruction("ret", ()):
        index += 1
        match instruction.mnemonic, instruction.operands:
            case "call", (str(callee),) if callee == INVERT:
                # Key generation and signing call the inversion too, with nothing in the frame but its input.
                cpu.words, cpu.flags = {}, {}
                yield from _calls_made(routines, callee, cpu)
            case "call", (str(callee),):
                yield callee
                cpu.flags.clear()
            case "jne", (int(target),):
                is_zero = z3.simplify(cpu.flag("ZF"))
                if not (z3.is_true(is_zero) or z3.is_false(is_zero)):
                    raise UnprovenError("a branch depends on the inputs")
                index = index if z3.is_true(is_zero) else target
            case "vzeroall", ():
                pass
            case _:
                cpu.execute(instruction)


def _rfc_7748_swaps(key: Term) -> list[Term]:
    """Returns whether the points swap before each step, and then after the last, as in section 5 of the
    RFC."""
    scalar = key & ~(7 | 1 << 255) | 1 << 254
    bits = [z3.Extract(t, t, scalar) == 1 for t in reversed(range(_BITS))]
    return [z3.Xor(swap, bit) for swap, bit in zip([False, *bits], [*bits, False], strict=True)]


def prove_calls(kind: str, routines: Routines) -> None:
    key, u = z3.BitVecs("key u", 256)
    places = [*frame.slot("key").locations, *frame.slot("u").locations]
    cpu = BitVectorCpu(
        {at: z3.Extract(64 * i + 63, 64 * i, z3.Concat(u, key)) for i, at in enumerate(places)}
    )
    calls, masks = _calls_made(routines, f"core25519_{kind}_x25519", cpu), list[Term]()
    allowed = _OWN_PLACES | frame.CLOBBERED | set(places)
    for index, (made, expected) in enumerate(zip_longest(calls, _expected_calls(kind))):
        if expected is None or made != expected[0]:
            raise UnprovenError(f"call {index} is of {made}, and not of {expected and expected[0]}")
        if index == 0:
            given = z3.Concat([cpu.read(at) for at in reversed(conversions.PUBLIC_KEY.locations)])
            prove(given == u & (2**_BITS - 1), "the public key is decoded wrongly")
        if made.endswith("ladder_step"):
            masks.append(cpu.read(frame.SWAP))
        _require_writes_within(cpu, allowed)
        allowed, cpu.words = (
            _OWN_PLACES,
            {at: word for at, word in cpu.words.items() if at not in expected[1]},
        )
    _require_writes_within(cpu, allowed)
    *swaps, last_swap = _rfc_7748_swaps(key)
    are_right = [
        mask == z3.If(swap, z3.BitVecVal(-1, 64), 0) for mask, swap in zip(masks, swaps, strict=True)
    ]
    prove(z3.And(*are_right, z3.Not(last_swap)), "the swaps are not those of the clamped key")


def _require_writes_within(cpu: BitVectorCpu, allowed: frozenset[Location]) -> None:
    if forbidden := cpu.written_locations - allowed:
        raise UnprovenError(f"the routine overwrites {forbidden}")
    cpu.written_locations.clear()
