//! 256-bit integers, with no branch and no address that depends on their value.

use core::array::from_fn;

/// The least significant first.
pub type Words = [u64; 4];

#[inline(always)]
pub fn from_bytes(bytes: &[u8; 32]) -> Words {
    from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}

#[inline(always)]
pub fn to_bytes(words: &Words) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    bytes
}

/// The sum, and its carry.
#[inline(always)]
pub fn add(a: &Words, b: &Words) -> (Words, bool) {
    let (mut sum, mut carry) = ([0; 4], false);
    for i in 0..4 {
        (sum[i], carry) = a[i].carrying_add(b[i], carry);
    }
    (sum, carry)
}

/// The difference, and its borrow.
#[inline(always)]
pub fn sub(a: &Words, b: &Words) -> (Words, bool) {
    let (mut difference, mut borrow) = ([0; 4], false);
    for i in 0..4 {
        (difference[i], borrow) = a[i].borrowing_sub(b[i], borrow);
    }
    (difference, borrow)
}

/// `a · factor + addend`, and its fifth word.
#[inline(always)]
pub fn mul_add(a: &Words, factor: u64, addend: &Words) -> (Words, u64) {
    let (mut result, mut carry) = ([0; 4], 0);
    for i in 0..4 {
        (result[i], carry) = a[i].carrying_mul_add(factor, addend[i], carry);
    }
    (result, carry)
}

/// The low and the high half of the product.
#[inline(always)]
pub fn mul(a: &Words, b: &Words) -> (Words, Words) {
    let (mut low, mut high) = ([0; 4], [0; 4]);
    for i in 0..4 {
        let (row, top) = mul_add(a, b[i], &high);
        (low[i], high) = (row[0], [row[1], row[2], row[3], top]);
    }
    (low, high)
}

/// `count` bits from bit `start` on, fewer than 64 of them. Bits past the end are zero.
#[inline(always)]
pub fn bits(words: &Words, start: usize, count: usize) -> u64 {
    let word = |i: usize| u128::from(words.get(i).copied().unwrap_or(0));
    ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64 & ((1 << count) - 1)
}

/// All ones or all zeros.
#[inline(always)]
pub fn mask(condition: bool) -> u64 {
    opaque(u64::from(condition).wrapping_neg())
}

/// `set` where the mask is set, and `clear` elsewhere.
#[inline(always)]
pub fn select(mask: u64, set: &Words, clear: &Words) -> Words {
    from_fn(|i| clear[i] ^ (mask & (set[i] ^ clear[i])))
}

/// Hides a value from the optimiser, which turns a mask that it can see through into a branch.
#[inline(always)]
#[allow(unsafe_code, reason = "`black_box` goes through memory, which is slow inside a divstep")]
pub fn opaque(mut value: u64) -> u64 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it holds no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    core::hint::black_box(&mut value);
    value
}
