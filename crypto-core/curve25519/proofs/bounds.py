"""This module states how large a field element may be when it passes from one operation to the next.

The proofs hold both the assembly routines and the formulas that call them to these bounds.
"""

from typing import NamedTuple

FIELD_PRIME = 2**255 - 19

MAX_U256 = 2**256 - 1
MAX_PRODUCT = 2**255 + 2**62 - 1
"""A field multiplication in 64-bit words returns at most this value, which the Rust calls the tight bound.
The routine that computes a sum and a difference together accepts nothing larger."""

MAX_OPERAND_GROWTH = 3
"""The limbs of a factor of a vector multiplication may be this many times their `max_carried`."""
MAX_GROWTH_BEFORE_CARRIES = 15
"""A limb that is this many times its `max_carried` still fits in its SIMD lane."""


class VectorLimbs(NamedTuple):
    """`VectorLimbs` says how one kind of vector code cuts a field element into limbs (pieces)."""

    widths: tuple[int, ...]
    max_carried: tuple[int, ...]
    """The limbs of a product, or of a value whose carries have been propagated, are at most these. A
    subtraction first adds a multiple of the prime whose limbs are between these and twice these."""
    max_in_ladder: tuple[int, ...]
    """The limbs that the Montgomery ladder keeps between its steps are at most these."""
    carries_factors: bool = False
    """A multiplication first propagates its factors' carries, and stores the factors in its scratch
    memory."""


_AVX2_WIDTHS = (26, 25) * 5
_AVX2_CARRIED = tuple(2**bits + 2**18 for bits in _AVX2_WIDTHS)
VECTOR_LIMBS = {
    "avx2": VectorLimbs(_AVX2_WIDTHS, _AVX2_CARRIED, tuple(2 * limb for limb in _AVX2_CARRIED)),
    "ifma": VectorLimbs((51,) * 5, (2**60,) * 5, (2**52 - 1,) * 5, carries_factors=True),
}
