"""Secrets decide no branch and no address, and are gone from the stack afterwards."""

import random
import shutil

import pytest
from needs import need
from probes import BACKENDS, X86_BACKENDS, ask, build_with, lines, x86

FOUND = 99
SECRET = random.Random(1).randbytes(64)


def under_valgrind(backend, questions, status):
    """The probe marks each secret as undefined, and each answer as defined again."""
    x86()
    need(shutil.which("valgrind"), "needs valgrind")
    valgrind = ["valgrind", "--quiet", f"--error-exitcode={FOUND}"]
    return build_with(backend).probe(
        "answer", backend, questions=lines(questions), under=valgrind, status=status
    )


@pytest.mark.parametrize("backend", [*X86_BACKENDS, "portable"])
def test_valgrind_finds_no_branch_or_address_that_depends_on_a_secret(backend):
    key = SECRET[:32]
    questions = [("x25519", key, 9), ("x25519", key, 0), ("public_key", key), ("key_pair", key)]
    questions += [("sign", SECRET, bytes(length)) for length in (0, 300)]
    done = under_valgrind(backend, questions, status=0)
    assert list(map(bytes.fromhex, done.stdout.split())) == ask("aws-lc", questions)


@pytest.mark.parametrize(
    ("fault", "report"), [("planted_branch", "Conditional jump"), ("planted_address", "Use of uninitialised")]
)
def test_valgrind_finds_a_fault_planted_in_the_field(fault, report):
    assert report in under_valgrind("portable", [(fault, SECRET[:32])], status=FOUND).stderr


def is_address(word):
    return 2**32 <= int.from_bytes(word, "little") < 2**48


def traces(backend, operation):
    """The words of the stack and of the vector registers that differ between two keys, but for addresses
    and for the public output."""
    other = random.Random(2).randbytes(64)
    # The first call of each kind also binds symbols, and asks the processor what it has.
    _, first, second = ask(backend, [(f"stack_after_{operation}", key) for key in (SECRET, SECRET, other)])
    words = [(first[i : i + 8], second[i : i + 8]) for i in range(64, len(first), 8)]
    return [a for a, b in words if a != b and not is_address(a) and not (any(a) and a in first[:64])]


@pytest.mark.parametrize("operation", ["x25519", "public_key", "key_pair", "sign"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_nothing_that_is_left_depends_on_the_key_afterwards(backend, operation):
    assert traces(backend, operation) == []


def test_a_ladder_that_is_not_wiped_leaves_traces():
    assert len(traces("portable", "bare_ladder")) >= 20
