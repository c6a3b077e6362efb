//! The base point's multiples, which `build/tables.rs` computes. Each is the three fields of an `Affine`.

use super::windows::{COMB_ENTRIES, COMB_ROWS, ODD_MULTIPLES, comb_digits};
use crate::field::element::P;
use crate::field::quad::Quad;
use crate::words::Words;

/// Four points, as `[field][word][lane]`.
pub type Entries = [[[u64; 4]; 4]; 3];

#[repr(align(64))]
struct Aligned<T>(T);

/// Lane l of `[row][n − 1]` is n · 32^(4 row + l) times the base point. So no multiple needs a doubling.
static COMB: Aligned<[[Entries; COMB_ENTRIES]; COMB_ROWS]> =
    Aligned(include!(concat!(env!("OUT_DIR"), "/comb.rs")));

/// 1, 3, 5 and so on times the base point, and the same of 2^128 times it.
pub static ODD: [[[Words; 3]; ODD_MULTIPLES]; 2] = include!(concat!(env!("OUT_DIR"), "/odd.rs"));

/// (p + 1) / 2 in every lane.
const HALF: [[u64; 4]; 4] = [[u64::MAX - 8; 4], [u64::MAX; 4], [u64::MAX; 4], [u64::MAX >> 2; 4]];
const IDENTITY: Entries = [HALF, HALF, [[0; 4]; 4]];

/// The multiples that a row's four digits stand for. It reads the whole row, whatever the digits.
#[inline(always)]
pub fn look_up<Q: Quad>(scalar: &Words, row: usize) -> Entries {
    let digits = Q::new(&comb_digits(scalar, row).map(|digit| digit as u64));
    let negative = digits.negative();
    // It counts down from the digit's magnitude, and meets zero at the entry that is wanted.
    let mut countdown = digits.negate_plus(negative, 0);
    let mut found = [Q::splat(0); 12];
    take(&mut found, &IDENTITY, countdown.zero());
    for entries in &COMB.0[row] {
        countdown = countdown.add(Q::splat(u64::MAX));
        take(&mut found, entries, countdown.zero());
    }
    let mut result = [[[0; 4]; 4]; 3];
    for word in 0..4 {
        let (minus, plus, t) = (found[word], found[4 + word], found[8 + word]);
        let exchange = minus.xor(plus).and(negative);
        result[0][word] = minus.xor(exchange).words();
        result[1][word] = plus.xor(exchange).words();
        // p − t needs no borrow: the build checks that no word of any t is above that of p.
        result[2][word] = t.negate_plus(negative, P[word]).words();
    }
    result
}

#[inline(always)]
fn take<Q: Quad>(found: &mut [Q; 12], entries: &Entries, mask: Q) {
    for (found, word) in found.iter_mut().zip(entries.as_flattened()) {
        *found = found.xor(Q::new(word).and(mask));
    }
}
