//! Arithmetic modulo the base point's order L, in constant time, by Montgomery's method with R = 2^256.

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
    add(&montgomery(&R, &words::from_bytes(&halves[0])), &montgomery(&R_SQUARED, &words::from_bytes(&halves[1])))
}

/// a · b + c, where a and c are below L.
pub fn mul_add(a: &Words, b: &Words, c: &Words) -> Words {
    add(&montgomery(&R_SQUARED, &montgomery(a, b)), c)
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
