//! This module computes with unsigned 256-bit integers. No branch and no memory address depends on an
//! integer's value, so timing cannot reveal a secret.

use core::array::from_fn;

/// A `U256` is an unsigned 256-bit integer in four 64-bit words, the least significant first.
pub type U256 = [u64; 4];

#[inline(always)]
pub fn from_bytes(bytes: &[u8; 32]) -> U256 {
    from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}

#[inline(always)]
pub fn to_bytes(words: &U256) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    bytes
}

/// Returns a + b modulo 2^256, and whether the sum overflowed.
#[inline(always)]
pub fn add(a: &U256, b: &U256) -> (U256, bool) {
    let (mut sum, mut carry) = ([0; 4], false);
    for i in 0..4 {
        (sum[i], carry) = a[i].carrying_add(b[i], carry);
    }
    (sum, carry)
}

/// Returns a − b modulo 2^256, and whether the subtraction borrowed, which means that a < b.
#[inline(always)]
pub fn sub(a: &U256, b: &U256) -> (U256, bool) {
    let (mut difference, mut borrow) = ([0; 4], false);
    for i in 0..4 {
        (difference[i], borrow) = a[i].borrowing_sub(b[i], borrow);
    }
    (difference, borrow)
}

/// Returns the low 256 bits of `a · factor + addend`, and the 64 bits above them.
#[inline(always)]
pub fn mul_word_add(a: &U256, factor: u64, addend: &U256) -> (U256, u64) {
    let (mut result, mut carry) = ([0; 4], 0);
    for i in 0..4 {
        (result[i], carry) = a[i].carrying_mul_add(factor, addend[i], carry);
    }
    (result, carry)
}

/// Returns the low and the high 256 bits of the 512-bit product a · b.
#[inline(always)]
pub fn widening_mul(a: &U256, b: &U256) -> (U256, U256) {
    let (mut low, mut high) = ([0; 4], [0; 4]);
    for i in 0..4 {
        let (row, top) = mul_word_add(a, b[i], &high);
        (low[i], high) = (row[0], [row[1], row[2], row[3], top]);
    }
    (low, high)
}

/// Returns `count` bits of the integer, from bit `start` upwards. `count` must be below 64. Bits above bit
/// 255 read as zero.
#[inline(always)]
pub fn extract_bits(words: &U256, start: usize, count: usize) -> u64 {
    let word = |i: usize| u128::from(words.get(i).copied().unwrap_or(0));
    ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64 & ((1 << count) - 1)
}

/// Returns a word of all ones for `true`, and of all zeros for `false`.
#[inline(always)]
pub fn bool_to_mask(condition: bool) -> u64 {
    value_barrier(u64::from(condition).wrapping_neg())
}

/// Returns `if_set` if the mask is all ones and `if_clear` if the mask is all zeros, without a branch.
#[inline(always)]
pub fn select_by_mask(mask: u64, if_set: &U256, if_clear: &U256) -> U256 {
    from_fn(|i| if_clear[i] ^ (mask & (if_set[i] ^ if_clear[i])))
}

/// Returns the value unchanged, but hides it from the optimiser. An optimiser that knows a mask to be all
/// ones or all zeros turns the masking into a branch, whose timing would reveal a secret.
#[inline(always)]
#[allow(unsafe_code, reason = "`black_box` goes through memory, which is slow in the inversion's inner loop")]
pub fn value_barrier(mut value: u64) -> u64 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: The inline assembly is only a comment, so it executes nothing.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    core::hint::black_box(&mut value);
    value
}
