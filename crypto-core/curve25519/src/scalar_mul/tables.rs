//! This module holds the tables of precomputed multiples of the curve's base point, which `build/tables.rs`
//! generates. Each entry is the three values of a `PrecomputedPoint`.

use super::windows::{BASE_ODD_MULTIPLE_COUNT, BASE_TABLE_ROWS, ENTRIES_PER_WINDOW, signed_window_digits};
use crate::field::element::FIELD_PRIME;
use crate::field::u64x4::U64x4;
use crate::u256::U256;

/// `FourPoints` holds four precomputed curve points, interleaved so that one vector load reads the same word
/// of all four. The indices are `[which of a point's three values][which 64-bit word][which point]`.
pub type FourPoints = [[[u64; 4]; 4]; 3];

/// `CacheAligned` makes its content start on a 64-byte cache line.
#[repr(align(64))]
struct CacheAligned<T>(T);

/// This table holds a multiple of the base point for every magnitude of every 5-bit digit of a scalar, so
/// multiplying the base point needs additions and no doubling. Point i of the entry `[row][n − 1]` is
/// n · 32^(4 · row + i) times the base point.
static BASE_TABLE: CacheAligned<[[FourPoints; ENTRIES_PER_WINDOW]; BASE_TABLE_ROWS]> =
    CacheAligned(include!(concat!(env!("OUT_DIR"), "/base_table.rs")));

/// Signature verification uses these two tables. The first holds 1, 3, 5 and so on times the base point, and
/// the second holds the same multiples of 2^128 times the base point.
pub static BASE_ODD_MULTIPLES: [[[U256; 3]; BASE_ODD_MULTIPLE_COUNT]; 2] =
    include!(concat!(env!("OUT_DIR"), "/base_odd_multiples.rs"));

/// This constant is four interleaved copies of 1/2 modulo the prime p = 2^255 − 19, which is (p + 1) / 2.
const ONE_HALF_X4: [[u64; 4]; 4] = [[u64::MAX - 8; 4], [u64::MAX; 4], [u64::MAX; 4], [u64::MAX >> 2; 4]];
const IDENTITY_POINTS: FourPoints = [ONE_HALF_X4, ONE_HALF_X4, [[0; 4]; 4]];

/// Returns the four multiples of the base point that four digits of the scalar select from one row of the
/// table. The function reads every entry of the row, so that cache timing cannot reveal the secret digits.
#[inline(always)]
pub fn constant_time_table_lookup<V: U64x4>(scalar: &U256, row: usize) -> FourPoints {
    let digits = V::from_array(&signed_window_digits(scalar, row).map(|digit| digit as u64));
    let negative = digits.is_negative_mask();
    // Each counter starts at the magnitude of its digit and drops by one for each table entry, so the counter
    // is zero exactly at the entry that the digit selects.
    let mut countdown = digits.masked_sub_from(negative, 0);
    let mut selected = [V::broadcast(0); 12];
    xor_masked(&mut selected, &IDENTITY_POINTS, countdown.is_zero_mask());
    for points in &BASE_TABLE.0[row] {
        countdown = countdown.add(V::broadcast(u64::MAX));
        xor_masked(&mut selected, points, countdown.is_zero_mask());
    }
    let mut result = [[[0; 4]; 4]; 3];
    for word in 0..4 {
        // A negative digit negates the selected point, which swaps y − x with y + x and replaces dxy by the
        // field's prime minus dxy. That subtraction needs no borrow between words, because the build script
        // checks that no word of any dxy exceeds the same word of the prime.
        let (y_minus_x, y_plus_x, dxy) = (selected[word], selected[4 + word], selected[8 + word]);
        let swap_bits = y_minus_x.xor(y_plus_x).and(negative);
        result[0][word] = y_minus_x.xor(swap_bits).to_array();
        result[1][word] = y_plus_x.xor(swap_bits).to_array();
        result[2][word] = dxy.masked_sub_from(negative, FIELD_PRIME[word]).to_array();
    }
    result
}

#[inline(always)]
fn xor_masked<V: U64x4>(selected: &mut [V; 12], points: &FourPoints, mask: V) {
    for (selected, words) in selected.iter_mut().zip(points.as_flattened()) {
        *selected = selected.xor(V::from_array(words).and(mask));
    }
}
