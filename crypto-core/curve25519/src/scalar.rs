//! Arithmetic modulo the base point's order L, by Montgomery's method with R = 2^256.
//!
//! All but `as_fraction` takes constant time.

use crate::words::{self, Words};

/// 2^252 + 27742317777372353535851937790883648493.
const L: Words = [0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 1 << 60];
/// R and R², modulo L.
const R: Words = [0xd6ec31748d98951d, 0xc6ef5bf4737dcf70, 0xfffffffffffffffe, 0x0fffffffffffffff];
const R_SQUARED: Words = [0xa40611e3449c0f01, 0xd00e1ba768859347, 0xceec73d217f5be65, 0x0399411b7c309a3d];
/// −1/L modulo 2^64.
const CANCELLER: u64 = 0xd2b51da312547e1b;

pub fn is_reduced(value: &Words) -> bool {
    words::sub(value, &L).1
}

pub fn from_digest(digest: &[u8; 64]) -> Words {
    let halves = digest.as_chunks().0;
    add(
        &montgomery(&R, &words::from_bytes(&halves[0])),
        &montgomery(&R_SQUARED, &words::from_bytes(&halves[1])),
    )
}

/// a · b + c, where a and c are below L.
pub fn mul_add(a: &Words, b: &Words, c: &Words) -> Words {
    add(&montgomery(&R_SQUARED, &montgomery(a, b)), c)
}

/// The denominator is odd and below 2^128. The numerator is usually about as small.
pub struct Fraction {
    pub numerator: Words,
    pub denominator: Words,
    pub negative: bool,
}

/// A value below L as a fraction modulo 8L, by half of Euclid's algorithm. In variable time.
pub fn as_fraction(value: &Words) -> Fraction {
    let length = |w: &Words| (0..4).rfind(|&i| w[i] != 0).map_or(0, |i| 64 * i as u32 + w[i].ilog2());
    // Each is a remainder and the magnitude of its cofactor. The two cofactors have opposite signs.
    let mut large = (words::mul_add(&L, 8, &[0; 4]).0, 0u128);
    let mut small = (*value, 1u128);
    let mut negative = false;
    while small.0[2] | small.0[3] != 0 {
        while !words::sub(&large.0, &small.0).1 {
            let shift = (length(&large.0) - length(&small.0)).saturating_sub(1);
            let [a, b, c, d] = words::mul_add(&small.0, 1 << (shift % 64), &[0; 4]).0;
            large.0 = words::sub(&large.0, &if shift < 64 { [a, b, c, d] } else { [0, a, b, c] }).0;
            large.1 += small.1 << shift;
        }
        (large, small, negative) = (small, large, !negative);
    }
    // Successive cofactors share no factor, so one of the two is odd.
    let ((numerator, odd), negative) = if small.1 % 2 == 1 { (small, negative) } else { (large, !negative) };
    Fraction { numerator, denominator: [odd as u64, (odd >> 64) as u64, 0, 0], negative }
}

fn add(a: &Words, b: &Words) -> Words {
    reduce_once(&words::add(a, b).0)
}

/// a · b / R, where a is below L. The running sum stays below 2L.
fn montgomery(a: &Words, b: &Words) -> Words {
    let mut sum = [0; 4];
    for &word in b {
        let (partial, top) = words::mul_add(a, word, &sum);
        let ([_, one, two, three], more) = words::mul_add(&L, partial[0].wrapping_mul(CANCELLER), &partial);
        sum = [one, two, three, top + more];
    }
    reduce_once(&sum)
}

fn reduce_once(value: &Words) -> Words {
    let (less, borrow) = words::sub(value, &L);
    words::select(words::mask(borrow), value, &less)
}
