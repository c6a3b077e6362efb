//! This module cuts a scalar into windows of a few bits and writes each window as a signed digit, which then
//! selects a precomputed multiple of a point. Negating a point is cheap, so signed digits halve the tables.

use crate::u256::{self, U256};

pub const WINDOW_BITS: usize = 5;
pub const ENTRIES_PER_WINDOW: usize = 1 << (WINDOW_BITS - 1);
/// One row of the table of base-point multiples serves four digits of a scalar. All the rows together cover
/// a scalar's 255 bits and one bit of carry.
pub const BASE_TABLE_ROWS: usize = 256usize.div_ceil(4 * WINDOW_BITS);

/// Verification writes the base point's scalar in non-adjacent form (NAF), as sparse signed digits of this
/// many bits. The digits can be wide, because the base point's multiples are computed at build time.
pub const BASE_NAF_WIDTH: usize = 8;
/// Verification writes the scalars of the public key and of the signature's point in non-adjacent form (NAF),
/// as sparse signed digits of this many bits. Those points' multiples are computed anew for each signature.
pub const POINT_NAF_WIDTH: usize = 5;
pub const BASE_ODD_MULTIPLE_COUNT: usize = 1 << (BASE_NAF_WIDTH - 2);

/// Returns the scalar's four digits for one row of the table of base-point multiples, each in [−16, 16]. The
/// time does not depend on the scalar.
///
/// A digit is its five bits of the scalar read as a signed number, plus the next lower bit. That bit is the
/// sign of the previous digit, and adding it makes up for reading that digit as negative (Booth recoding).
#[inline(always)]
pub fn signed_window_digits(scalar: &U256, row: usize) -> [i64; 4] {
    let bits = match row * 4 * WINDOW_BITS {
        0 => scalar[0] << 1,
        start => u256::extract_bits(scalar, start - 1, 4 * WINDOW_BITS + 1),
    };
    core::array::from_fn(|i| {
        let window = (bits >> (i * WINDOW_BITS)) as i64;
        (window << (63 - WINDOW_BITS) >> (64 - WINDOW_BITS)) + (window & 1)
    })
}

/// Rewrites a scalar as one signed digit for each bit position, most of them zero, so that a multiplication
/// needs few point additions. Each non-zero digit is odd, is below 2^(width − 1) in magnitude, and is
/// followed by at least `width − 1` zeros. The time depends on the scalar, so the scalar must be public.
pub fn vartime_non_adjacent_form(scalar: &U256, width: usize) -> [i8; 256] {
    let mut digits = [0; 256];
    let (mut position, mut carry) = (0, 0);
    while position < 256 {
        // A bit of the scalar that equals the pending carry gives a zero digit and leaves the carry as it is,
        // so a whole run of such bits is skipped at once.
        let zeros = (u256::extract_bits(scalar, position, 32) + carry).trailing_zeros().min(32) as usize;
        position += zeros;
        if zeros < 32 && position < 256 {
            let window = u256::extract_bits(scalar, position, width) + carry;
            carry = window >> (width - 1);
            digits[position] = window.wrapping_sub(carry << width) as i8;
            position += width;
        }
    }
    digits
}
