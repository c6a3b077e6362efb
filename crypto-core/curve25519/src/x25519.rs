//! This module implements x25519 key generation and key exchange (RFC 7748, section 5).

use crate::field::traits::FieldOps;
use crate::group::montgomery::double_point;
use crate::scalar_mul::{FieldOf, ScalarMul};
use crate::u256::{self, U256};

/// Turns 32 secret bytes into a scalar as RFC 7748 prescribes: a multiple of 8 in [2^254, 2^255).
pub fn clamp_scalar(bytes: &[u8; 32]) -> U256 {
    let [a, b, c, d] = u256::from_bytes(bytes);
    [a & !7, b, c, d & (u64::MAX >> 1) | 1 << 62]
}

/// Computes an x25519 public key on Ed25519's form of the curve and converts the result. That is faster than
/// the Montgomery ladder, because multiples of Ed25519's base point are precomputed.
pub fn public_key<M: ScalarMul>(private_key: &[u8; 32]) -> [u8; 32] {
    let (numerator, denominator) = M::mul_base_point(&clamp_scalar(private_key)).as_montgomery_u();
    numerator.mul(&denominator.inverse()).to_bytes()
}

pub fn shared_secret<M: ScalarMul>(private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
    // The Montgomery ladder leaves out the private key's two lowest bits. Clamping has made both zero, so
    // each needs only a doubling of the point, which is cheaper than a step of the ladder.
    let quarter = M::montgomery_ladder(&clamp_scalar(private_key), &FieldOf::<M>::from_bytes(public_key));
    let (numerator, denominator) = double_point(&double_point(&quarter));
    numerator.mul(&denominator.inverse()).to_bytes()
}
