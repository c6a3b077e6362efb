//! This module is the crate's top level. It multiplies a curve point by a scalar (an integer such as a
//! private key), which is where x25519 and Ed25519 spend most of their time.

#[cfg(target_arch = "x86_64")]
pub(crate) mod adx;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
pub mod serial;
mod straus;
mod tables;
mod windows;

use crate::field::element::{FieldArithmetic, FieldElement};
use crate::group::edwards::ExtendedPoint;
use crate::u256::{self, U256};

/// `FieldOf<M>` is the type of field element with which the back end `M` computes.
pub type FieldOf<M> = FieldElement<<M as ScalarMul>::Arithmetic>;
/// `PointOf<M>` is the type of Ed25519 point with which the back end `M` computes.
pub type PointOf<M> = ExtendedPoint<FieldOf<M>>;

/// `ScalarMul` is one back end's code for the three kinds of multiplication of a curve point by an integer
/// that x25519 and Ed25519 need. Every such integer (scalar) must be below 2^255.
pub trait ScalarMul {
    type Arithmetic: FieldArithmetic;
    /// Multiplies the x25519 point whose coordinate is `u` by `scalar` / 4, and returns the result's
    /// coordinate as a numerator and a denominator. The scalar must be a multiple of 8. The time does not
    /// depend on the inputs.
    fn montgomery_ladder(scalar: &U256, u: &FieldOf<Self>) -> (FieldOf<Self>, FieldOf<Self>);
    /// Returns `scalar` times the curve's base point. The time does not depend on the scalar.
    fn mul_base_point(scalar: &U256) -> PointOf<Self>;
    /// Returns `s` · B − `scalars[0]` · `points[0]` − `scalars[1]` · `points[1]`, where B is the curve's base
    /// point. The time depends on the inputs, so only signature verification may use this function.
    fn vartime_multiscalar_mul(s: &U256, scalars: &[U256; 2], points: &[PointOf<Self>; 2]) -> PointOf<Self>;
}

/// Drives the Montgomery ladder: calls `step` once for each of the scalar's bits from 254 down to 2. The
/// argument is all ones if the bit differs from the bit above it, which means that the ladder's two points
/// swap roles, and is zero otherwise. Bit 2 of an x25519 scalar is zero, so no final swap is needed.
#[inline(always)]
fn ladder_loop(scalar: &U256, mut step: impl FnMut(u64)) {
    let mut word_above = 0;
    for (word, (skipped, bits)) in scalar.iter().rev().zip([(1, 63), (0, 64), (0, 64), (0, 62)]) {
        let mut swaps = (word ^ (word >> 1 | word_above << 63)) << skipped;
        for _ in 0..bits {
            step(u256::value_barrier((swaps as i64 >> 63) as u64));
            swaps <<= 1;
        }
        word_above = *word;
    }
}
