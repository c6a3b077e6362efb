//! This module computes with Ed25519's scalars, which are integers modulo L, the order of the base point.
//!
//! Products use Montgomery multiplication, which replaces the division by L with a division by R = 2^256.
//! Every function except `vartime_to_fraction` takes the same time whatever its operands are.

use crate::u256::{self, U256};

/// The order L is the number of distinct multiples of the curve's base point. Its value is
/// 2^252 + 27742317777372353535851937790883648493.
const GROUP_ORDER: U256 = [0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 1 << 60];
const TWO_POW_256_MOD_ORDER: U256 =
    [0xd6ec31748d98951d, 0xc6ef5bf4737dcf70, 0xfffffffffffffffe, 0x0fffffffffffffff];
const TWO_POW_512_MOD_ORDER: U256 =
    [0xa40611e3449c0f01, 0xd00e1ba768859347, 0xceec73d217f5be65, 0x0399411b7c309a3d];
/// This constant is −1/L modulo 2^64, where L is `GROUP_ORDER`. Montgomery multiplication uses it to find the
/// multiple of L that makes the lowest 64 bits of a sum zero.
const NEG_ORDER_INVERSE: u64 = 0xd2b51da312547e1b;

pub fn is_reduced(value: &U256) -> bool {
    u256::sub(value, &GROUP_ORDER).1
}

/// Reads a SHA-512 digest as a little-endian integer, and returns it modulo `GROUP_ORDER`.
pub fn from_digest(digest: &[u8; 64]) -> U256 {
    let halves = digest.as_chunks().0;
    add(
        &montgomery_mul(&TWO_POW_256_MOD_ORDER, &u256::from_bytes(&halves[0])),
        &montgomery_mul(&TWO_POW_512_MOD_ORDER, &u256::from_bytes(&halves[1])),
    )
}

/// Returns a · b + c modulo `GROUP_ORDER`. Both `a` and `c` must be below `GROUP_ORDER`.
pub fn mul_add(a: &U256, b: &U256, c: &U256) -> U256 {
    add(&montgomery_mul(&TWO_POW_512_MOD_ORDER, &montgomery_mul(a, b)), c)
}

/// A `ScalarFraction` is a 256-bit scalar written as ±numerator / denominator, modulo the number of points on
/// the curve. The denominator is odd and below 2^128, and the numerator is usually about as small.
pub struct ScalarFraction {
    pub numerator: U256,
    pub denominator: U256,
    pub is_negative: bool,
}

/// Writes a scalar below `GROUP_ORDER` as a fraction of two half-length numbers modulo 8 · `GROUP_ORDER`, by
/// stopping the extended Euclidean algorithm halfway. The time depends on the scalar, which must be public.
pub fn vartime_to_fraction(value: &U256) -> ScalarFraction {
    let log2 = |w: &U256| (0..4).rfind(|&i| w[i] != 0).map_or(0, |i| 64 * i as u32 + w[i].ilog2());
    // `large` and `small` each hold a remainder of Euclid's algorithm, and the magnitude of the coefficient
    // by which `value` is multiplied to give that remainder. The two coefficients have opposite signs.
    let mut large = (u256::mul_word_add(&GROUP_ORDER, 8, &[0; 4]).0, 0u128);
    let mut small = (*value, 1u128);
    let mut negative = false;
    while small.0[2] | small.0[3] != 0 {
        while !u256::sub(&large.0, &small.0).1 {
            let shift = (log2(&large.0) - log2(&small.0)).saturating_sub(1);
            let [a, b, c, d] = u256::mul_word_add(&small.0, 1 << (shift % 64), &[0; 4]).0;
            large.0 = u256::sub(&large.0, &if shift < 64 { [a, b, c, d] } else { [0, a, b, c] }).0;
            large.1 += small.1 << shift;
        }
        (large, small, negative) = (small, large, !negative);
    }
    // The denominator must be odd. Two successive coefficients of Euclid's algorithm share no factor, so at
    // least one of the last two is odd.
    let ((numerator, odd), negative) = if small.1 % 2 == 1 { (small, negative) } else { (large, !negative) };
    ScalarFraction { numerator, denominator: [odd as u64, (odd >> 64) as u64, 0, 0], is_negative: negative }
}

fn add(a: &U256, b: &U256) -> U256 {
    reduce_once(&u256::add(a, b).0)
}

/// Returns a · b / 2^256 modulo `GROUP_ORDER`. `a` must be below `GROUP_ORDER`, which keeps the running sum
/// below twice `GROUP_ORDER`.
fn montgomery_mul(a: &U256, b: &U256) -> U256 {
    let mut sum = [0; 4];
    for &word in b {
        let (partial, top) = u256::mul_word_add(a, word, &sum);
        let multiple = partial[0].wrapping_mul(NEG_ORDER_INVERSE);
        let ([_, w1, w2, w3], carry) = u256::mul_word_add(&GROUP_ORDER, multiple, &partial);
        sum = [w1, w2, w3, top + carry];
    }
    reduce_once(&sum)
}

/// Subtracts `GROUP_ORDER` from the value, unless the value is already below it.
fn reduce_once(value: &U256) -> U256 {
    let (reduced, borrow) = u256::sub(value, &GROUP_ORDER);
    u256::select_by_mask(u256::bool_to_mask(borrow), value, &reduced)
}
