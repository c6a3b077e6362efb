"""This module knows how each of the core's assembly routines is proven."""

from collections.abc import Iterator, Sequence

from .constant_time import find_variable_time_mnemonics
from .contracts import CONTRACTS, ProofObligation
from .disassembly import Instruction
from .prover import prove_contract, without_return
from .symbolic import UnprovenError
from .x25519 import conversions, inverse
from .x25519.control_flow import INVERT, KINDS, Routines, inversion_calls, prove_calls
from .x25519.divsteps import prove_divsteps
from .x25519.ladder_step import step_obligations

_EXTENSIONS = ("mulx", "adcx", "adox", "v")
_STEPS = {f"core25519_{kind}_ladder_step": kind for kind in KINDS}
_WHOLE_FUNCTIONS = {f"core25519_{kind}_x25519": kind for kind in KINDS}
_BATCHES = {inverse.divsteps(batch).name: batch for batch in range(inverse.BATCHES)}
_CALLS = [
    *(
        call
        for kind in KINDS
        for call in (*conversions.calls_before_steps(kind), *conversions.calls_after_steps(kind))
    ),
    *inversion_calls(),
    inverse.end(sign_of_f=-1),
    conversions.ENCODE,
]
ARITHMETIC_ROUTINES = [
    *CONTRACTS,
    *_STEPS,
    *dict.fromkeys(call.name for call in _CALLS if call.name not in _BATCHES),
]
ALL_ROUTINES = [*ARITHMETIC_ROUTINES, *_BATCHES, *_WHOLE_FUNCTIONS, INVERT]


def proof_obligations(name: str, code: Sequence[Instruction]) -> Iterator[ProofObligation]:
    """Yields each contract that a routine of arithmetic must meet, with the instructions that must meet
    it."""
    if name in _STEPS:
        yield from step_obligations(_STEPS[name], without_return(code))
    elif name in CONTRACTS:
        yield CONTRACTS[name], without_return(code)
    else:
        # A routine's formulas follow from the layouts of its inputs, so calls with equal ones need one proof.
        by_inputs = {tuple(c.contract.inputs.values()): c.contract for c in _CALLS if c.name == name}
        yield from ((contract, without_return(code)) for contract in by_inputs.values())


def prove_routine(name: str, routines: Routines) -> None:
    """Raises `UnprovenError` unless the routine does its job, and in a time that depends on no secret."""
    code = routines[name]
    if name in (*_WHOLE_FUNCTIONS, INVERT):
        # The inversion's calls are followed as a part of each x25519 routine.
        prove_calls(_WHOLE_FUNCTIONS.get(name, KINDS[0]), routines)
        code = [instruction for instruction in code if instruction.mnemonic not in ("call", "jne")]
    elif name in _BATCHES:
        prove_divsteps(_BATCHES[name], without_return(code))
    else:
        for obligation in proof_obligations(name, code):
            prove_contract(*obligation)
    if name.startswith("core25519_x86_") and any(each.mnemonic.startswith(_EXTENSIONS) for each in code):
        raise UnprovenError("the routine has an instruction that not every x86-64 CPU has")
    if unlisted := find_variable_time_mnemonics(code):
        raise UnprovenError(f"the time of {unlisted} may depend on a secret")
