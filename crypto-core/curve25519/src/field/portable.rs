//! This module implements arithmetic modulo the prime p = 2^255 − 19 in plain Rust.
//!
//! Modulo p, 2^255 equals 19 and 2^256 equals 38. A result is therefore shortened by multiplying its excess
//! high bits by 19 or 38 and adding them to its low bits.

use super::element::{FIELD_PRIME, FieldArithmetic};
use super::traits::CURVE_A24;
use crate::u256::{self, U256, bool_to_mask};

/// `PortableArithmetic` is the field arithmetic that uses no assembly, and so runs on any CPU.
#[derive(Clone, Copy)]
pub struct PortableArithmetic;

/// Reduces `low + 2^256 · top` modulo the field's prime, so that it fits in 256 bits. `top` must be below
/// 2^57.
#[inline(always)]
pub fn reduce_top_word((low, top): (U256, u64)) -> U256 {
    let above_255 = top << 1 | low[3] >> 63;
    u256::add(&[low[0], low[1], low[2], low[3] & FIELD_PRIME[3]], &[19 * above_255, 0, 0, 0]).0
}

impl FieldArithmetic for PortableArithmetic {
    #[inline(always)]
    fn add(a: &U256, b: &U256) -> U256 {
        let (sum, carry) = u256::add(a, b);
        reduce_top_word((sum, carry.into()))
    }

    #[inline(always)]
    fn sub(a: &U256, b: &U256) -> U256 {
        let (difference, borrow) = u256::sub(a, b);
        let (mut result, second_borrow) = u256::sub(&difference, &[38 & bool_to_mask(borrow), 0, 0, 0]);
        // Each borrow adds 2^256, which is 38 modulo the field's prime, so 38 is subtracted to make up for
        // it. After a second borrow the lowest word is at least 2^64 − 38, so there cannot be a third.
        result[0] -= 38 & bool_to_mask(second_borrow);
        result
    }

    fn mul(a: &U256, b: &U256) -> U256 {
        let (low, high) = u256::widening_mul(a, b);
        reduce_top_word(u256::mul_word_add(&high, 38, &low))
    }

    fn square(a: &U256) -> U256 {
        let (low, high) = u256::widening_mul(a, a);
        reduce_top_word(u256::mul_word_add(&high, 38, &low))
    }

    #[inline(always)]
    fn mul_a24_add(a: &U256, b: &U256) -> U256 {
        reduce_top_word(u256::mul_word_add(a, CURVE_A24.into(), b))
    }
}
