"""Every back end gives AWS-LC's bytes and verdicts, on seeded inputs at the edges."""

import itertools
import random
from functools import cache

import pytest
from curve import BASE, IDENTITY, TORSION, L, P, add, challenge, edges, encode, montgomery_u, times
from probes import BACKENDS, ask


def number(value):
    return value.to_bytes(32, "little")


def exchanges(draws):
    """With points of small order on the curve and on its twist, in each of their encodings."""
    small = [*map(montgomery_u, TORSION), P - 1]
    mixed = [montgomery_u(add(times(draws.getrandbits(32), BASE), part)) for part in TORSION]
    encodings = [u + more for u in small + mixed for more in (0, P, 2**255, P + 2**255) if u + more < 2**256]
    keys = edges(draws, 150)
    yield from (("x25519", draws.choice(keys), u) for u in encodings + edges(draws, 300))
    yield from (("x25519", key, draws.getrandbits(256)) for key in keys)


def keys(draws):
    # Digits of the comb at their extremes, all along the scalar.
    patterns = [int(f"{digit:05b}" * 52, 2) % 2**256 for digit in range(32)]
    for key in edges(draws, 200) + patterns:
        yield "public_key", key
        yield "key_pair", key


def signatures(draws):
    """Messages of every length around SHA-512's blocks. The public half is taken as it is given."""
    for length in [*range(200), 1000, 100_000]:
        yield "sign", draws.randbytes(64), draws.randbytes(length)


def signed(secret, nonce, key, commitment, message):
    response = (nonce + challenge(commitment, key, message) * secret) % L
    return "verify", key, message, commitment + number(response)


def torsion(draws):
    """Keys and commitments of small and of mixed order. Without the cofactor, one in eight is valid."""
    for secret, nonce in itertools.product([0, draws.randrange(L)], repeat=2):
        key, commitment = times(secret, BASE), times(nonce, BASE)
        for a, r, _ in itertools.product(TORSION, TORSION, range(3)):
            yield signed(secret, nonce, encode(add(key, a)), encode(add(commitment, r)), draws.randbytes(8))


def encodings(draws):
    """A y of p or more, and an x of zero with its sign set, beside the canonical forms."""
    forms = [number(y + sign) for y in [*range(19), P - 1, *range(P, 2**255)] for sign in (0, 2**255)]
    identity = encode(IDENTITY)
    for form, _ in itertools.product(forms, range(8)):
        yield signed(0, 0, identity, form, draws.randbytes(8))
        yield signed(0, 0, form, identity, draws.randbytes(8))
        yield signed(0, 0, encode(draws.choice(TORSION)), form, draws.randbytes(8))


def responses(draws):
    """With the identity as the key, R = S·B is valid whatever the message, if S is below L."""
    for s in [
        0,
        1,
        L - 1,
        L,
        L + 1,
        2 * L,
        2**252,
        2**253,
        2**128 - 1,
        2**128,
        2**256 - 1,
        *edges(draws, 30)[-30:],
    ]:
        for response in (s, s % L):
            yield "verify", encode(IDENTITY), b"", encode(times(s % L, BASE)) + number(response)


def forgeries(draws):
    """Valid signatures, then with one bit changed anywhere, and with L added to S."""
    seeds, message = [draws.randbytes(32) for _ in range(100)], draws.randbytes(32)
    pairs = [answer[32:] for answer in ask("aws-lc", [("key_pair", seed) for seed in seeds])]
    for pair, answer in zip(pairs, ask("aws-lc", [("sign", pair, message) for pair in pairs]), strict=True):
        valid = int.from_bytes(pair[32:] + message + answer[:64], "little")
        for whole in (valid, valid + (L << 768), *(valid ^ 1 << draws.randrange(1024) for _ in range(3))):
            parts = whole.to_bytes(128, "little")
            yield "verify", parts[:32], parts[32:64], parts[64:]


@cache
def reference(kind):
    questions = list(kind(random.Random(25519)))
    return questions, ask("aws-lc", questions)


VERDICTS = [exchanges, torsion, encodings, responses, forgeries]


@pytest.mark.parametrize("kind", [keys, signatures, *VERDICTS])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_answers_are_aws_lcs(backend, kind):
    questions, expected = reference(kind)
    for question, answer, wanted in zip(questions, ask(backend, questions), expected, strict=True):
        assert answer == wanted, question


@pytest.mark.parametrize("kind", VERDICTS)
def test_the_inputs_meet_both_verdicts(kind):
    verdicts = [answer[-1] for answer in reference(kind)[1]]
    assert min(verdicts.count(0), verdicts.count(1)) >= 10
