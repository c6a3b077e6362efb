"""These tests check that no branch or address depends on a secret, and that secrets are wiped after use."""

import random
import shutil

import pytest
from needs import need
from probes import (
    BACKENDS,
    IFMA_BACKEND,
    X86_BACKENDS,
    build_for,
    emulated_ifma_build,
    format_requests,
    run_requests,
    x86_build,
)

pytestmark = pytest.mark.slow

VALGRIND_ERROR_STATUS = 99
SECRET_KEY = random.Random(1).randbytes(64)


def run_under_valgrind(backend, requests, status):
    """Runs requests in the probe program under valgrind. The probe marks each secret as undefined memory, so
    that valgrind reports any branch or address that depends on it, and marks each reply as defined again."""
    x86_build()
    need(shutil.which("valgrind"), "needs valgrind")
    valgrind = ["valgrind", "--quiet", f"--error-exitcode={VALGRIND_ERROR_STATUS}"]
    # valgrind does not know AVX-512.
    return (emulated_ifma_build() if backend == IFMA_BACKEND else build_for(backend)).run_probe(
        "serve", backend, requests=format_requests(requests), wrapper=valgrind, status=status
    )


@pytest.mark.parametrize("backend", [*X86_BACKENDS, "portable"])
def test_valgrind_finds_no_branch_or_address_that_depends_on_a_secret(backend):
    key = SECRET_KEY[:32]
    requests = [("x25519", key, 9), ("x25519", key, 0), ("public_key", key), ("key_pair", key)]
    requests += [("sign", SECRET_KEY, bytes(length)) for length in (0, 300)]
    done = run_under_valgrind(backend, requests, status=0)
    assert list(map(bytes.fromhex, done.stdout.split())) == run_requests("aws-lc", requests)


@pytest.mark.parametrize(
    ("fault", "report"), [("planted_branch", "Conditional jump"), ("planted_address", "Use of uninitialised")]
)
def test_valgrind_finds_a_fault_planted_in_the_field(fault, report):
    assert (
        report
        in run_under_valgrind("portable", [(fault, SECRET_KEY[:32])], status=VALGRIND_ERROR_STATUS).stderr
    )


def looks_like_an_address(word):
    return 2**32 <= int.from_bytes(word, "little") < 2**48


def find_key_dependent_words(backend, operation):
    """Runs an operation with two different keys, and returns the words left on the stack and in the vector
    registers that differ between the runs. Addresses and copies of the public output are left out."""
    other_key = random.Random(2).randbytes(64)
    # The first run of the operation is discarded, because a first call also resolves dynamic symbols and
    # detects the CPU's features, and so leaves a different stack.
    _, first, second = run_requests(
        backend, [(f"dump_after_{operation}", key) for key in (SECRET_KEY, SECRET_KEY, other_key)]
    )
    words = [(first[i : i + 8], second[i : i + 8]) for i in range(64, len(first), 8)]
    return [
        a for a, b in words if a != b and not looks_like_an_address(a) and not (any(a) and a in first[:64])
    ]


@pytest.mark.parametrize("operation", ["x25519", "public_key", "key_pair", "sign"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_an_operation_leaves_nothing_of_the_key_on_the_stack_or_in_registers(backend, operation):
    assert find_key_dependent_words(backend, operation) == []


def test_a_ladder_that_is_not_wiped_leaves_words_that_depend_on_the_key():
    assert len(find_key_dependent_words("portable", "unwiped_ladder")) >= 20
