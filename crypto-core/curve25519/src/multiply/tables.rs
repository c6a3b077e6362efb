//! The base point's multiples, which `build/tables.rs` computes. Each is the three fields of an `Affine`.

use super::windows::{COMB_ENTRIES, COMB_ROWS, ODD_MULTIPLES, comb_digits};
use crate::words::{self, Words};

/// Four points, as `[field][word][lane]`.
pub type Entries = [[[u64; 4]; 4]; 3];

#[repr(align(64))]
struct Aligned<T>(T);

/// Lane l of `[row][n − 1]` is n · 32^(4 row + l) times the base point. So no multiple needs a doubling.
static COMB: Aligned<[[Entries; COMB_ENTRIES]; COMB_ROWS]> =
    Aligned(include!(concat!(env!("OUT_DIR"), "/comb.rs")));

/// 1, 3, 5 and so on times the base point.
pub static ODD: [[Words; 3]; ODD_MULTIPLES] = include!(concat!(env!("OUT_DIR"), "/odd.rs"));

/// (p + 1) / 2 in every lane. The identity is (1/2, 1/2, 0).
const HALF: [[u64; 4]; 4] = [[u64::MAX - 8; 4], [u64::MAX; 4], [u64::MAX; 4], [u64::MAX >> 2; 4]];

/// The entries for the magnitudes of a row's digits, and for each a mask that is set if it is negative.
///
/// It reads the whole row, whatever the digits.
#[inline(always)]
pub fn look_up(scalar: &Words, row: usize) -> (Entries, [u64; 4]) {
    let digits = comb_digits(scalar, row);
    let signs = digits.map(|digit| words::opaque((digit >> 63) as u64));
    let magnitudes: [u64; 4] = core::array::from_fn(|l| (digits[l] as u64 ^ signs[l]).wrapping_sub(signs[l]));
    let mut masks = [[0; 4]; COMB_ENTRIES + 1];
    for (n, mask) in masks.iter_mut().enumerate() {
        *mask = magnitudes.map(|magnitude| u64::from(magnitude == n as u64).wrapping_neg());
    }
    let [zero, masks @ ..] = core::hint::black_box(&masks);
    let mut found = [[[0; 4]; 4]; 3];
    take(&mut found, &[HALF, HALF, [[0; 4]; 4]], zero);
    for (entries, mask) in COMB.0[row].iter().zip(masks) {
        take(&mut found, entries, mask);
    }
    (found, signs)
}

#[inline(always)]
fn take(found: &mut Entries, entries: &Entries, mask: &[u64; 4]) {
    for (found, word) in found.as_flattened_mut().iter_mut().zip(entries.as_flattened()) {
        for lane in 0..4 {
            found[lane] |= word[lane] & mask[lane];
        }
    }
}
