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
    /// `s` times the base point, less `k` times `point`, in variable time.
    fn base_less(s: &Words, k: &Words, point: &Point<Field<Self>>) -> Point<Field<Self>>;
}

/// For each step of a ladder, whether its bit differs from the last step's. The last bit is zero, so the
/// ladder ends with its points in order.
#[inline(always)]
fn swaps(scalar: &Words) -> impl Iterator<Item = u64> {
    let above = |i: usize| scalar[i] >> 1 | scalar.get(i + 1).map_or(0, |next| next << 63);
    let changes: Words = core::array::from_fn(|i| scalar[i] ^ above(i));
    (2..255).rev().map(move |i: usize| words::mask(changes[i / 64] >> (i % 64) & 1 == 1))
}
