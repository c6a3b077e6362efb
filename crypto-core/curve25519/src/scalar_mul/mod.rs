//! This module is the crate's top level. It multiplies a curve point by a scalar (an integer such as a
//! private key), which is where x25519 and Ed25519 spend most of their time.

#[cfg(target_arch = "x86_64")]
pub(crate) mod adx;
pub mod serial;
mod straus;
mod tables;
#[cfg(target_arch = "x86_64")]
pub(crate) mod vector;
mod windows;

use crate::field::element::{FieldArithmetic, FieldElement};
use crate::group::edwards::ExtendedPoint;
use crate::u256::U256;

/// `FieldOf<M>` is the type of field element with which the back end `M` computes.
pub type FieldOf<M> = FieldElement<<M as ScalarMul>::Arithmetic>;
/// `PointOf<M>` is the type of Ed25519 point with which the back end `M` computes.
pub type PointOf<M> = ExtendedPoint<FieldOf<M>>;

/// `ScalarMul` is one back end's code for the two kinds of multiplication of a curve point by an integer
/// that key generation and Ed25519 need. Every such integer (scalar) must be below 2^255.
pub trait ScalarMul {
    type Arithmetic: FieldArithmetic;
    /// Returns `scalar` times the curve's base point. The time does not depend on the scalar.
    fn mul_base_point(scalar: &U256) -> PointOf<Self>;
    /// Returns `s` · B − `scalars[0]` · `points[0]` − `scalars[1]` · `points[1]`, where B is the curve's base
    /// point. The time depends on the inputs, so only signature verification may use this function.
    fn vartime_multiscalar_mul(s: &U256, scalars: &[U256; 2], points: &[PointOf<Self>; 2]) -> PointOf<Self>;
}
