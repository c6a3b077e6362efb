//! This module computes on four field elements (integers modulo 2^255 − 19) at once, with one element in each
//! 64-bit SIMD lane of five vectors.
//!
//! Each vector holds 51 bits of each element: as one limb (piece) for IFMA, or for AVX2 as a 26-bit limb in
//! the low half of the SIMD lane and a 25-bit limb in the high half. Addition does not propagate carries, so
//! limbs grow. `proofs/bounds.py` states how large a limb the routines of `build/vector` accept and return,
//! and the proofs check every formula against those bounds.
#![allow(unsafe_code, reason = "intrinsics and calls of assembly")]

use core::arch::asm;
use core::arch::x86_64::*;
use core::marker::PhantomData;
use core::mem::{MaybeUninit, transmute};

use super::element::{FieldArithmetic, FieldElement};
use super::portable::{PortableArithmetic, reduce_top_word};
use super::traits::{FieldOps, SimdFieldOps, lane_mask};
use super::u64x4::U64x4;
use crate::u256::{self, U256};

/// A `FieldElementX4` is four integers modulo 2^255 − 19, stored side by side in the limbs `L`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FieldElementX4<L>(Vectors, PhantomData<L>);
type Vectors = [__m256i; 5];

/// `Limbs` is one way to keep 51 bits in a SIMD lane, with the routines that multiply such elements.
pub trait Limbs: Copy {
    /// A subtraction first adds these limbs of a multiple of the prime, so that no limb becomes negative.
    const MULTIPLE_OF_PRIME: [i64; 5];
    /// Takes the low 51 bits of each SIMD lane.
    fn from_low_bits(bits: __m256i) -> __m256i;
    fn value_of(lane: u64) -> u64;
    fn mul(a: &Vectors, b: &Vectors) -> Vectors;
    fn square(a: &Vectors) -> Vectors;
    fn propagate_carries(a: &Vectors) -> Vectors;
}

macro_rules! unsafe_avx2 {
    ($code:expr) => {
        // SAFETY: `Backend` lets this module run only on a CPU that has AVX2.
        unsafe { $code }
    };
}

/// Evaluates an expression for each of five vectors. This is a macro
/// because AVX2 intrinsics inside a closure would not be inlined.
macro_rules! per_vector {
    (|$i:ident| $vector:expr) => { per_vector!($i, $vector, 0 1 2 3 4) };
    ($i:ident, $vector:expr, $($index:literal)*) => {
        unsafe_avx2!([$({ let $i: usize = $index; $vector }),*])
    };
}

macro_rules! call_routine {
    ($routine:literal, $a:expr, $b:expr) => {{
        let (mut product, mut scratch) = (MaybeUninit::<Vectors>::uninit(), MaybeUninit::<[Vectors; 3]>::uninit());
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

const LOW_51_BITS: i64 = (1 << 51) - 1;
/// This mask keeps a 26-bit limb in the low half of a 64-bit word and a 25-bit limb in the high half.
const PAIR_MASK: i64 = ((1 << 26) - 1) | ((1 << 25) - 1) << 32;
const SWAP_32_BIT_PAIRS: i32 = 0b10_11_00_01;
const SWAP_64_BIT_PAIRS: i32 = 0b01_00_11_10;
const BLEND_HIGH_HALVES: i32 = 0b1010_1010;

const fn multiple_of_prime(mask: i64, factor: i64) -> [i64; 5] {
    [factor * (mask - 18), factor * mask, factor * mask, factor * mask, factor * mask]
}

#[derive(Clone, Copy)]
pub struct Avx2Limbs;

impl Limbs for Avx2Limbs {
    const MULTIPLE_OF_PRIME: [i64; 5] = multiple_of_prime(PAIR_MASK, 2);

    #[inline(always)]
    fn from_low_bits(bits: __m256i) -> __m256i {
        let halves = unsafe_avx2!(_mm256_blend_epi32(bits, _mm256_slli_epi64(bits, 6), BLEND_HIGH_HALVES));
        halves.and(U64x4::broadcast(PAIR_MASK as u64))
    }

    #[inline(always)]
    fn value_of(lane: u64) -> u64 {
        (lane & u64::from(u32::MAX)) + (lane >> 32 << 26)
    }

    #[inline(always)]
    fn mul(a: &Vectors, b: &Vectors) -> Vectors {
        call_routine!("core25519_avx2_mul", a, b)
    }

    #[inline(always)]
    fn square(a: &Vectors) -> Vectors {
        call_routine!("core25519_avx2_square", a, a)
    }

    #[inline(always)]
    fn propagate_carries(a: &Vectors) -> Vectors {
        let widths = unsafe_avx2!(_mm256_set1_epi64x(26 | 25 << 32));
        // Swapping the halves of each 64-bit word puts an even limb's carry beside the odd limb that receives
        // it. An odd limb's carry belongs in the next vector.
        let carries =
            per_vector!(|i| _mm256_shuffle_epi32(_mm256_srlv_epi32(a[i], widths), SWAP_32_BIT_PAIRS));
        let before = into_next_vector(carries);
        per_vector!(|i| _mm256_add_epi32(
            _mm256_and_si256(a[i], _mm256_set1_epi64x(PAIR_MASK)),
            _mm256_blend_epi32(before[i], carries[i], BLEND_HIGH_HALVES)
        ))
    }
}

#[derive(Clone, Copy)]
pub struct IfmaLimbs;

impl Limbs for IfmaLimbs {
    const MULTIPLE_OF_PRIME: [i64; 5] = multiple_of_prime(LOW_51_BITS, 1 << 10);

    #[inline(always)]
    fn from_low_bits(bits: __m256i) -> __m256i {
        bits.and(U64x4::broadcast(LOW_51_BITS as u64))
    }

    #[inline(always)]
    fn value_of(lane: u64) -> u64 {
        lane
    }

    #[inline(always)]
    fn mul(a: &Vectors, b: &Vectors) -> Vectors {
        call_routine!("core25519_ifma_mul", a, b)
    }

    #[inline(always)]
    fn square(a: &Vectors) -> Vectors {
        call_routine!("core25519_ifma_square", a, a)
    }

    #[inline(always)]
    fn propagate_carries(a: &Vectors) -> Vectors {
        let carries = into_next_vector(per_vector!(|i| _mm256_srli_epi64(a[i], 51)));
        per_vector!(|i| _mm256_add_epi64(Self::from_low_bits(a[i]), carries[i]))
    }
}

/// Moves the carries in the low halves on by one vector. The last wraps round to the first, times 19.
#[inline(always)]
fn into_next_vector([a, b, c, d, e]: Vectors) -> Vectors {
    [unsafe_avx2!(_mm256_mul_epu32(e, _mm256_set1_epi64x(19))), a, b, c, d]
}

impl<L: Limbs> FieldElementX4<L> {
    #[inline(always)]
    fn of(vectors: Vectors) -> Self {
        Self(vectors, PhantomData)
    }

    /// Converts four interleaved integers, each below 2^255. `words[i][n]` is the 64-bit word i of integer n.
    #[inline(always)]
    pub fn from_interleaved(words: &[[u64; 4]; 4]) -> Self {
        let [a, b, c, d] = unsafe_avx2!(transmute::<[[u64; 4]; 4], [__m256i; 4]>(*words));
        Self::of(unsafe_avx2!([
            L::from_low_bits(a),
            L::from_low_bits(_mm256_or_si256(_mm256_srli_epi64(a, 51), _mm256_slli_epi64(b, 13))),
            L::from_low_bits(_mm256_or_si256(_mm256_srli_epi64(b, 38), _mm256_slli_epi64(c, 26))),
            L::from_low_bits(_mm256_or_si256(_mm256_srli_epi64(c, 25), _mm256_slli_epi64(d, 39))),
            L::from_low_bits(_mm256_srli_epi64(d, 12)),
        ]))
    }

    /// Packs four integers, each of which must be below 2^255.
    #[inline(always)]
    pub fn new([a, b, c, d]: [U256; 4]) -> Self {
        Self::from_interleaved(&core::array::from_fn(|i| [a[i], b[i], c[i], d[i]]))
    }

    /// Returns one of the four field elements, as small as the result of a multiplication in 64-bit words.
    #[inline(always)]
    pub fn extract_element<A: FieldArithmetic>(&self, lane: usize) -> FieldElement<A> {
        let lanes = unsafe_avx2!(transmute::<Vectors, [[u64; 4]; 5]>(self.0));
        let [a, b, c, d, e] = lanes.map(|lanes| L::value_of(lanes[lane]));
        // The limbs may overlap, so each word is the sum of one limb's high bits and the next limb's low
        // bits.
        let (low, carry) = u256::add(&[a, b >> 13, c >> 26, d >> 39], &[b << 51, c << 38, d << 25, e << 12]);
        FieldElement::new(reduce_top_word((low, (e >> 52) + u64::from(carry))))
    }
}

/// No limb overflows or borrows, so 64-bit additions also serve AVX2's pairs of limbs.
impl<L: Limbs> FieldOps for FieldElementX4<L> {
    #[inline(always)]
    fn from_u32(value: u32) -> Self {
        Self::of(per_vector!(|i| _mm256_set1_epi64x(if i == 0 { value.into() } else { 0 })))
    }

    #[inline(always)]
    fn edwards_d() -> Self {
        Self::new([FieldElement::<PortableArithmetic>::edwards_d().fully_reduced(); 4])
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        Self::of(per_vector!(|i| _mm256_add_epi64(self.0[i], other.0[i])))
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        Self::of(per_vector!(|i| _mm256_sub_epi64(
            _mm256_add_epi64(self.0[i], _mm256_set1_epi64x(L::MULTIPLE_OF_PRIME[i])),
            other.0[i]
        )))
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        Self::of(L::mul(&self.0, &other.0))
    }

    #[inline(always)]
    fn square(&self) -> Self {
        Self::of(L::square(&self.0))
    }
}

impl<L: Limbs> SimdFieldOps for FieldElementX4<L> {
    #[inline(always)]
    fn shuffle<const ORDER: i32>(&self) -> Self {
        Self::of(per_vector!(|i| _mm256_permute4x64_epi64::<ORDER>(self.0[i])))
    }

    #[inline(always)]
    fn blend<const MASK: i32>(&self, other: &Self) -> Self {
        Self::of(per_vector!(|i| _mm256_blend_epi32::<MASK>(self.0[i], other.0[i])))
    }

    #[inline(always)]
    fn pairwise_sum_and_diff(&self) -> Self {
        let swapped = Self::of(per_vector!(|i| _mm256_shuffle_epi32(self.0[i], SWAP_64_BIT_PAIRS)));
        swapped.add(&self.blend::<{ lane_mask([0, 1, 0, 1]) }>(&self.negate()))
    }

    #[inline(always)]
    fn propagate_carries(&self) -> Self {
        Self::of(L::propagate_carries(&self.0))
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
