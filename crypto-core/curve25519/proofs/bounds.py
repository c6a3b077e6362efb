"""This module states how large a field element may be when it passes from one operation to the next.

The proofs hold both the assembly routines and the formulas that call them to these bounds.
"""

FIELD_PRIME = 2**255 - 19

MAX_U256 = 2**256 - 1
MAX_PRODUCT = 2**255 + 2**62 - 1
"""A field multiplication in 64-bit words returns at most this value, which the Rust calls the tight bound.
The routine that computes a sum and a difference together accepts nothing larger."""

LIMB_BITS = (26, 25) * 5
"""The AVX2 code cuts a field element into ten limbs (pieces) of these widths."""
MAX_PRODUCT_LIMBS = tuple(2**bits - 1 + (2**18 if i == 1 else 0) for i, bits in enumerate(LIMB_BITS))
"""The limbs that an AVX2 multiplication returns are at most these values. Converting the result back to
64-bit words relies on only the second limb being able to exceed its width."""
MAX_CARRIED_LIMBS = tuple(2**bits + 2**18 for bits in LIMB_BITS)
"""The limbs of an AVX2 value are at most these values once its carries have been propagated. Each bound is
below the same limb of twice the field's prime, which a subtraction adds so that no limb becomes negative."""
MAX_OPERAND_GROWTH = 3
"""The limbs of an operand of an AVX2 multiplication may be this many times `MAX_CARRIED_LIMBS`."""
