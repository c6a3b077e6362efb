"""The Edwards curve in Python's integers, slow and plain, to make inputs at the edges."""

import hashlib
import itertools

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
IDENTITY = (0, 1)


def add(p, q):
    (x1, y1), (x2, y2) = p, q
    cross = D * x1 * x2 * y1 * y2 % P
    scale = pow(1 - cross * cross, -1, P)
    return (x1 * y2 + y1 * x2) * (1 - cross) * scale % P, (y1 * y2 + x1 * x2) * (1 + cross) * scale % P


def times(scalar, point):
    result = IDENTITY
    for bit in f"{scalar:b}":
        result = add(result, result)
        if bit == "1":
            result = add(result, point)
    return result


def with_y(y):
    """The point with an even x, or None."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    for x in (root, root * pow(2, (P - 1) // 4, P) % P):
        if x * x % P == square:
            return (P - x if x % 2 else x, y)
    return None


def encode(point):
    return (point[1] | point[0] % 2 << 255).to_bytes(32, "little")


def montgomery_u(point):
    return (1 + point[1]) * pow(1 - point[1], P - 2, P) % P


def challenge(r, a, message):
    return int.from_bytes(hashlib.sha512(r + a + message).digest(), "little") % L


BASE = with_y(4 * pow(5, -1, P) % P)
_ORDER_8 = next(
    part
    for part in (times(L, point) for point in map(with_y, itertools.count(2)) if point)
    if times(4, part) != IDENTITY
)
TORSION = [times(i, _ORDER_8) for i in range(8)]


def edges(draws, count):
    """256-bit values: around p, L and powers of two, and with words or limbs of all ones or all zeros."""
    marks = [0, P, 2 * P, L, 8 * L, 2**255, 2**256, *(2**bits for bits in (26, 51, 64, 128, 192, 230, 254))]
    values = [
        (mark + offset) % 2**256 for mark in marks for offset in (-39, -38, -19, -2, -1, 0, 1, 18, 19, 38)
    ]
    for _ in range(count):
        widths, value = draws.choice([[64] * 4, [26, 25] * 5 + [1], [60] * 4 + [16]]), 0
        for width in reversed(widths):
            value = value << width | draws.choice(
                [0, 1, 2**width - 1, 2**width - 1, draws.getrandbits(width)]
            )
        values.append(value)
    return values
