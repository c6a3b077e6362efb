//! Scalars as signed digits, and the sizes of the tables that they index.

use crate::words::{self, Words};

pub const COMB_BITS: usize = 5;
pub const COMB_ENTRIES: usize = 1 << (COMB_BITS - 1);
/// A row serves four digits. They cover 255 bits and a carry.
pub const COMB_ROWS: usize = 256usize.div_ceil(4 * COMB_BITS);

/// The widths of the sparse digits for the base point, whose table is ready, and for any other.
pub const BASE_BITS: usize = 8;
pub const POINT_BITS: usize = 5;
pub const ODD_MULTIPLES: usize = 1 << (BASE_BITS - 2);

/// The digits of a row of the comb, each in [−16, 16]. In constant time.
///
/// A digit is its five bits read as signed, plus the bit below them, which the digit before it borrowed.
#[inline(always)]
pub fn comb_digits(scalar: &Words, row: usize) -> [i64; 4] {
    let bits = match row * 4 * COMB_BITS {
        0 => scalar[0] << 1,
        start => words::bits(scalar, start - 1, 4 * COMB_BITS + 1),
    };
    core::array::from_fn(|lane| {
        let window = (bits >> (lane * COMB_BITS)) as i64;
        (window << (63 - COMB_BITS) >> (64 - COMB_BITS)) + (window & 1)
    })
}

/// One digit a bit: odd and below 2^(width − 1) in magnitude, and then `width − 1` zeros. In variable time.
pub fn sparse_digits(scalar: &Words, width: usize) -> [i8; 256] {
    let mut digits = [0; 256];
    let (mut position, mut carry) = (0, 0);
    while position < 256 {
        // Bits that equal the carry leave a zero, and the carry as it is.
        let zeros = (words::bits(scalar, position, 32) + carry).trailing_zeros().min(32) as usize;
        position += zeros;
        if zeros < 32 && position < 256 {
            let window = words::bits(scalar, position, width) + carry;
            carry = window >> (width - 1);
            digits[position] = window.wrapping_sub(carry << width) as i8;
            position += width;
        }
    }
    digits
}
