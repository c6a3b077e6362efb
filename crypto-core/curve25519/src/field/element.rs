//! This module defines the field element, an integer modulo the prime p = 2^255 − 19, and the arithmetic that
//! each back end must supply for it.

use core::marker::PhantomData;

use super::inverse;
use super::traits::{CURVE_A24, ConditionalSelect, FieldOps};
use crate::u256::{self, U256};

pub const FIELD_PRIME: U256 = [u64::MAX - 18, u64::MAX, u64::MAX, u64::MAX >> 1];
const EDWARDS_D: U256 = [0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73];

/// Returns whether a value is below 2^255 + 2^62. The crate calls that the *tight* bound, and the result of
/// every field multiplication is within it.
fn is_within_product_bound(value: &U256) -> bool {
    u256::sub(value, &[1 << 62, 0, 0, 1 << 63]).1
}

/// `FieldArithmetic` is one back end's arithmetic modulo the prime p = 2^255 − 19.
///
/// Each function accepts any 256-bit operands, unless it says otherwise. A result is correct modulo p and
/// fits in 256 bits, but need not be below p.
pub trait FieldArithmetic: Copy {
    fn add(a: &U256, b: &U256) -> U256;
    fn sub(a: &U256, b: &U256) -> U256;
    /// Returns a · b modulo the field's prime, as a value below 2^255 + 2^62.
    fn mul(a: &U256, b: &U256) -> U256;
    /// Returns a · a modulo the field's prime, as a value below 2^255 + 2^62.
    fn square(a: &U256) -> U256;
    /// Returns a · 121665 + b modulo the field's prime. RFC 7748 calls that constant a24.
    fn mul_a24_add(a: &U256, b: &U256) -> U256 {
        Self::add(&Self::mul(a, &[CURVE_A24.into(), 0, 0, 0]), b)
    }

    /// Returns a + b and a − b. Both operands must be below 2^255 + 2^62, as the result of `mul` is, which
    /// lets a back end leave out some handling of carries.
    #[inline(always)]
    fn sum_and_diff(a: &U256, b: &U256) -> (U256, U256) {
        (Self::add(a, b), Self::sub(a, b))
    }

    fn invert(a: &U256) -> U256 {
        inverse::invert(&FieldElement::<Self>::new(*a).fully_reduced())
    }
}

/// A `FieldElement` is an integer modulo the prime 2^255 − 19, on which the arithmetic `A` operates. The
/// stored value may be any 256-bit number with the right remainder.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FieldElement<A>(U256, PhantomData<A>);

impl<A: FieldArithmetic> FieldElement<A> {
    #[inline(always)]
    pub fn new(value: U256) -> Self {
        Self(value, PhantomData)
    }

    /// Parses a little-endian number and ignores its top bit, as RFC 7748 requires.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        let mut words = u256::from_bytes(bytes);
        words[3] &= FIELD_PRIME[3];
        Self::new(words)
    }

    /// Returns the element's unique value below `FIELD_PRIME`. Only that form can be compared or encoded.
    pub fn fully_reduced(&self) -> U256 {
        let ([a, b, c, d], low_63) = (self.0, FIELD_PRIME[3]);
        let below_2p = u256::add(&[a, b, c, d & low_63], &[19 & u256::bool_to_mask(d > low_63), 0, 0, 0]).0;
        let (minus_p, borrow) = u256::sub(&below_2p, &FIELD_PRIME);
        u256::select_by_mask(u256::bool_to_mask(borrow), &below_2p, &minus_p)
    }

    pub fn to_bytes(self) -> [u8; 32] {
        u256::to_bytes(&self.fully_reduced())
    }

    /// Returns 1 / self modulo the field's prime. Zero has no inverse, and gives zero.
    pub fn inverse(&self) -> Self {
        Self::new(A::invert(&self.0))
    }
}

impl<A: FieldArithmetic> FieldOps for FieldElement<A> {
    #[inline(always)]
    fn from_u32(value: u32) -> Self {
        Self::new([value.into(), 0, 0, 0])
    }

    #[inline(always)]
    fn edwards_d() -> Self {
        Self::new(EDWARDS_D)
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        Self::new(A::add(&self.0, &other.0))
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        Self::new(A::sub(&self.0, &other.0))
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        Self::new(A::mul(&self.0, &other.0))
    }

    #[inline(always)]
    fn square(&self) -> Self {
        Self::new(A::square(&self.0))
    }

    #[inline(always)]
    fn mul_a24_add(&self, other: &Self) -> Self {
        Self::new(A::mul_a24_add(&self.0, &other.0))
    }

    #[inline(always)]
    fn sum_and_diff(&self, other: &Self) -> (Self, Self) {
        debug_assert!(is_within_product_bound(&self.0) && is_within_product_bound(&other.0));
        let (sum, difference) = A::sum_and_diff(&self.0, &other.0);
        (Self::new(sum), Self::new(difference))
    }
}

impl<A: FieldArithmetic> ConditionalSelect for FieldElement<A> {
    #[inline(always)]
    fn select_by_mask(mask: u64, if_set: &Self, if_clear: &Self) -> Self {
        Self::new(u256::select_by_mask(mask, &if_set.0, &if_clear.0))
    }
}
