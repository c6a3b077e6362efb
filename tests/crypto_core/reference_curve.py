"""This module implements Ed25519's curve in plain, slow Python, to build edge-case inputs for the tests."""

import hashlib
import itertools

FIELD_PRIME = 2**255 - 19
GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
EDWARDS_D = -121665 * pow(121666, -1, FIELD_PRIME) % FIELD_PRIME
IDENTITY_POINT = (0, 1)


def add_points(p, q):
    (x1, y1), (x2, y2) = p, q
    cross = EDWARDS_D * x1 * x2 * y1 * y2 % FIELD_PRIME
    scale = pow(1 - cross * cross, -1, FIELD_PRIME)
    return (x1 * y2 + y1 * x2) * (1 - cross) * scale % FIELD_PRIME, (y1 * y2 + x1 * x2) * (
        1 + cross
    ) * scale % FIELD_PRIME


def multiply_point(scalar, point):
    result = IDENTITY_POINT
    for bit in f"{scalar:b}":
        result = add_points(result, result)
        if bit == "1":
            result = add_points(result, point)
    return result


def point_with_y(y):
    """Returns the curve point that has this y coordinate and an even x, or `None` if there is no such
    point."""
    square = (y * y - 1) * pow(EDWARDS_D * y * y + 1, -1, FIELD_PRIME) % FIELD_PRIME
    root = pow(square, (FIELD_PRIME + 3) // 8, FIELD_PRIME)
    for x in (root, root * pow(2, (FIELD_PRIME - 1) // 4, FIELD_PRIME) % FIELD_PRIME):
        if x * x % FIELD_PRIME == square:
            return (FIELD_PRIME - x if x % 2 else x, y)
    return None


def encode_point(point):
    return (point[1] | point[0] % 2 << 255).to_bytes(32, "little")


def montgomery_u(point):
    return (1 + point[1]) * pow(1 - point[1], FIELD_PRIME - 2, FIELD_PRIME) % FIELD_PRIME


def signature_challenge(r, a, message):
    return int.from_bytes(hashlib.sha512(r + a + message).digest(), "little") % GROUP_ORDER


BASE_POINT = point_with_y(4 * pow(5, -1, FIELD_PRIME) % FIELD_PRIME)
_POINT_OF_ORDER_8 = next(
    part
    for part in (
        multiply_point(GROUP_ORDER, point) for point in map(point_with_y, itertools.count(2)) if point
    )
    if multiply_point(4, part) != IDENTITY_POINT
)
SMALL_ORDER_POINTS = [multiply_point(i, _POINT_OF_ORDER_8) for i in range(8)]


def edge_values(rng, count):
    """Returns 256-bit values that are likely to expose a lost carry: values next to the field's prime, the
    group's order and powers of two, and `count` values whose limbs (pieces) are mostly all ones or all
    zeros."""
    boundaries = [
        0,
        FIELD_PRIME,
        2 * FIELD_PRIME,
        GROUP_ORDER,
        8 * GROUP_ORDER,
        2**255,
        2**256,
        *(2**bits for bits in (26, 51, 64, 128, 192, 230, 254)),
    ]
    values = [
        (boundary + offset) % 2**256
        for boundary in boundaries
        for offset in (-39, -38, -19, -2, -1, 0, 1, 18, 19, 38)
    ]
    for _ in range(count):
        widths, value = rng.choice([[64] * 4, [26, 25] * 5 + [1], [60] * 4 + [16]]), 0
        for width in reversed(widths):
            value = value << width | rng.choice([0, 1, 2**width - 1, 2**width - 1, rng.getrandbits(width)])
        values.append(value)
    return values
