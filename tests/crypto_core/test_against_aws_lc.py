"""These tests check that every back end gives the same bytes and verdicts as AWS-LC on seeded edge cases."""

import itertools
import random
from functools import cache

import pytest
from probes import BACKENDS, run_requests
from reference_curve import (
    BASE_POINT,
    FIELD_PRIME,
    GROUP_ORDER,
    IDENTITY_POINT,
    SMALL_ORDER_POINTS,
    add_points,
    edge_values,
    encode_point,
    montgomery_u,
    multiply_point,
    signature_challenge,
)

pytestmark = pytest.mark.slow


def to_32_bytes(value):
    return value.to_bytes(32, "little")


def x25519_requests(rng):
    """Yields x25519 requests with edge-case keys. The peer's keys include every encoding of the points of
    small order, both on the curve and on its twist (the related curve that holds all other coordinates)."""
    small = [*map(montgomery_u, SMALL_ORDER_POINTS), FIELD_PRIME - 1]
    mixed = [
        montgomery_u(add_points(multiply_point(rng.getrandbits(32), BASE_POINT), part))
        for part in SMALL_ORDER_POINTS
    ]
    encodings = [
        u + more
        for u in small + mixed
        for more in (0, FIELD_PRIME, 2**255, FIELD_PRIME + 2**255)
        if u + more < 2**256
    ]
    keys = edge_values(rng, 150)
    yield from (("x25519", rng.choice(keys), u) for u in encodings + edge_values(rng, 300))
    yield from (("x25519", key, rng.getrandbits(256)) for key in keys)


def key_generation_requests(rng):
    # Key generation reads a scalar as 5-bit digits. These patterns repeat each possible digit along the whole
    # scalar, the extreme digits included.
    patterns = [int(f"{digit:05b}" * 52, 2) % 2**256 for digit in range(32)]
    for key in edge_values(rng, 200) + patterns:
        yield "public_key", key
        yield "key_pair", key


def signing_requests(rng):
    """Yields signing requests with messages of every length around SHA-512's block boundaries. The key pairs
    are random bytes, because signing uses the public half as given and does not check it."""
    for length in [*range(200), 1000, 100_000]:
        yield "sign", rng.randbytes(64), rng.randbytes(length)


def make_verify_request(secret, nonce, key, commitment, message):
    response = (nonce + signature_challenge(commitment, key, message) * secret) % GROUP_ORDER
    return "verify", key, message, commitment + to_32_bytes(response)


def small_order_requests(rng):
    """Yields signatures in which the public key and the signature's point R each include a point of small
    order. About one in eight is valid, because verification does not multiply by the cofactor 8."""
    for secret, nonce in itertools.product([0, rng.randrange(GROUP_ORDER)], repeat=2):
        key, commitment = multiply_point(secret, BASE_POINT), multiply_point(nonce, BASE_POINT)
        for a, r, _ in itertools.product(SMALL_ORDER_POINTS, SMALL_ORDER_POINTS, range(3)):
            points = encode_point(add_points(key, a)), encode_point(add_points(commitment, r))
            yield make_verify_request(secret, nonce, *points, rng.randbytes(8))


def point_encoding_requests(rng):
    """Yields signatures whose points are encoded in both canonical and non-canonical ways. An encoding is
    non-canonical if y is not below the field's prime, or if x is zero and its sign bit is set."""
    forms = [
        to_32_bytes(y + sign)
        for y in [*range(19), FIELD_PRIME - 1, *range(FIELD_PRIME, 2**255)]
        for sign in (0, 2**255)
    ]
    identity = encode_point(IDENTITY_POINT)
    for form, _ in itertools.product(forms, range(8)):
        yield make_verify_request(0, 0, identity, form, rng.randbytes(8))
        yield make_verify_request(0, 0, form, identity, rng.randbytes(8))
        yield make_verify_request(0, 0, encode_point(rng.choice(SMALL_ORDER_POINTS)), form, rng.randbytes(8))


def signature_scalar_requests(rng):
    """Yields signatures whose scalar S is an edge case. The public key is the identity point and R is S times
    the base point, so a signature is valid for any message exactly if S is below the group's order."""
    near_order = [GROUP_ORDER - 1, GROUP_ORDER, GROUP_ORDER + 1, 2 * GROUP_ORDER]
    near_powers = [2**252, 2**253, 2**128 - 1, 2**128, 2**256 - 1]
    for s in [0, 1, *near_order, *near_powers, *edge_values(rng, 30)[-30:]]:
        commitment = encode_point(multiply_point(s % GROUP_ORDER, BASE_POINT))
        for response in (s, s % GROUP_ORDER):
            yield "verify", encode_point(IDENTITY_POINT), b"", commitment + to_32_bytes(response)


def forgery_requests(rng):
    """Yields valid signatures, the same signatures with the group's order added to their scalar S, and copies
    with one bit flipped in the key, the message or the signature."""
    seeds, message = [rng.randbytes(32) for _ in range(100)], rng.randbytes(32)
    pairs = [reply[32:] for reply in run_requests("aws-lc", [("key_pair", seed) for seed in seeds])]
    signatures = run_requests("aws-lc", [("sign", pair, message) for pair in pairs])
    for pair, signature in zip(pairs, signatures, strict=True):
        valid = int.from_bytes(pair[32:] + message + signature[:64], "little")
        flipped = [valid ^ 1 << rng.randrange(1024) for _ in range(3)]
        for whole in (valid, valid + (GROUP_ORDER << 768), *flipped):
            parts = whole.to_bytes(128, "little")
            yield "verify", parts[:32], parts[32:64], parts[64:]


@cache
def requests_and_aws_lc_replies(generator):
    requests = list(generator(random.Random(25519)))
    return requests, run_requests("aws-lc", requests)


GENERATORS_WITH_VERDICTS = [
    x25519_requests,
    small_order_requests,
    point_encoding_requests,
    signature_scalar_requests,
    forgery_requests,
]


@pytest.mark.parametrize("generator", [key_generation_requests, signing_requests, *GENERATORS_WITH_VERDICTS])
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_back_end_replies_as_aws_lc_does(backend, generator):
    requests, expected = requests_and_aws_lc_replies(generator)
    replies = run_requests(backend, requests)
    for request, reply, expected_reply in zip(requests, replies, expected, strict=True):
        assert reply == expected_reply, request


@pytest.mark.parametrize("generator", GENERATORS_WITH_VERDICTS)
def test_the_requests_include_both_accepted_and_rejected_inputs(generator):
    verdicts = [reply[-1] for reply in requests_and_aws_lc_replies(generator)[1]]
    assert min(verdicts.count(0), verdicts.count(1)) >= 10
