"""How large the values between operations may be. The routines and the formulas are both held to these."""

P = 2**255 - 19

ANY = 2**256 - 1
TIGHT = 2**255 + 2**62 - 1
"""In four words: what a product is at most, and what a butterfly takes."""

LIMB_BITS = (26, 25) * 5
PRODUCT_LIMBS = tuple(2**bits - 1 + (2**18 if i == 1 else 0) for i, bits in enumerate(LIMB_BITS))
"""In AVX2's ten limbs: what a product's are at most. Reading a lane relies on only the second being over."""
TIGHT_LIMBS = tuple(2**bits + 2**18 for bits in LIMB_BITS)
"""What any carried value's are at most. It is below 2p's, which each difference adds."""
LOOSE = 3
"""A factor's limbs may be so many times that."""
