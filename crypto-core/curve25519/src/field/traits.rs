//! This module declares the operations on field elements (integers modulo 2^255 − 19) that the formulas for
//! adding and doubling curve points need.
//!
//! Each formula is written once, against these traits. The same code then runs on one element, on four
//! elements in SIMD registers, and on symbolic expressions, which the proofs check.

/// RFC 7748 calls this constant a24. It is (A − 2) / 4, where A = 486662 is the coefficient in Curve25519's
/// equation.
pub const CURVE_A24: u32 = 121665;

/// `FieldOps` is the arithmetic of a type that stands for integers modulo 2^255 − 19. Operands are passed by
/// reference, because the assembly routines read them from memory without a copy.
pub trait FieldOps: Copy {
    /// Converts an integer to a field element. The integer must be below 2^26.
    fn from_u32(value: u32) -> Self;
    /// Returns d = −121665/121666, the coefficient in the equation of Ed25519's curve.
    fn edwards_d() -> Self;
    fn add(&self, other: &Self) -> Self;
    fn sub(&self, other: &Self) -> Self;
    fn mul(&self, other: &Self) -> Self;

    fn square(&self) -> Self {
        self.mul(self)
    }

    #[inline(always)]
    fn mul_a24_add(&self, other: &Self) -> Self {
        self.mul(&Self::from_u32(CURVE_A24)).add(other)
    }

    /// Returns self + other and self − other. Neither operand may be larger than a result of `mul` can be.
    #[inline(always)]
    fn sum_and_diff(&self, other: &Self) -> (Self, Self) {
        (self.add(other), self.sub(other))
    }

    #[inline(always)]
    fn negate(&self) -> Self {
        Self::from_u32(0).sub(self)
    }
}

/// `ConditionalSelect` chooses between two field elements without a branch, so that timing does not reveal
/// which one was chosen.
pub trait ConditionalSelect: FieldOps {
    /// Returns `if_set` if the mask is all ones, and `if_clear` if the mask is all zeros.
    fn select_by_mask(mask: u64, if_set: &Self, if_clear: &Self) -> Self;
}

/// `SimdFieldOps` is for a type that holds four field elements side by side, each in one SIMD lane (a slot of
/// a vector register). The operations of `FieldOps` act on each SIMD lane separately.
pub trait SimdFieldOps: FieldOps {
    /// Rearranges the four field elements in the order that `lane_order` encoded.
    fn shuffle<const ORDER: i32>(&self) -> Self;
    /// Returns the four elements of `self`, except that those marked by `lane_mask` come from `other`.
    fn blend<const MASK: i32>(&self, other: &Self) -> Self;
    /// Turns the four elements (a, b, c, d) into (a + b, a − b, c + d, c − d).
    fn pairwise_sum_and_diff(&self) -> Self;
    /// Moves the excess bits of each limb (one of the pieces in which an element is stored) into the next
    /// limb. The values stay the same, and the limbs become as small as those of a result of `mul`.
    fn propagate_carries(&self) -> Self;
}

/// Encodes the constant for `SimdFieldOps::shuffle`: element i of the result is element `sources[i]` of the
/// input.
pub const fn lane_order(sources: [i32; 4]) -> i32 {
    sources[0] | sources[1] << 2 | sources[2] << 4 | sources[3] << 6
}

/// Encodes the constant for `SimdFieldOps::blend`: a 1 marks an element to replace, and a 0 one to keep.
pub const fn lane_mask(replaced: [i32; 4]) -> i32 {
    3 * lane_order(replaced)
}
