//! This module computes on four field elements (integers modulo 2^255 − 19) at once, with one element in each
//! 64-bit SIMD lane of AVX2's vectors.
//!
//! An element is cut into ten limbs (pieces) of 26 and 25 bits in turn, because AVX2 multiplies only 32-bit
//! numbers. Vector i holds limbs 2i and 2i + 1, in the low and the high half of each SIMD lane. Addition does
//! not propagate carries, so limbs grow. `proofs/bounds.py` states how large a limb the routines accept and
//! return, and the proofs check every formula against those bounds.
#![allow(unsafe_code, reason = "intrinsics and calls of assembly")]

use core::arch::asm;
use core::arch::x86_64::*;
use core::mem::{MaybeUninit, transmute};

use super::element::{FieldArithmetic, FieldElement};
use super::portable::PortableArithmetic;
use super::traits::{FieldOps, SimdFieldOps, lane_mask};
use super::u64x4::U64x4;
use crate::u256::{self, U256};

/// A `FieldElementX4` is four integers modulo 2^255 − 19, stored side by side in five AVX2 vectors.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FieldElementX4([__m256i; 5]);

macro_rules! unsafe_avx2 {
    ($code:expr) => {
        // SAFETY: `Backend` lets this module run only on a CPU that has AVX2.
        unsafe { $code }
    };
}

/// Builds a `FieldElementX4` by evaluating an expression for each of its five vectors. This is a macro
/// because AVX2 intrinsics inside a closure would not be inlined.
macro_rules! per_vector {
    (|$i:ident| $vector:expr) => { per_vector!($i, $vector, 0 1 2 3 4) };
    ($i:ident, $vector:expr, $($index:literal)*) => {
        Self(unsafe_avx2!([$({ let $i: usize = $index; $vector }),*]))
    };
}

macro_rules! call_routine {
    ($routine:literal, $a:expr, $b:expr) => {{
        let (mut product, mut scratch) = (MaybeUninit::<Self>::uninit(), MaybeUninit::<Self>::uninit());
        // SAFETY: The assembly routine writes all of `product`, and otherwise changes only `scratch` and the
        // vector registers.
        unsafe {
            asm!(
                concat!("call ", $routine),
                in("rdi") product.as_mut_ptr(), in("rsi") $a, in("rdx") $b, in("rcx") scratch.as_mut_ptr(),
                out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _, out("ymm4") _, out("ymm5") _,
                out("ymm6") _, out("ymm7") _, out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
                out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            );
            product.assume_init()
        }
    }};
}

/// This mask keeps a 26-bit limb in the low half of a 64-bit word and a 25-bit limb in the high half.
const LIMB_MASKS: i64 = ((1 << 26) - 1) | ((1 << 25) - 1) << 32;
/// These are the limbs of twice the field's prime. Subtraction adds them first, so that no limb of the
/// difference is negative.
const TWICE_PRIME: [i64; 5] =
    [2 * (LIMB_MASKS - 18), 2 * LIMB_MASKS, 2 * LIMB_MASKS, 2 * LIMB_MASKS, 2 * LIMB_MASKS];
const SWAP_32_BIT_PAIRS: i32 = 0b10_11_00_01;
const SWAP_64_BIT_PAIRS: i32 = 0b01_00_11_10;
const BLEND_HIGH_HALVES: i32 = 0b1010_1010;

impl FieldElementX4 {
    /// Converts four interleaved integers, each below 2^255. `words[i][n]` is the 64-bit word i of integer n.
    #[inline(always)]
    pub fn from_interleaved(words: &[[u64; 4]; 4]) -> Self {
        let [a, b, c, d] = unsafe_avx2!(transmute::<[[u64; 4]; 4], [__m256i; 4]>(*words));
        let pairs = unsafe_avx2!([
            a,
            _mm256_or_si256(_mm256_srli_epi64(a, 51), _mm256_slli_epi64(b, 13)),
            _mm256_or_si256(_mm256_srli_epi64(b, 38), _mm256_slli_epi64(c, 26)),
            _mm256_or_si256(_mm256_srli_epi64(c, 25), _mm256_slli_epi64(d, 39)),
            _mm256_srli_epi64(d, 12),
        ]);
        per_vector!(|i| _mm256_and_si256(
            _mm256_blend_epi32(pairs[i], _mm256_slli_epi64(pairs[i], 6), BLEND_HIGH_HALVES),
            _mm256_set1_epi64x(LIMB_MASKS)
        ))
    }

    /// Packs four integers, each of which must be below 2^255.
    #[inline(always)]
    pub fn new([a, b, c, d]: [U256; 4]) -> Self {
        Self::from_interleaved(&core::array::from_fn(|i| [a[i], b[i], c[i], d[i]]))
    }

    /// Returns one of the four field elements. `self` must be the result of a multiplication, so that its
    /// limbs are small enough to be packed into 256 bits.
    #[inline(always)]
    pub fn extract_element<A: FieldArithmetic>(&self, lane: usize) -> FieldElement<A> {
        let limbs = unsafe_avx2!(transmute::<Self, [[[u32; 2]; 4]; 5]>(*self));
        let [a, b, c, d, e] = limbs.map(|pair| u64::from(pair[lane][0]) + (u64::from(pair[lane][1]) << 26));
        // Each pair of limbs fits in 51 bits, except the lowest pair. The others are packed with shifts, and
        // the lowest is then added with a carry.
        let rest = [b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12];
        FieldElement::new(u256::add(&rest, &[a, 0, 0, 0]).0)
    }
}

impl FieldOps for FieldElementX4 {
    #[inline(always)]
    fn from_u32(value: u32) -> Self {
        per_vector!(|i| _mm256_set1_epi64x(if i == 0 { value.into() } else { 0 }))
    }

    #[inline(always)]
    fn edwards_d() -> Self {
        Self::new([FieldElement::<PortableArithmetic>::edwards_d().fully_reduced(); 4])
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        per_vector!(|i| _mm256_add_epi32(self.0[i], other.0[i]))
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        per_vector!(|i| _mm256_sub_epi32(
            _mm256_add_epi32(self.0[i], _mm256_set1_epi64x(TWICE_PRIME[i])),
            other.0[i]
        ))
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        call_routine!("core25519_avx2_mul", self, other)
    }

    #[inline(always)]
    fn square(&self) -> Self {
        call_routine!("core25519_avx2_square", self, self)
    }
}

impl SimdFieldOps for FieldElementX4 {
    #[inline(always)]
    fn shuffle<const ORDER: i32>(&self) -> Self {
        per_vector!(|i| _mm256_permute4x64_epi64::<ORDER>(self.0[i]))
    }

    #[inline(always)]
    fn blend<const MASK: i32>(&self, other: &Self) -> Self {
        per_vector!(|i| _mm256_blend_epi32::<MASK>(self.0[i], other.0[i]))
    }

    #[inline(always)]
    fn pairwise_sum_and_diff(&self) -> Self {
        let swapped = per_vector!(|i| _mm256_shuffle_epi32(self.0[i], SWAP_64_BIT_PAIRS));
        swapped.add(&self.blend::<{ lane_mask([0, 1, 0, 1]) }>(&self.negate()))
    }

    #[inline(always)]
    fn propagate_carries(&self) -> Self {
        let widths = unsafe_avx2!(_mm256_set1_epi64x(26 | 25 << 32));
        // Swapping the halves of each 64-bit word puts an even limb's carry beside the odd limb that receives
        // it. An odd limb's carry belongs in the next vector, and the last limb's carry wraps round to the
        // first limb, multiplied by 19.
        let Self(carries) =
            per_vector!(|i| _mm256_shuffle_epi32(_mm256_srlv_epi32(self.0[i], widths), SWAP_32_BIT_PAIRS));
        let wrapped = unsafe_avx2!(_mm256_mul_epu32(carries[4], _mm256_set1_epi64x(19)));
        let before = [wrapped, carries[0], carries[1], carries[2], carries[3]];
        per_vector!(|i| _mm256_add_epi32(
            _mm256_and_si256(self.0[i], _mm256_set1_epi64x(LIMB_MASKS)),
            _mm256_blend_epi32(before[i], carries[i], BLEND_HIGH_HALVES)
        ))
    }
}

impl U64x4 for __m256i {
    #[inline(always)]
    fn from_array(words: &[u64; 4]) -> Self {
        unsafe_avx2!(_mm256_loadu_si256(words.as_ptr().cast()))
    }

    #[inline(always)]
    fn to_array(self) -> [u64; 4] {
        unsafe_avx2!(transmute::<Self, [u64; 4]>(self))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        unsafe_avx2!(_mm256_and_si256(self, other))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        unsafe_avx2!(_mm256_xor_si256(self, other))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        unsafe_avx2!(_mm256_add_epi64(self, other))
    }

    #[inline(always)]
    fn is_zero_mask(self) -> Self {
        unsafe_avx2!(_mm256_cmpeq_epi64(self, _mm256_setzero_si256()))
    }

    #[inline(always)]
    fn is_negative_mask(self) -> Self {
        unsafe_avx2!(_mm256_cmpgt_epi64(_mm256_setzero_si256(), self))
    }
}
