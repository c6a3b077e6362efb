//! The arithmetic for any processor. It rests on 2^256 = 38 and 2^255 = 19, modulo p.

use super::element::{Arithmetic, P};
use super::ring::A24;
use crate::words::{self, Words};

#[derive(Clone, Copy)]
pub struct Portable;

/// Reduces `low + 2^256 · top`, where `top` is below 2^57.
#[inline(always)]
fn fold((low, top): (Words, u64)) -> Words {
    let above_255 = top << 1 | low[3] >> 63;
    words::add(&[low[0], low[1], low[2], low[3] & P[3]], &[19 * above_255, 0, 0, 0]).0
}

impl Arithmetic for Portable {
    #[inline(always)]
    fn add(a: &Words, b: &Words) -> Words {
        let (sum, carry) = words::add(a, b);
        fold((sum, carry.into()))
    }

    #[inline(always)]
    fn sub(a: &Words, b: &Words) -> Words {
        let (difference, borrow) = words::sub(a, b);
        let (mut result, again) = words::sub(&difference, &[38 & words::mask(borrow), 0, 0, 0]);
        // After a second borrow the first word is at least 2^64 − 38, so there is no third.
        result[0] -= 38 & words::mask(again);
        result
    }

    fn mul(a: &Words, b: &Words) -> Words {
        let (low, high) = words::mul(a, b);
        fold(words::mul_add(&high, 38, &low))
    }

    fn square(a: &Words) -> Words {
        let (low, high) = words::mul(a, a);
        fold(words::mul_add(&high, 38, &low))
    }

    #[inline(always)]
    fn times_a24_plus(a: &Words, b: &Words) -> Words {
        fold(words::mul_add(a, A24.into(), b))
    }
}
