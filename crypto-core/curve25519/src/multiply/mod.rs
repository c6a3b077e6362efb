//! The top level: multiples of points, on one element at a time or on four.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
pub mod serial;
mod straus;
mod tables;
mod windows;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86_64;

use crate::field::element::{Arithmetic, Element};
use crate::group::edwards::Point;
use crate::words::{self, Words};

pub type Field<M> = Element<<M as Multiplier>::Arithmetic>;

/// Every scalar is below 2^255.
pub trait Multiplier {
    type Arithmetic: Arithmetic;
    /// The numerator and denominator of the u of `scalar` / 4 times the point at `u`, in constant time.
    /// The scalar is a multiple of 8.
    fn ladder(scalar: &Words, u: &Field<Self>) -> (Field<Self>, Field<Self>);
    /// `scalar` times the base point, in constant time.
    fn base(scalar: &Words) -> Point<Field<Self>>;
    /// `scalar` times the base point, less each of `scalars` times its point, in variable time.
    fn base_less(
        scalar: &Words,
        scalars: &[Words; 2],
        points: &[Point<Field<Self>>; 2],
    ) -> Point<Field<Self>>;
}

/// Calls `step` for bits 254 to 2, with a mask that is set if the bit differs from the one above it. The
/// last bit is zero, so a ladder ends with its points in order.
#[inline(always)]
fn climb(scalar: &Words, mut step: impl FnMut(u64)) {
    let mut above = 0;
    for (word, (skipped, bits)) in scalar.iter().rev().zip([(1, 63), (0, 64), (0, 64), (0, 62)]) {
        let mut changes = (word ^ (word >> 1 | above << 63)) << skipped;
        for _ in 0..bits {
            step(words::opaque((changes as i64 >> 63) as u64));
            changes <<= 1;
        }
        above = *word;
    }
}
